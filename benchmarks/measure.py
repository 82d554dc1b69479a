"""Times whole commands, and prints tables of results."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

HELIXBOX = Path(sys.executable).with_name("helixbox")

Command = Sequence[str | Path]


@dataclass(frozen=True, order=True)
class Run:
    seconds: float
    peak_megabytes: float


def run_once(command: Command, environment: Mapping[str, str] | None = None) -> Run:
    """GNU time starts it, since a child of this process would inherit its peak of memory."""
    with tempfile.NamedTemporaryFile() as peak:
        timed = ["time", "--format=%M", f"--output={peak.name}", *command]
        variables, start = {**os.environ, **(environment or {})}, time.perf_counter()
        subprocess.run(timed, stdout=subprocess.DEVNULL, env=variables, check=True)
        return Run(time.perf_counter() - start, int(peak.read()) / 1000)


def timed(call: Callable[..., object], *arguments: object) -> Run:
    """In this process."""
    start = time.perf_counter()
    call(*arguments)
    return Run(time.perf_counter() - start, 0)


def medians(repeats: int, *runs: Callable[[], Run]) -> list[Run]:
    """The rivals take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[run() for run in runs] for _ in range(repeats)]
    return [sorted(each)[repeats // 2] for each in zip(*rounds, strict=True)]


class Report:
    """Markdown tables, a row at a time. It remembers whether any answer was wrong."""

    def __init__(self) -> None:
        self.wrong_answers = 0
        self._title = ""

    def table(self, title: str, *columns: str) -> None:
        """Rows go on in the last table if it has this title."""
        if title == self._title:
            return
        self._title = title
        print(f"\n### {title}\n")
        self.row(*columns)
        print("|" + "---|" * len(columns))

    def row(self, *cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    def agreement(self, results: Mapping[str, bool]) -> str:
        wrong = [name for name, same in results.items() if not same]
        self.wrong_answers += len(wrong)
        return f"DIFFERENT: {', '.join(wrong)}" if wrong else "identical"


def against_bar(value: float, *, at_least: float = 0, under: float = float("inf")) -> str:
    bar = f"≥ {at_least:,g}" if at_least else f"< {under:,g}"
    return f"{bar}: {'met' if at_least <= value < under else 'MISSED'}"
