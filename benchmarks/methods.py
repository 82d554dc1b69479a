"""Benchmarks of the fast and accurate methods against FAMSA, MAFFT, Kalign and Clustal Omega."""

import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.alignment import Bench
from benchmarks.alignment_scores import read_rows, residues_of, score
from benchmarks.measure import HELIXBOX, Command, Run, against_bar, medians, run_once
from helixbox.formats.alphabet import AMINO_ACIDS

# These chose the parameters. The others are held out.
TUNING = """PF00018 PF00051 PF00139 PF00218 PF00232 PF00343 PF00476 PF00868 PF01381 PF02868 PF04082
PF07654 PF07686 PF09173 PF13561 tRNA SRP_euk 16S_50""".split()  # noqa: SIM905
PEERS = {
    "MAFFT": 'mafft --auto --quiet --anysymbol "$1" >"$2"',
    "Kalign": 'kalign -n 1 -i "$1" -o "$2" </dev/null 2>/dev/null',
}


@dataclass(frozen=True)
class Outcome:
    seconds: float
    q: float
    tc: float
    cells: list[str]


def _ours(inputs: Sequence[Path], method: str, folder: Path) -> Run:
    flags = ["--method", method, "--format", "fasta", "--threads", "1", "--device", "cpu", "-q"]
    command: Command = [HELIXBOX, "align", *inputs, *flags, "-o", f"{folder}/"]
    return run_once(["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *command])


def _peer(inputs: Sequence[Path], name: str, folder: Path) -> Run:
    if name == "FAMSA":
        return run_once([sys.executable, Path(__file__).with_name("famsa.py"), folder, *inputs])
    commands: list[Command] = [
        ["sh", "-c", PEERS[name], "sh", path, folder / f"{path.stem}.fasta"] for path in inputs
    ]
    return Run(sum(run_once(command).seconds for command in commands), 0)


def _outcome(bench: Bench, data: str, tool: str, inputs: Sequence[Path]) -> Outcome:
    """One run of a peer, or of a method of ours, on files of a set."""
    folder = bench.scratch / tool
    folder.mkdir(exist_ok=True)
    is_ours = tool.islower()
    seconds = (_ours if is_ours else _peer)(inputs, tool, folder).seconds
    scores = {}
    for path in inputs:
        rows = read_rows(folder / f"{path.stem}.fasta")
        if is_ours:
            given = {name: residues_of(text) for name, text in read_rows(path).items()}
            kept = {name: residues_of(row) for name, row in rows.items()} == given
            bench.report.wrong_answers += not kept or len(set(map(len, rows.values()))) != 1
        if (reference := bench.data / f"msa/{data}/ref/{path.name}.gz").exists():
            scores[path.stem] = score(rows, read_rows(reference))
    q, tc = np.mean(list(scores.values()) or [(np.nan, np.nan)], axis=0)
    held_out = [each for name, each in scores.items() if name not in TUNING]
    rest = "{:.3f} / {:.3f}".format(*np.mean(held_out, axis=0)) if held_out else ""
    return Outcome(seconds, q, tc, [tool, f"{seconds:.2f}", f"{q:.3f} / {tc:.3f}", rest])


def _race(bench: Bench, data: str, *tools: str) -> list[Outcome]:
    inputs = bench.inputs(f"{data}/in/*")
    columns = "Set", "Aligner", "Seconds", "Q / TC", "Held out", "Bars"
    outcomes = [_outcome(bench, data, tool, inputs) for tool in tools]
    bench.report.table("Accuracy and time, one thread", *columns)
    for each in outcomes:
        bench.report.row(data, *each.cells, "")
    return outcomes


def _judge(bench: Bench, ours: Outcome, peer: Outcome, speed: float, **leads: float) -> None:
    """`leads` are the least by which `q` and `tc` must exceed the peer's."""
    ratio = peer.seconds / ours.seconds
    bars = [f"speed {against_bar(ratio, at_least=speed)}"] if speed else []
    for name, least in leads.items():
        met = vars(ours)[name] - vars(peer)[name] >= least
        bars.append(f"{name.upper()} {least:+g}: {'met' if met else 'MISSED'}")
    lead = f"{ours.q - peer.q:+.3f} / {ours.tc - peer.tc:+.3f}"
    pair = f"{ours.cells[0]} against {peer.cells[0]}"
    bench.report.row("", pair, f"{ratio:.1f}x", lead, "", "; ".join(bars))


def msa_fast(bench: Bench) -> None:
    for data in ("balifam100", "balifam1000", "balifam10000"):
        ours, famsa = _race(bench, data, "fast", "FAMSA")
        _judge(bench, ours, famsa, 1.5, q=0, tc=0)


def msa_accurate(bench: Bench) -> None:
    ours, mafft = _race(bench, "balifam100", "accurate", "MAFFT")
    _judge(bench, ours, mafft, 4, q=0, tc=0)


def msa_auto(bench: Bench) -> None:
    """Clustal Omega takes minutes, so it is stopped once it has taken twice our time."""
    ours, famsa = _race(bench, "balifam1000", "auto", "FAMSA")
    _judge(bench, ours, famsa, 0, q=0.02)
    start, finished = time.perf_counter(), 0
    inputs = bench.inputs("balifam1000/in/*")
    for path in inputs:
        command = ["clustalo", "--threads", "1", "-i", str(path)]
        try:
            left = 2 * ours.seconds - (time.perf_counter() - start)
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=max(left, 0))
        except subprocess.TimeoutExpired:
            break
        finished += 1
    seconds = time.perf_counter() - start
    done = f"{seconds:.2f} for {finished} of {len(inputs)}"
    bar = f"speed {against_bar(seconds / ours.seconds, at_least=1)}"
    bench.report.row("balifam1000", "Clustal Omega", done, "", "", bar)


def msa_nucleotides(bench: Bench) -> None:
    ours, mafft, kalign = _race(bench, "nuc", "auto", "MAFFT", "Kalign")
    _judge(bench, ours, mafft, 1, q=0, tc=0)
    _judge(bench, ours, kalign, 0, q=0, tc=0)


def msa_influenza(bench: Bench) -> None:
    three = bench.three_sequences()
    (start_up,) = medians(5, lambda: _ours([three], "fast", bench.scratch / "fast"))
    title = f"Influenza sets, one thread, less {start_up.seconds:.2f} s of start-up"
    bench.report.table(title, "Input", "Fast, s", "Kalign, s", "Bar")
    for path in bench.inputs("mtk/paper/t[1-8]"):
        ours = sorted(_outcome(bench, "mtk", "fast", [path]).seconds for _ in range(3))[1]
        ours, kalign = max(ours - start_up.seconds, 0.001), _outcome(bench, "mtk", "Kalign", [path])
        bar = against_bar(kalign.seconds / ours, at_least=1)
        bench.report.row(path.stem, f"{ours:.2f}", f"{kalign.seconds:.2f}", bar)


def descendants(texts: Sequence[str], count: int) -> str:
    """FASTA of relatives of these proteins: a tenth of the residues changed, and some indels."""
    rng, letters = np.random.default_rng(0), np.frombuffer(AMINO_ACIDS, np.uint8)
    entries = []
    for number in range(count):
        parent = np.frombuffer(texts[number % len(texts)].encode(), np.uint8)
        changed = rng.random(len(parent)) < 0.1
        child = np.where(changed, letters[rng.integers(20, size=len(parent))], parent).tobytes()
        at, size, kind = rng.integers([len(child), 3, 8])
        if kind < 2:
            child = child[:at] + child[: (size + 1) * kind] + child[at + (size + 1) * (1 - kind) :]
        entries.append(f">s{number}\n{child.decode()}\n")
    return "".join(entries)


def msa_scaling(bench: Bench) -> None:
    (source,) = bench.inputs("balifam10000/in/PF07686")
    texts, runs = list(read_rows(source).values()), []
    bench.report.table("The fast method on relatives of PF07686", "Sequences", "Seconds", "Peak MB")
    for count in (10_000, 100_000):
        path = bench.scratch / f"{count}.fa"
        path.write_text(descendants(texts, count))
        runs.append(run := _ours([path], "fast", bench.scratch))
        bench.report.row(f"{count:,}", f"{run.seconds:.1f}", f"{run.peak_megabytes:.0f}")
    growth = runs[1].seconds / runs[0].seconds
    time_bar = f"{growth:.1f}x, {against_bar(growth, under=15)}"
    bench.report.row("Bars", time_bar, against_bar(runs[1].peak_megabytes, under=2000))
