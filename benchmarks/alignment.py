"""Benchmarks of `helixbox align --method clustalw` against ClustalW 2.1."""

import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from xopen import xopen

from benchmarks.measure import HELIXBOX, Command, Report, Run, against_bar, medians, run_once, timed
from helixbox.analyses.align import AlignOptions, distances, pipeline
from helixbox.analyses.align.options import MAX_FILE_BYTES
from helixbox.analyses.align.scoring import Scoring
from helixbox.analyses.devices import local_pool
from helixbox.analyses.inputs import store_input
from helixbox.formats.file_names import stem
from helixbox.formats.sequences import read_sequences
from helixbox.kernels.cpu import OVERRIDE, kernel_sets
from helixbox.tasks.local import LocalRunner

EXAMPLE = Path(__file__).parent.parent / "examples" / "elongation_factor_p.fa"
REPEATS = 3


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    report: Report

    def inputs(self, *patterns: str) -> list[Path]:
        """Uncompressed copies, since ClustalW reads no others and writes beside them."""
        copies = []
        for pattern in patterns:
            if not (found := sorted(self.data.glob(f"msa/{pattern}.fa.gz"))):
                raise SystemExit(f"{self.data} holds no msa/{pattern}.fa.gz")
            copies += [self.copy(path) for path in found]
        return copies

    def copy(self, path: Path) -> Path:
        copy = self.scratch / f"{stem(str(path))}.fa"
        copy.write_text(_text(path))
        return copy

    def three_sequences(self) -> Path:
        path = self.scratch / "three.fa"
        path.write_text(">" + ">".join(EXAMPLE.read_text().split(">")[1:4]))
        return path

    def ours(
        self, inputs: Sequence[Path], *, threads: int = 1, device: str = "cpu", simd: str = ""
    ) -> Run:
        folder = f"{self.scratch}/ours/"
        flags = ["--method", "clustalw", "--threads", str(threads), "--device", device, "--quiet"]
        command: Command = [HELIXBOX, "align", *inputs, *flags, "-o", folder, "--tree", folder]
        return run_once(command, {OVERRIDE: simd} if simd else None)

    def our_answer(self, path: Path) -> tuple[list[str], str]:
        return _answer(self.scratch / "ours" / path.stem)

    def race(self, label: str, inputs: Sequence[Path], bar: float = 0) -> None:
        """One command of ours against one ClustalW command per file."""
        theirs = sum(run_once(["clustalw", f"-infile={path}"]).seconds for path in inputs)
        cells = [label, f"{theirs:.2f}"]
        same = {}
        for simd in ["", *(["sse4.2"] if "sse4.2" in kernel_sets() else [])]:
            (run,) = medians(REPEATS, partial(self.ours, inputs, simd=simd))
            cells.append(f"{run.seconds:.2f} s, {theirs / run.seconds:.1f}x")
            for path in inputs:
                same[f"{path.stem} {simd}"] = self.our_answer(path) == _answer(path.with_suffix(""))
            if not simd:
                cells.append(against_bar(theirs / run.seconds, at_least=bar) if bar else "")
        self.report.row(*(*cells, "")[:5], self.report.agreement(same))

    def race_table(self, title: str) -> None:
        columns = ("Input", "ClustalW, s", "Helixbox", "Bar", "With SSE4.2", "Rows and tree")
        self.report.table(f"{title}, one thread", *columns)


def _text(path: Path) -> str:
    with xopen(path, "rt") as stream:
        return stream.read()


def _answer(base: Path, suffix: str = "") -> tuple[list[str], str]:
    """The alignment below its header line, which names a version, and the tree."""
    return _text(Path(f"{base}.aln{suffix}")).split("\n")[1:], _text(Path(f"{base}.dnd{suffix}"))


def _gigacells(path: Path) -> float:
    lengths = [len(record.residues) for record in read_sequences(path, note=print)]
    return (sum(lengths) ** 2 - sum(length**2 for length in lengths)) / 2e9


def example(bench: Bench) -> None:
    bench.race_table("The example family")
    bench.race(EXAMPLE.stem, [bench.copy(EXAMPLE)])


