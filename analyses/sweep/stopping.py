"""Keeps what has finished when a sweep in the user's own process is stopped."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from helixbox.analyses.registry import Outputs
from helixbox.analyses.sweep.batches import Probe, probe, run_batch
from helixbox.analyses.sweep.options import SweepOptions
from helixbox.analyses.sweep.parts import Part, Row, load_rows, save_rows
from helixbox.analyses.sweep.plan import Plan, load_plan
from helixbox.analyses.sweep.tables import finish
from helixbox.tasks.contract import ONE_CORE, Needs, Progress, T, Task
from helixbox.tasks.local import LocalRunner
from helixbox.tasks.pool import ThreadPool

STOPPED_STATUS = 130  # as a shell has it after Ctrl-C


@dataclass(frozen=True)
class Remains:
    outputs: Outputs
    finished: set[int]


class StoppableRunner(LocalRunner):
    def __init__(self, pool: ThreadPool, on_progress: Callable[[Progress], None] | None) -> None:
        super().__init__(pool, on_progress)
        self._batches: list[Future[Any]] = []
        self._plan_file: Any = None

    def submit(self, task: Task[T], *arguments: object, needs: Needs = ONE_CORE) -> Future[T]:
        handle = super().submit(task, *arguments, needs=needs)
        if task in (probe, run_batch):
            self._plan_file = arguments[0]
            self._batches.append(handle)
        return handle

    def remains(self, options: SweepOptions) -> Remains | None:
        """Stops the tasks. Those that had not finished count as failed, or keep an earlier row."""
        context = self.stop()
        results = (each.result() for each in self._batches if not each.exception())
        parts = filter(None, (each.part if isinstance(each, Probe) else each for each in results))
        part_of = {row.number: part for part in parts for row in load_rows(self.store, part.rows)}
        if not part_of:
            return None
        every = list(self._with_gaps_filled(load_plan(self.store, self._plan_file), part_of))
        return Remains(finish(context, self._plan_file, options, every), set(part_of))

    def _with_gaps_filled(self, plan: Plan, part_of: dict[int, Part]) -> Iterator[Part]:
        blank = [""] * len(plan.figure_columns)
        for part, numbers in groupby(plan.numbers, part_of.get):
            if part:
                yield part
            elif not plan.supplies.earlier:
                rows = (Row(number, STOPPED_STATUS, "", "", blank, "stopped") for number in numbers)
                yield Part(save_rows(self.store, rows))
