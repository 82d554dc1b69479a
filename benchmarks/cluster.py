"""Benchmarks of the daemon: real processes and TLS, all on this machine's loopback."""

import random
import statistics
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import psutil

from benchmarks.alignment import EXAMPLE, REPEATS, Bench
from benchmarks.measure import HELIXBOX, Run, against_bar, medians, run_once, timed
from benchmarks.sleeping import SLOWNESS
from helixbox.daemon.protocol.client import Client
from helixbox.daemon.protocol.models import Job, JobRequest
from helixbox.daemon.protocol.replies import JoinTokenRequest
from tests.daemon.cluster import Cluster, eventually, family

ANALYSES = {"sleep": "benchmarks.sleeping:ANALYSIS"}
COLUMNS = ("Measure", "Result", "Bar")


def spread(bench: Bench) -> None:
    (path,) = bench.inputs("mtk/diverse/p6")
    with Cluster(bench.scratch) as cluster:
        cluster.add_workers("one", "two")

        def align(name: str, *flags: str) -> Run:
            target = bench.scratch / f"{name}.aln"
            command: list[str | Path] = [HELIXBOX, "align", path, "-q", "-o", target, *flags]
            return run_once([*command, "--method", "clustalw", "--device", "cpu"], access)

        access = {"HELIXBOX_TOKEN": cluster.token}
        here, one, two = medians(
            REPEATS,
            partial(align, "here", "--threads", "1"),
            partial(align, "one", "--server", cluster.url, "--board", "one"),
            partial(align, "two", "--server", cluster.url),
        )
    texts = {name: (bench.scratch / f"{name}.aln").read_bytes() for name in ("here", "one", "two")}
    report = bench.report
    report.table("Aligning p6 on one-core workers", "Where", "Seconds", "Ratio", "Bar", "Alignment")
    report.row("in one process", f"{here.seconds:.2f}", "", "", "")
    cost, gain = one.seconds / here.seconds, one.seconds / two.seconds
    for name, run, ratio, bar in (
        ("one", one, f"{cost:.3f} of that", against_bar(cost, under=1.1)),
        ("two", two, f"{gain:.2f} times one", against_bar(gain, at_least=1.8)),
    ):
        same = report.agreement({name: texts[name] == texts["here"]})
        report.row(f"on {name}", f"{run.seconds:.2f}", ratio, bar, same)


def scheduling(bench: Bench) -> None:
    report = bench.report
    report.table("Scheduling on warm workers, with tasks that only sleep", *COLUMNS)
    with Cluster(bench.scratch, analyses=ANALYSES) as cluster:
        _add_warm(cluster, range(6))
        seeded = random.Random(1)
        jobs = [(seeded.randint(2, 30), round(seeded.uniform(0.5, 2), 2)) for _ in range(24)]
        gain = sum(tasks * seconds for tasks, seconds in jobs) / _sleep(cluster, jobs)
        report.row(
            "6 workers, 24 unequal jobs", f"{gain:.2f} times", against_bar(gain, at_least=5.7)
        )

        _add_warm(cluster, range(6, 50))
        gain = 30 / statistics.median(_sleep(cluster, [(50, 0.6)]) for _ in range(REPEATS))
        report.row(
            "50 workers, 50 tasks of 0.6 s", f"{gain:.1f} times", against_bar(gain, at_least=12)
        )
        even = _sleep(cluster, [(500, 10)])
        efficiency = 100 * 100 / even
        row = "50 workers, 500 tasks of 10 s", f"{efficiency:.1f}% efficient"
        report.row(*row, against_bar(efficiency, at_least=97))

        cluster.workers["w49"].kill()
        eventually(lambda: "w49" not in cluster.connected())
        _add_warm(cluster, [50], **{SLOWNESS: "10"})
        added = 100 * (_sleep(cluster, [(500, 10)]) / even - 1)
        row = "the same, one worker ten times slower", f"{added:.1f}% longer"
        report.row(*row, against_bar(added, under=15))


