"""`helixbox tally`."""

import argparse
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helixbox.analyses.devices import local_runner
from helixbox.analyses.local import run_here
from helixbox.analyses.options import describe
from helixbox.analyses.registry import Analysis, load_analysis
from helixbox.analyses.tally import local
from helixbox.console.arguments import add_analysis_flags, given_options, runs_on_cluster
from helixbox.console.messages import note
from helixbox.console.progress import ProgressBars
from helixbox.formats.file_names import ARCHIVE_SUFFIXES
from helixbox.formats.output import write_output
from helixbox.tasks.errors import InputError
from helixbox.tasks.store import load_chunks


@dataclass(frozen=True)
class _Action:
    """`result` is the kind of output that -o names. `further` gives each other flag's, and help."""

    analysis: str
    about: str
    result: str
    further: Mapping[str, tuple[str, str]]


_ACTIONS = {
    "build": _Action("tally", "count BAM or CRAM files into a tally", "tally", {}),
    "merge": _Action("tally_merge", "join tallies of other samples or regions", "tally", {}),
    "call": _Action("tally_call", "call SNVs, deletions and insertions", "calls", {}),
    "coverage": _Action(
        "tally_coverage",
        "tabulate coverage in bins, copy number and allele frequencies",
        "coverage",
        {
            "--ratios": ("ratios", "each Case's log2 ratio to its Control"),
            "--frequencies": ("frequencies", "the allele frequencies in each bin"),
            "--plot": ("coverage_picture", "a picture"),
        },
    ),
    "spectrum": _Action(
        "tally_spectrum",
        "count each sample's SNVs in 96 classes, and find signatures",
        "spectrum",
        {
            "--plot": ("spectrum_picture", "a picture of the spectra"),
            "--profiles": ("signatures", "each signature's share of each class"),
            "--exposures": ("exposures", "each sample's SNVs by signature"),
            "--signature-plot": ("signatures_picture", "a picture of signatures and exposures"),
        },
    ),
    "qc": _Action(
        "tally_qc",
        "tabulate each sample's mismatch rate by strand and cycle",
        "quality",
        {"--plot": ("quality_picture", "a picture")},
    ),
    "plot": _Action("tally_plot", "draw the mismatches around a position", "mismatches", {}),
}
ACTIONS = (*_ACTIONS, "info")  # for completion
_INFO = "describe a tally and list its samples"


def build_parser(name: str) -> argparse.ArgumentParser:
    action = _ACTIONS[name]
    parser = argparse.ArgumentParser(
        f"helixbox tally {name}",
        usage=f"%(prog)s {_USAGES.get(name, 'FILE.h5 [-o PATH]')} [options]",
        description=f"{action.about[0].upper()}{action.about[1:]}.",
        allow_abbrev=False,
        conflict_handler="resolve",
    )
    add = parser.add_argument
    if name == "build":
        add("files", metavar="BAM", nargs="*", help="if none is given, those of the sample sheet")
        add("--reference", metavar="FASTA", help="the reads' genome; on a master, also a named one")
        add("--samples", dest="sheet", metavar="SHEET", help="a table: file, sample, patient, type")
        add("--from", dest="variants", metavar="DIR|JOB", help="the reads of a variants run or job")
        add(
            "--add-to", metavar="FILE.h5", help="add to this tally, in its place unless -o is given"
        )
    else:
        add("files", metavar="FILE.h5", nargs="+" if name == "merge" else 1, help="a tally")
    if name == "plot":
        add("position", metavar="POSITION", nargs="?", help="the same as --region")
    add("-o", "--output", metavar="PATH", help="where the result goes (default: standard output)")
    for flag, (kind, about) in action.further.items():
        add(flag, dest=kind + "_path", metavar="PATH", help=f"also write {about}")
    add("--device", choices=["auto", "cpu"], help="there is nothing here for a GPU to do")
    model = load_analysis(action.analysis, {}).options
    add_analysis_flags(parser, model)
    for option in (each for each in describe(model) if each.name == "region"):
        add(
            "--region",
            action="append",
            dest="regions",
            metavar="CHR:FROM-TO",
            help=option.description,
        )
    return parser


_USAGES = {
    "build": "--reference FASTA [--samples SHEET] -o FILE.h5 BAM...",
    "merge": "FILE.h5... -o FILE.h5",
    "plot": "FILE.h5 POSITION -o PICTURE",
}


