"""Benchmarks of `helixbox tally` against `samtools mpileup`, and against h5vc's published call."""

import csv
import math
import statistics
from functools import partial
from pathlib import Path

import h5py
import pysam

from benchmarks.alignment import REPEATS, Bench
from benchmarks.mapped_reads import Genome, write_reads
from benchmarks.measure import HELIXBOX, Command, Report, Run, against_bar, medians, run_once, timed
from benchmarks.pileup import pileup_cells, tally_cells
from helixbox.analyses.tally import Tally, build


def tally_build(bench: Bench) -> None:
    genome, report, scratch = Genome.random(5_000_000), bench.report, bench.scratch
    reference, bam, tally = genome.write(scratch / "ref.fa"), scratch / "s.bam", scratch / "t.h5"
    reads = write_reads(bam, genome, 30)

    def in_python(threads: int) -> Run:
        return timed(partial(build, bam, reference, tally, threads=threads))

    peer, *ours = medians(
        REPEATS,
        partial(run_once, ["samtools", "mpileup", "-B", "-f", reference, "-o", "/dev/null", bam]),
        *(partial(run_once, _build(reference, tally, bam, "--threads", n)) for n in "12"),
        *(partial(in_python, n) for n in (1, 2)),
    )
    report.table(
        f"Building a tally of 5 Mb at 30x, in seconds; mpileup -B takes {peer.seconds:.2f}",
        *("Run as", "One thread", "Reads a second", "Against mpileup", "Bar"),
        *("Two threads", "Speed-up", "Bar"),
    )
    for name, (one, two) in {"the command": ours[:2], "build(), once imported": ours[2:]}.items():
        ratio, gain = peer.seconds / one.seconds, one.seconds / two.seconds
        report.row(
            *(name, f"{one.seconds:.2f}", f"{reads / one.seconds:,.0f}"),
            *(f"{ratio:.1f}", against_bar(ratio, at_least=1)),
            *(f"{two.seconds:.2f}", f"{gain:.2f}", against_bar(gain, at_least=1.7)),
        )

    report.table(
        "Its size", "Qualities", "BAM, MB", "Tally, MB", "% of BAM", "Bar", "20 kb against mpileup"
    )
    _report_size(report, "40 levels", genome, bam, tally)
    write_reads(bam, genome, 30, "4 levels")
    build(bam, reference, tally)
    _report_size(report, "4 levels", genome, bam, tally)


def _report_size(report: Report, levels: str, genome: Genome, bam: Path, tally: Path) -> None:
    theirs, ours = (each.stat().st_size / 1e6 for each in (bam, tally))
    share, region = 100 * ours / theirs, "chr:2490001-2510000"
    same = tally_cells(tally, "s", region) == pileup_cells(bam, {"chr": genome.text}, region=region)
    report.row(
        *(levels, f"{theirs:.1f}", f"{ours:.2f}", f"{share:.1f}", against_bar(share, under=8)),
        report.agreement({"counts": same}),
    )


def tally_cohort(bench: Bench) -> None:
    scratch, report, tally = bench.scratch, bench.report, bench.scratch / "t.h5"
    genome = Genome.random(20_000)
    reference, sheet = genome.write(scratch / "ref.fa"), scratch / "samples.csv"
    for seed in range(50):
        write_reads(scratch / f"{seed}.bam", genome, 30, seed=seed)
    rows = ["file,patient,type\n"]
    for number in range(1000):
        (scratch / f"s{number}.bam").hardlink_to(scratch / f"{number % 50}.bam")
        rows.append(f"s{number}.bam,p{number // 2},{('Case', 'Control')[number % 2]}\n")
    sheet.write_text("".join(rows))

    report.table("A tally of 1,000 samples of 20 kb at 30x", "Command", "Seconds", "Peak MB")
    commands: dict[str, Command] = {
        "build": _build(reference, tally, "--samples", sheet),
        "call": [HELIXBOX, "tally", "call", tally, "-o", scratch / "calls.vcf"],
        "coverage": [HELIXBOX, "tally", "coverage", tally, "-o", scratch / "coverage.tsv"],
    }
    for name, command in commands.items():
        run = run_once(command)
        report.row(name, f"{run.seconds:.1f}", f"{run.peak_megabytes:.0f}")

    report.table(
        "Opening it and reading 100 bases of 50 samples, all arrays, in ms",
        *("Reader", "Median of 40 windows", "Bar", "Slowest"),
    )
    for name, read in (("Tally.read", _read_with_api), ("plain h5py", _read_with_h5py)):
        times = [1000 * timed(read, tally, start).seconds for start in range(50, 19_900, 500)]
        median = statistics.median(times)
        report.row(name, f"{median:.1f}", against_bar(median, under=50), f"{max(times):.1f}")


