"""`helixbox align`."""

import argparse
import os
from pathlib import Path

from helixbox.analyses.align.options import EXISTING, EXTRA_SUFFIXES, AlignOptions
from helixbox.console.arguments import add_analysis_flags, given_options, runs_on_cluster
from helixbox.formats.file_names import ALIGNMENT_SUFFIXES, stem
from helixbox.tasks.errors import InputError

_FORMAT_OF_SUFFIX = {suffix: format for format, suffix in ALIGNMENT_SUFFIXES.items()} | {
    ".fa": "fasta",
    ".afa": "fasta",
    ".fas": "fasta",
    ".faa": "fasta",
    ".fna": "fasta",
    ".phylip": "phylip",
    ".stk": "stockholm",
    ".nex": "nexus",
    ".nexus": "nexus",
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "helixbox align",
        usage="%(prog)s FILE... [-o PATH] [options]",
        description="Align protein, DNA or RNA sequences. With several files, each is aligned on "
        "its own, and -o, --tree, --distances and --confidence name folders. The options from "
        "--keep-gaps to --weights are those of the clustalw method.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "files", metavar="FILE", nargs="+", help="sequences, compressed or not; - is standard input"
    )
    add(
        "-o",
        "--output",
        metavar="PATH",
        default="-",
        help="where the alignment goes; a suffix such as .fasta picks the format",
    )
    add("--tree", metavar="PATH", help="also write the guide tree, in Newick")
    add("--distances", metavar="PATH", help="also write the distance matrix, in PHYLIP")
    add("--confidence", metavar="PATH", help="also write each column's confidence, as a table")
    add("--add-to", metavar="FILE", help="add the sequences to this alignment, keeping its columns")
    add_analysis_flags(parser, AlignOptions)
    return parser


def main(words: list[str]) -> int:
    arguments = build_parser().parse_intermixed_args(words)
    given = given_options(arguments, AlignOptions)
    if format := _FORMAT_OF_SUFFIX.get(Path(arguments.output).suffix.lower()):
        given.setdefault("format", format)
    options = AlignOptions(**given)
    wanted = {
        "alignment": (arguments.output, ALIGNMENT_SUFFIXES[options.format]),
        "tree": (arguments.tree, ".dnd"),
        **{kind: (vars(arguments)[kind], suffix) for kind, suffix in EXTRA_SUFFIXES.items()},
    }
    outputs = {kind: each for kind, each in wanted.items() if each[0] is not None}
    if arguments.add_to is not None:
        _check_existing(arguments.add_to, arguments.files, outputs)
    if runs_on_cluster(arguments):
        from helixbox.console.remote import run_on_master

        attached = None if arguments.add_to is None else {EXISTING: arguments.add_to}
        return run_on_master(
            arguments, "align", arguments.files, given, outputs, attachments=attached
        )
    from helixbox.console.align_here import align_here

    return align_here(arguments, options, outputs)


def _check_existing(path: str, sources: list[str], outputs: dict[str, tuple[str, str]]) -> None:
    if path == "-" and (len(sources) > 1 or "-" in sources):
        raise InputError("standard input can be read only once", remedy="Give --add-to a file.")
    for target, suffix in outputs.values():
        results = [Path(target), *(Path(target, stem(source) + suffix) for source in sources)]
        if path != "-" and os.path.realpath(path) in map(os.path.realpath, results):
            problem = "a result would replace the alignment that it adds to"
            raise InputError(problem, source=path, remedy="Write elsewhere.")