def _add_warm(cluster: Cluster, numbers: Sequence[int], **variables: str) -> None:
    for start in range(0, len(numbers), 4):
        cluster.add_workers(*(f"w{each}" for each in numbers[start : start + 4]), **variables)
    for job in [cluster.submit(analysis="sleep", board=name) for name in cluster.connected()]:
        cluster.wait(job)


def _sleep(cluster: Cluster, jobs: Sequence[tuple[int, float]]) -> float:
    """Seconds from before the first is submitted until a client has seen the last one done."""
    start = time.perf_counter()
    submitted = [
        cluster.submit(analysis="sleep", tasks=tasks, seconds=each) for tasks, each in jobs
    ]
    for job in submitted:
        if (job := cluster.wait(job, 1000)).state != "done":
            raise SystemExit(f"job {job.id} failed: {job.error}")
    return time.perf_counter() - start


def latency(bench: Bench) -> None:
    report = bench.report
    report.table("Waiting times", *COLUMNS)
    with Cluster(bench.scratch) as cluster:
        token = cluster.client.join_token(JoinTokenRequest())
        flags = ["--master", f"127.0.0.1:{cluster.board_port}", "--token", token, "--no-mdns"]
        names = iter(("a", "b", "c"))

        def join() -> Run:
            name, start = next(names), time.perf_counter()
            cluster.start_worker(name, *flags, "--name", name)
            eventually(lambda: name in cluster.connected())
            return Run(time.perf_counter() - start, 0)

        (run,) = medians(3, join)
        row = "from starting a worker until it is listed as connected", f"{run.seconds:.2f} s"
        report.row(*row, against_bar(run.seconds, under=3))
        command: list[str | Path] = [HELIXBOX, "align", bench.three_sequences()]
        (run,) = medians(11, partial(run_once, command, cluster.environment()))
        row = "aligning three sequences, whole command", f"{run.seconds:.2f} s"
        report.row(*row, against_bar(run.seconds, under=1))


def idle(bench: Bench) -> None:
    bench.report.table("A minute after a job", "Node", "MB", "Bar", "% of a core", "Bar")
    with Cluster(bench.scratch, own_worker=True) as cluster:
        cluster.add_workers("board")
        for name in eventually(lambda: (len(found := cluster.connected()) == 2 and found) or None):
            cluster.wait(cluster.submit(EXAMPLE.read_bytes(), analysis="align", board=name))
        nodes = {"master, with its own worker": cluster.master, "worker": cluster.workers["board"]}
        before = {name: _cpu_seconds(family(node)) for name, node in nodes.items()}
        time.sleep(60)
        for (name, node), bar in zip(nodes.items(), (300, 150), strict=True):
            megabytes = sum(each.memory_info().rss for each in family(node)) / 1e6
            percent = 100 * (_cpu_seconds(family(node)) - before[name]) / 60
            memory = f"{megabytes:.0f}", against_bar(megabytes, under=bar)
            bench.report.row(name, *memory, f"{percent:.2f}", against_bar(percent, under=2))


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    """With those of children that have ended."""
    return sum(sum(each.cpu_times()[:4]) for each in processes)


def journal(bench: Bench) -> None:
    """The master has no worker, so that the jobs stay in its queue and nothing else runs."""
    bench.report.table("The API with a long queue", "Jobs", "List 50, ms", "Submit one, ms")
    with (
        Cluster(bench.scratch / "few", analyses=ANALYSES) as few,
        Cluster(bench.scratch / "many", analyses=ANALYSES, default_quota_jobs=20_000) as many,
    ):
        calls = []
        for cluster, batches, size in ((few, 1, 100), (many, 10, 1000)):
            client, file = cluster.client, cluster.submit(analysis="sleep").input
            for _ in range(batches):
                client.submit(JobRequest(analysis="sleep", inputs=[file] * size))
            calls.append(partial(timed, _list_jobs, client))
            one = JobRequest(analysis="sleep", inputs=[file])
            calls.append(partial(timed, client.submit, one))
        time.sleep(2)
        times = [f"{run.seconds * 1000:.1f}" for run in medians(21, *calls)]
    bench.report.row("100", *times[:2])
    bench.report.row("10,000", *times[2:])


def _list_jobs(client: Client) -> list[Job]:
    return list(client.jobs(limit=50))
