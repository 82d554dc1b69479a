"""Times whole commands, and prints tables of results."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

HELIXBOX = Path(sys.executable).with_name("helixbox")

Command = Sequence[str | Path]

# A child inherits its parent's peak of memory, so a small process starts and times the command.
_STARTER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


@dataclass(frozen=True, order=True)
class Run:
    seconds: float
    peak_megabytes: float


def run_once(command: Command, environment: Mapping[str, str] | None = None) -> Run:
    words = [sys.executable, "-IS", "-c", _STARTER, *command]
    told = subprocess.run(words, stdout=subprocess.PIPE, env={**os.environ, **(environment or {})})
    if told.returncode:
        raise subprocess.CalledProcessError(told.returncode, command)
    seconds, kilobytes = told.stdout.split()
    return Run(float(seconds), int(kilobytes) / 1000)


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
