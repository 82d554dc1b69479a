"""The GPU's protein kernels in GCUPS, and whole blastp commands on each device."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.alignment import REPEATS, Bench
from benchmarks.measure import against_bar, medians, timed
from benchmarks.search import Case
from helixbox.analyses.search.engine import SHARD_LETTERS, Sequences
from helixbox.analyses.search.matrices import score_matrix
from helixbox.analyses.search.packed import MAX_SHARD_SEQUENCES
from helixbox.analyses.search.reading import as_sequences, gather, read_entries
from helixbox.kernels import protein_scores as cpu
from helixbox.kernels.cuda import protein_scores as gpu
from helixbox.kernels.cuda.device import WORKSPACES, gpu_name
from helixbox.tasks.pool import available_cores

BATCH_LETTERS = 20_000
NEVER_CANCELLED = np.zeros(1, np.uint8)

Call = Callable[[], NDArray[np.uint8]]
Ways = tuple[Call, Call, Call]  # on the CPU, resident on the GPU, and streamed to it


def search_gpu(bench: Bench) -> None:
    case = Case.load(bench, "blastp", "blastp_q.faa", "prot_db.faa")
    columns = "Kernel", "Calls", "Resident, GCUPS", "H100 bar", "Streamed, GCUPS", "Against the CPU"
    bench.report.table(f"Every pair of blastp's data on {gpu_name()}", *columns)
    # Two long proteins can keep one block busy after the rest of a task's call has ended.
    cuts = {
        "one": (_parts(case.query, sys.maxsize), _parts(case.database, sys.maxsize)),
        "as in tasks": (
            _parts(case.query, BATCH_LETTERS),
            _parts(case.database, SHARD_LETTERS["protein"]),
        ),
    }
    for name, calls_for, bar in ("Filter", _filter, 8000), ("Smith-Waterman", _local, 4000):
        for cut, (batches, shards) in cuts.items():
            tasks = product(batches, enumerate(shards))
            calls = [calls_for(batch, shard, f"{cut} {at}") for batch, (at, shard) in tasks]
            gigacells = _letters(batches) * _letters(shards) / 1e9
            bench.report.row(name, cut, *_rates(bench, calls, gigacells, bar))

    cores = str(available_cores())
    bench.report.table(f"All of blastp, {cores} threads", "Device", "Seconds", "Against the CPU")
    for device in ("cpu", "gpu", "auto"):
        flags = "--threads", cores, "--device", device
        (run,) = medians(REPEATS, partial(case.ours, device, *flags))
        same = "" if device == "cpu" else case.same_tables("cpu", device)
        bench.report.row(device, f"{run.seconds:.2f}", same)


def _rates(bench: Bench, calls: list[Ways], gigacells: float, bar: int) -> list[str]:
    """The time includes the host's work and all copies."""
    on_cpu, *on_gpu = map(list, zip(*calls, strict=True))
    expected = _results(on_cpu, available_cores())
    same = {  # this also compiles the kernels and loads the shards
        way: all(map(np.array_equal, _results(each, WORKSPACES), expected))
        for way, each in zip(("resident", "streamed"), on_gpu, strict=True)
    }
    runs = medians(REPEATS, *(partial(timed, _results, each, WORKSPACES) for each in on_gpu))
    resident, streamed = (gigacells / run.seconds for run in runs)
    verdict = against_bar(resident, at_least=bar)
    return [f"{resident:,.0f}", verdict, f"{streamed:,.0f}", bench.report.agreement(same)]


def _filter(queries: Sequences, subjects: Sequences, key: str) -> Ways:
    rest = score_matrix("BLOSUM62"), NEVER_CANCELLED
    on_cpu = partial(cpu.gapless_scores, queries, subjects, cpu.lay_out_lanes(subjects), *rest)
    streamed = partial(gpu.gapless_scores, queries, subjects, *rest)
    return on_cpu, partial(streamed, key=key), streamed


def _local(queries: Sequences, subjects: Sequences, key: str) -> Ways:
    longest_first = np.argsort(-subjects.lengths).astype(np.int32)
    rows = np.arange(len(queries), dtype=np.int32).repeat(len(subjects))
    pairs = cpu.Pairs(rows, np.tile(longest_first, len(queries)))
    given = queries, subjects, pairs, score_matrix("BLOSUM62"), NEVER_CANCELLED
    on_cpu = partial(cpu.smith_waterman_scores, *given, gap_open=11, gap_extend=1)
    streamed = partial(gpu.smith_waterman_scores, *given, gap_open=11, gap_extend=1)
    return on_cpu, partial(streamed, key=key), streamed


def _results(calls: list[Call], threads: int) -> list[NDArray[np.uint8]]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda call: call(), calls))


def _parts(path: Path, letters: int) -> list[Sequences]:
    _, entries = read_entries(path, path.name, "protein", print)
    return list(map(as_sequences, gather(entries, letters=letters, count=MAX_SHARD_SEQUENCES)))


def _letters(parts: list[Sequences]) -> int:
    return sum(len(part.residues) for part in parts)