def tally_memory(bench: Bench) -> None:
    bam, tally = bench.scratch / "s.bam", bench.scratch / "t.h5"
    bench.report.table(
        "A tally's memory by chromosome length, at 3x and on one thread",
        *(
            "Chromosome, Mb",
            "Covered, Mb",
            "Build, s",
            "Build, peak MB",
            "Call, peak MB",
            "File, MB",
        ),
    )
    for covered, length in ((2, 2), (2, 250), (20, 20)):
        genome = Genome.random(covered * 10**6, length * 10**6)
        write_reads(bam, genome, 3)
        command = _build(genome.write(bench.scratch / "ref.fa"), tally, bam, "--threads", "1")
        built, size = run_once(command), tally.stat().st_size / 1e6
        called = run_once([HELIXBOX, "tally", "call", tally, "--threads", "1", "-o", "/dev/null"])
        peaks = (f"{each.peak_megabytes:.0f}" for each in (built, called))
        bench.report.row(length, covered, f"{built.seconds:.2f}", *peaks, f"{size:.2f}")


def tally_published(bench: Bench) -> None:
    folder, report = bench.data / "tally", bench.report
    reference, tally = folder / "GRCh38_chr2_from_MD.fa.gz", bench.scratch / "t.h5"
    bams, sheet = sorted(folder.glob("Pt*.bam")), bench.scratch / "samples.csv"
    rows = (
        f"{each},{each.name[:4]},{'Case' if 'Cancer' in each.name else 'Control'}\n"
        for each in bams
    )
    sheet.write_text("file,patient,type\n" + "".join(rows))
    built = run_once(_build(reference, tally, "--samples", sheet, *bams))
    called = run_once(
        [HELIXBOX, "tally", "call", tally, "-o", calls := bench.scratch / "calls.tsv"]
    )

    (expected,) = _rows(folder / "expected_paired_calls.tsv")
    snvs = [row for row in _rows(calls) if row["alt"] in "ACGT"]
    checks = {"the number of SNVs": len(snvs) == 1}
    for name, cell in expected.items():
        found = snvs[0][name] if snvs else ""
        checks[name] = found == cell or (
            name[:4] in ("back", "pVal")
            and math.isclose(float(found or 0), float(cell), rel_tol=1e-6)
        )
    with pysam.FastaFile(str(reference)) as fasta:
        bases = {"2": fasta.fetch("2")}
    counts = {
        each.stem: tally_cells(tally, each.stem) == pileup_cells(each, bases) for each in bams
    }
    report.table(
        "h5vc's six tumour and normal pairs",
        *("Build, s", "Call, s", "Tally, % of BAMs", "The published call", "Other calls"),
        *("Counts against mpileup", "The file from rhdf5"),
    )
    others = [
        f"{r['sample']} {r['pos']} {r['ref']}>{r['alt']}" for r in _rows(calls) if r not in snvs[:1]
    ]
    share = 100 * tally.stat().st_size / sum(each.stat().st_size for each in bams)
    report.row(
        *(
            f"{built.seconds:.2f}",
            f"{called.seconds:.2f}",
            f"{share:.1f}",
            report.agreement(checks),
        ),
        *(", ".join(others) or "none", report.agreement(counts)),
        report.agreement(_against_rhdf5(folder / "layout_rhdf5.h5", tally)),
    )


def _against_rhdf5(theirs: Path, ours: Path) -> dict[str, bool]:
    with Tally(theirs) as first, Tally(ours) as second:
        names = [sample.name for sample in first.samples]
        one, other = (each.read("2:25,234,201-25,234,600", names) for each in (first, second))
    return {
        "Counts": bool((one.counts == other.counts).all()),
        "Coverages": bool((one.coverages == other.coverages).all()),
        "Reference": one.reference == other.reference,
    }


def _build(reference: Path, tally: Path, *more: str | Path) -> Command:
    return [HELIXBOX, "tally", "build", "--quiet", "--reference", reference, "-o", tally, *more]


def _read_with_api(path: Path, start: int) -> None:
    with Tally(path) as tally:
        tally.read(f"chr:{start + 1}-{start + 100}", [each.name for each in tally.samples[:50]])


def _read_with_h5py(path: Path, start: int) -> None:
    with h5py.File(path) as file:
        for data in file["Study/chr"].values():
            data[(slice(start, start + 100), slice(None), slice(50))[: data.ndim]]


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))
