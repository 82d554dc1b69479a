"""`helixbox kmers`."""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from helixbox.analyses.kmers import Dictionary, job
from helixbox.analyses.kmers.options import KmerOptions, split_words
from helixbox.analyses.kmers.tables import is_hdf5
from helixbox.console.analysis import run_into_folder
from helixbox.console.arguments import add_analysis_flags, given_options
from helixbox.console.destinations import plan_outputs
from helixbox.formats.output import write_output
from helixbox.formats.text import read_small_file, source_name
from helixbox.formats.tsv import tsv_chunks
from helixbox.tasks.errors import HelixboxError, InputError

ACTIONS = ("query", "list")  # for completion


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "helixbox kmers",
        usage="%(prog)s FILE... -o DIR [options]\n       %(prog)s query FILE.h5... WORD...\n"
        "       %(prog)s list FILE.h5 [--length N]",
        description="Count every word of a proteome or genome, up to a length, into a dictionary. "
        "Several files are also compared, which gives distances, a tree and a heat map.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", help="sequences, compressed or not, or a dictionary")
    add("-o", "--output", metavar="DIR", help="the folder for the results")
    add("--device", choices=("auto", "cpu", "gpu"), help="words are always counted on the CPU")
    add_analysis_flags(parser, KmerOptions)
    return parser


def main(words: list[str]) -> int:
    if action := {"query": _query, "list": _list}.get(words[0] if words else ""):
        return action(words[1:])
    arguments = build_parser().parse_intermixed_args(words)
    given = given_options(arguments, KmerOptions)
    if arguments.device == "gpu":
        raise HelixboxError("the GPU cannot be used: words are counted on the CPU")
    if not arguments.detach:
        _check_no_input_is_replaced(arguments.files, arguments.output or "")
    return run_into_folder(arguments, "kmers", given, {})


def _check_no_input_is_replaced(files: Sequence[str], folder: str) -> None:
    inputs = {os.path.realpath(path): path for path in files}
    names = job.name_dictionaries([source_name(path) for path in files], [])
    for path, name in zip(files, names, strict=True):
        replaced = inputs.get(os.path.realpath(Path(folder, name + job.SUFFIX)))
        if replaced and not _is_dictionary(path):
            problem = f"the dictionary of {path} would replace this input"
            raise InputError(problem, source=replaced, remedy="Rename one, or write elsewhere.")


def _is_dictionary(word: str) -> bool:
    return os.path.isfile(word) and is_hdf5(Path(word), word)  # noqa: PTH113


def _query(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "helixbox kmers query",
        usage="%(prog)s FILE.h5... WORD... [options]",
        description="Print each word's count in each dictionary.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("given", metavar="FILE.h5, WORD", nargs="+", help="dictionaries, and then words")
    add("--words-from", metavar="FILE", help="more words; - is standard input")
    add("--both-strands", action="store_true", help="add the count of the reverse complement")
    add("-o", "--output", metavar="PATH", default="-", help="where the table goes")
    arguments = parser.parse_intermixed_args(words)
    paths, wanted = arguments.given[:1], []
    for each in arguments.given[1:]:  # no word has a dot or a slash
        if "." in each or "/" in each:
            paths.append(each)
        else:
            wanted += split_words(each)
    if (listed := arguments.words_from) is not None:
        wanted += split_words(read_small_file(listed, source_name(listed)))
    if not wanted:
        raise InputError("there is no word to look up", remedy="Name some after the dictionary.")
    target = _destination(paths, arguments.output)
    counts = [
        Dictionary(path).counts(wanted, both_strands=arguments.both_strands) for path in paths
    ]
    rows = zip(map(str.upper, wanted), *counts, strict=True)
    write_output(target, tsv_chunks(["word", *job.name_dictionaries(paths, [])], rows))
    return 0


def _list(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "helixbox kmers list",
        description="Print a dictionary's words and counts, by length and then by alphabet.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", metavar="FILE.h5")
    add("--length", metavar="N", type=int, help="only words of this length")
    add("--min-count", metavar="N", type=int, default=1, help="only words found this often")
    add("-o", "--output", metavar="PATH", default="-", help="where the table goes")
    arguments = parser.parse_args(words)
    dictionary = Dictionary(arguments.file)
    lengths = dictionary.distinct if arguments.length is None else [arguments.length]
    by_length = [dictionary.words(length) for length in lengths]
    least = np.uint64(min(max(arguments.min_count, 0), 1 << 63))

    def chunks() -> Iterator[bytes]:
        yield b"word\tcount\n"
        for batches in by_length:
            for spelt, counts in batches:
                if (kept := counts >= least).any():
                    yield _lines(spelt[kept], counts[kept])

    write_output(_destination([arguments.file], arguments.output), chunks())
    return 0


def _destination(dictionaries: Sequence[str], target: str) -> str:
    """Refuses one that is any of the dictionaries."""
    plans = [plan_outputs([path], {"table": (target, ".tsv")}) for path in dictionaries]
    return plans[0][0]["table"]


def _lines(words: NDArray[np.bytes_], counts: NDArray[np.uint64]) -> bytes:
    """Lays the rows out at one width, and then drops the zero bytes that pad the counts."""
    digits = f"S{len(str(counts.max()))}"
    rows = np.empty(len(words), [("", words.dtype), ("", "S1"), ("", digits), ("", "S1")])
    distinct, which = np.unique(counts, return_inverse=True)
    rows["f0"], rows["f1"], rows["f3"] = words, b"\t", b"\n"
    rows["f2"] = distinct.astype(digits)[which]
    return rows.tobytes().translate(None, b"\0")