def main(words: list[str]) -> int:
    name = words[0] if words else None
    if name == "info":
        return _info(words[1:])
    if name not in _ACTIONS:
        return _usage(name)
    arguments, action = build_parser(name).parse_intermixed_args(words[1:]), _ACTIONS[name]
    analysis = load_analysis(action.analysis, {})
    outputs = _outputs(arguments, action)
    given = _given(arguments, analysis, outputs)
    options = analysis.parse_options(given)
    source, attached = _reads(arguments) if name == "build" else local.gathered(arguments.files)
    paths = str(source), attached
    if not arguments.detach:
        local.check_outputs(paths, analysis, outputs.values())
    if runs_on_cluster(arguments):
        from helixbox.console.tally_remote import run_there

        return run_there(arguments, action.analysis, (source, attached), given, outputs)
    bars = ProgressBars(quiet=arguments.quiet)
    with local_runner(arguments.threads, "cpu", bars.watcher(f"tally {name}")) as runner:
        with bars.showing():
            extras = [kind for kind in outputs if kind in analysis.extras]
            made = run_here(runner, analysis, paths, options, extras)
        for message in made.notes:
            note(message)
        for kind, path in outputs.items():
            write_output(path, load_chunks(runner.store, made.files[kind].file))
    return 0


def _usage(name: str | None) -> int:
    if name not in (None, "-h", "--help"):
        raise InputError(f"tally has no action {name!r}", remedy="See 'helixbox tally --help'.")
    abouts = {each: action.about for each, action in _ACTIONS.items()} | {"info": _INFO}
    actions = "\n".join(f"  {each:10}{about}" for each, about in abouts.items())
    usage = f"usage: helixbox tally ACTION [--help] ...\n\nactions:\n{actions}"
    print(usage, file=sys.stdout if name else sys.stderr)
    return 0 if name else 2


def _outputs(arguments: argparse.Namespace, action: _Action) -> dict[str, str]:
    """By kind."""
    result = arguments.output or getattr(arguments, "add_to", None) or "-"
    further = {kind: getattr(arguments, kind + "_path") for kind, _ in action.further.values()}
    outputs = {action.result: result} | {kind: path for kind, path in further.items() if path}
    is_binary = action.result in ("tally", "mismatches")
    if is_binary and result == "-" and sys.stdout.isatty() and not arguments.detach:
        raise InputError("the result is not text for a terminal", remedy="Give -o FILE.")
    for path in outputs.values():
        if path.lower().endswith(ARCHIVE_SUFFIXES):
            remedy = "Write a plain file, or pipe standard output into bgzip."
            raise InputError("results are not compressed", source=path, remedy=remedy)
    return outputs


def _given(
    arguments: argparse.Namespace, analysis: Analysis, outputs: Mapping[str, str]
) -> dict[str, Any]:
    """The options, with the formats that the outputs' suffixes ask for."""
    given = given_options(arguments, analysis.options)
    regions = [*(getattr(arguments, "regions", None) or ()), getattr(arguments, "position", None)]
    if region := " ".join(filter(None, regions)):
        given["region"] = region
    if Path(outputs.get("calls", "")).suffix.lower() in (".tsv", ".txt"):
        given.setdefault("format", "table")
    for kind, path in outputs.items():
        suffix = Path(path).suffix.lower()[1:]
        is_picture = kind.endswith(("_picture", "mismatches"))
        if is_picture and suffix and given.setdefault("picture", suffix) != suffix:
            problem = f"one run draws in one format, and this one's is {given['picture']}"
            raise InputError(problem, source=path, remedy="Give its pictures the same suffix.")
    return given


def _reads(arguments: argparse.Namespace) -> tuple[str | int, dict[str, str]]:
    """A build's input and attachments. A number is the id of a variants job on the master."""
    files, origin = arguments.files, arguments.variants
    if origin and origin.isdecimal() and arguments.server and not Path(origin).is_dir():
        if files or arguments.reference:
            raise InputError("a variants job brings its own reads and reference")
        return int(origin), local.by_role(sheet=arguments.sheet, old=arguments.add_to)
    if origin:
        files = [*local.mapped_reads_in(origin), *files]
    if not arguments.reference:
        raise InputError("the reference is missing", remedy="Give --reference FASTA.")
    return local.build_paths(files, arguments.reference, arguments.sheet, arguments.add_to)


def _info(words: list[str]) -> int:
    from helixbox.analyses.tally.describing import description

    parser = argparse.ArgumentParser("helixbox tally info", description=_INFO, allow_abbrev=False)
    parser.add_argument("file", metavar="FILE.h5", help="a tally, which is read on this machine")
    parser.add_argument("--study", metavar="NAME", help="which study, if the file holds several")
    arguments = parser.parse_args(words)
    write_output("-", description(arguments.file, arguments.study))
    return 0