def startup(bench: Bench) -> None:
    ours, numpy = medians(
        21,
        partial(run_once, [HELIXBOX, "align", "--method", "clustalw", bench.three_sequences()]),
        partial(run_once, [sys.executable, "-c", "import numpy"]),
    )
    ratio = ours.seconds / numpy.seconds
    bench.report.table("Start-up", "Three sequences", "`import numpy`", "Ratio", "Bar")
    times = (f"{run.seconds * 1000:.0f} ms" for run in (ours, numpy))
    bench.report.row(*times, f"{ratio:.2f}", against_bar(ratio, under=3))


def families(bench: Bench) -> None:
    bench.race_table("Protein families")
    bench.race("balifam100, 30 families", bench.inputs("balifam100/in/*"), 20)


def diverse(bench: Bench) -> None:
    bench.race_table("Unrelated proteins")
    for path in bench.inputs("mtk/diverse/p[1-4]"):
        bench.race(path.stem, [path], 20 if path.stem == "p4" else 0)


def nucleotides(bench: Bench) -> None:
    bench.race_table("RNA families")
    for path in bench.inputs(
        *(f"nuc/in/{name}" for name in ("tRNA", "SRP_euk", "RNaseP", "16S_50"))
    ):
        bench.race(path.stem, [path])


def influenza(bench: Bench) -> None:
    bench.race_table("Influenza genes")
    for path in bench.inputs("mtk/paper/t[34]"):
        bench.race(path.stem, [path], 50)


def stored(bench: Bench) -> None:
    columns = ("Input", "Seconds", "Peak MB", "Bar", "Rows and tree")
    bench.report.table("The Jetson TK1 cluster's sets against their stored results", *columns)
    for path in bench.inputs("mtk/paper/t[1-8]"):
        run = bench.ours([path])
        expected = _answer(bench.data / "msa/mtk/paper/golden-2.0.11" / path.stem, ".gz")
        bench.report.row(
            path.stem,
            f"{run.seconds:.2f}",
            f"{run.peak_megabytes:.0f}",
            against_bar(run.peak_megabytes, under=1000) if path.stem == "t8" else "",
            bench.report.agreement({path.stem: bench.our_answer(path) == expected}),
        )


def threads(bench: Bench) -> None:
    inputs = bench.inputs("mtk/diverse/p6")
    one, two = medians(REPEATS, *(partial(bench.ours, inputs, threads=count) for count in (1, 2)))
    ratio = one.seconds / two.seconds
    bench.report.table("Two threads on p6", "One thread, s", "Two, s", "Ratio", "Bar")
    times = (f"{run.seconds:.2f}" for run in (one, two))
    bench.report.row(*times, f"{ratio:.2f}", against_bar(ratio, at_least=1.8))


def gpu(bench: Bench) -> None:
    from helixbox.kernels.cuda.device import gpu_name

    (path,) = bench.inputs("mtk/diverse/p8")
    options = AlignOptions(method="clustalw", device="gpu")
    with closing(local_pool(None, "gpu")) as pool, LocalRunner(pool) as runner:
        source = store_input(runner.store, path, MAX_FILE_BYTES)
        prepared = runner.submit(pipeline.prepare, source, options).result()
        assert isinstance(prepared, pipeline.Prepared)
        given = runner, prepared.tiling, prepared.count, Scoring(prepared.molecule, options)
        (stage,) = medians(REPEATS, partial(timed, distances.compute_identities, *given))
    rate = _gigacells(path) / stage.seconds
    bench.report.table(f"The distance stage of p8 on {gpu_name()}", "Seconds", "GCUPS", "H100 bar")
    bench.report.row(f"{stage.seconds:.2f}", f"{rate:,.0f}", against_bar(rate, at_least=1000))
    bench.report.table(f"All of p8, {pool.cores} threads", "Device", "Seconds", "Against the CPU")
    answers = {}
    for device in ("cpu", "gpu", "auto"):
        run = bench.ours([path], threads=pool.cores, device=device)
        answers[device] = bench.our_answer(path)
        same = bench.report.agreement({device: answers[device] == answers["cpu"]})
        bench.report.row(device, f"{run.seconds:.2f}", "" if device == "cpu" else same)
