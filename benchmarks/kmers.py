"""Benchmarks of `helixbox kmers` against Python's Counter, and against Jellyfish."""

import subprocess
import time
from collections import Counter
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.alignment import Bench
from benchmarks.measure import HELIXBOX, Command, Run, against_bar, medians, run_once, timed
from helixbox.analyses.kmers import Dictionary, build_dictionary
from helixbox.analyses.kmers.coding import USUAL_LENGTH
from helixbox.formats.sequences import read_sequences

LENGTHS = (3, 6, USUAL_LENGTH["protein"])
SMALL_BLOCK = 100_003
REPEATS = 3


def kmers(bench: Bench) -> None:
    """The Counter gets its sequences in memory, and writes nothing. Both use one core."""
    path = bench.copy(bench.data / "search" / "prot_db.faa.gz")
    ours = {
        length: medians(
            REPEATS, partial(_command, bench, path, length), partial(_call, path, length)
        )
        for length in LENGTHS
    }
    _command(bench, path, LENGTHS[-1], SMALL_BLOCK)
    made = [(length, f"{length}") for length in LENGTHS] + [
        (LENGTHS[-1], f"{LENGTHS[-1]}-{SMALL_BLOCK}")
    ]
    dictionaries = {name: Dictionary(bench.scratch / name / f"{path.stem}.h5") for _, name in made}
    sequences = [record.residues for record in read_sequences(path, note=lambda _: None)]
    bench.report.table(
        f"Every word up to a length, in {sum(map(len, sequences)):,} residues",
        *("Length", "Counter, s", "Command, s", "Ratio", "Bar", "Function, s", "Ratio"),
        "Counts",
    )
    seconds, same = 0.0, {}
    for k in range(1, LENGTHS[-1] + 1):
        start = time.perf_counter()
        counter: Counter[bytes] = Counter()
        for text in sequences:
            counter.update([text[at : at + k] for at in range(len(text) - k + 1)])
        seconds += time.perf_counter() - start
        expected = np.fromiter(counter, f"S{k}"), np.fromiter(counter.values(), np.uint64)
        del counter
        order = _alphabetical(expected[0])
        for name, dictionary in dictionaries.items():
            if k <= dictionary.length:
                found = map(np.concatenate, zip(*dictionary.words(k), strict=True))
                equal = map(np.array_equal, found, (column[order] for column in expected))
                same[f"{k} of {name}"] = all(equal)
        if k in ours:
            command, call = ours[k]
            ratio = seconds / command.seconds
            bench.report.row(
                *(k, f"{seconds:.1f}", f"{command.seconds:.2f}", f"{ratio:.1f}"),
                against_bar(ratio, at_least=20),
                *(f"{call.seconds:.2f}", f"{seconds / call.seconds:.1f}"),
                bench.report.agreement(same),
            )
            same.clear()


def kmers_genome(bench: Bench) -> None:
    """Jellyfish counts one length, and Helixbox all up to it. Both use one core."""
    path, length = bench.copy(bench.data / "search" / "nucl_db.fna.gz"), USUAL_LENGTH["dna"]
    theirs = bench.scratch / "counts.jf"
    command = ["jellyfish", "count", "-m", str(length), "-s", "30M", "-o", str(theirs), str(path)]
    peer, ours = medians(
        REPEATS, partial(run_once, command), partial(_command, bench, path, length)
    )
    dictionary = Dictionary(bench.scratch / f"{length}" / f"{path.stem}.h5")
    histogram = subprocess.check_output(["jellyfish", "histo", "-h", "1000000", theirs]).split()
    counts = np.concatenate([counts for _, counts in dictionary.words(length)])
    found = chain.from_iterable(zip(*np.unique(counts, return_counts=True), strict=True))
    bench.report.table(
        f"{length}-mers of {dictionary.residues:,} bases",
        *("Jellyfish, s", "Helixbox, s", "Ratio", "Histogram of counts"),
    )
    bench.report.row(
        *(f"{peer.seconds:.2f}", f"{ours.seconds:.2f}", f"{peer.seconds / ours.seconds:.1f}"),
        bench.report.agreement({"histogram": list(found) == list(map(int, histogram))}),
    )


def kmers_memory(bench: Bench) -> None:
    """One random chromosome, in which nearly every word is distinct: the worst case."""
    path, folder = bench.scratch / "chromosome.fa", bench.scratch / "words"
    rng, bases = np.random.default_rng(1), np.frombuffer(b"ACGT", np.uint8)
    bench.report.table("Words of one chromosome", "Bases", "Seconds", "Peak MB", "File MB", "Total")
    for millions in (50, 250):
        with path.open("wb") as file:
            file.write(b">chromosome\n")
            for _ in range(millions):
                lines = bases[rng.integers(4, size=(10_000, 101), dtype=np.uint8)]
                lines[:, -1] = ord("\n")
                file.write(lines.tobytes())
        command: Command = [HELIXBOX, "kmers", path, "-o", folder, "--threads", "1", "--quiet"]
        run, size = run_once(command), millions * 10**6
        dictionary = Dictionary(made := folder / "chromosome.h5")
        totals = {f"{k}": total == size - k + 1 for k, total in dictionary.totals.items()}
        bench.report.row(
            *(f"{size:,}", f"{run.seconds:.1f}", f"{run.peak_megabytes:.0f}"),
            made.stat().st_size // 10**6,
            bench.report.agreement(totals),
        )


def _command(bench: Bench, path: Path, length: int, block_size: int | None = None) -> Run:
    folder = bench.scratch / (f"{length}-{block_size}" if block_size else f"{length}")
    flags = ["--length", str(length), "--threads", "1", "--quiet"]
    flags += ["--block-size", str(block_size)] if block_size else []
    return run_once([HELIXBOX, "kmers", path, "-o", folder, *flags])


def _call(path: Path, length: int) -> Run:
    return timed(partial(build_dictionary, path, path.with_suffix(".h5"), length=length, threads=1))


def _alphabetical(words: NDArray[np.bytes_]) -> NDArray[np.intp]:
    """As numbers, which sort ten times as fast as text. A letter takes seven bits."""
    keys = np.zeros(len(words), np.uint64)
    for column in words.view(np.uint8).reshape(len(words), -1).T:
        keys = keys << np.uint64(7) | column
    return keys.argsort()
