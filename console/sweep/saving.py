"""Puts a sweep's outputs in its folder, in the place of those of an earlier run."""

import csv
import shutil
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from helixbox.analyses.sweep.earlier import FOLDERS, RESULTS
from helixbox.analyses.sweep.options import SweepOptions
from helixbox.analyses.sweep.tables import TABLES_AND_TEXTS
from helixbox.console.folders import check_folder, staged
from helixbox.formats.archives import unpack
from helixbox.formats.output import write_output
from helixbox.tasks.errors import InputError
from helixbox.tasks.store import read_chunks


def check_results_folder(folder: Path) -> None:
    """Only what an earlier sweep has made may be replaced."""
    check_folder(folder)
    if (folder / FOLDERS).exists() and not (folder / RESULTS).exists():
        problem = "this exists, and is not from a sweep"
        raise InputError(problem, source=str(folder / FOLDERS), remedy="Give -o another folder.")


def free_folder(folder: Path) -> Path:
    """A sweep that is stopped must not replace a whole one."""
    if not (folder / RESULTS).exists():
        return folder
    return next(each for number in count(1) if not (each := folder / f"stopped-{number}").exists())


def rerun_tasks(folder: Path, options: SweepOptions) -> set[int]:
    """Those that the options name, or else the failed ones."""
    if chosen := options.chosen_ranges():
        return {number for each in chosen for number in each}
    with (folder / RESULTS).open(encoding="utf-8-sig", errors="replace", newline="") as table:
        rows = csv.DictReader(table, delimiter="\t")
        return {int(row["task"]) for row in rows if row["status"] not in ("0", "", None)}


def save_results(folder: Path, outputs: Mapping[str, Path], rerun: Iterable[int] | None) -> None:
    """`outputs` are by name. `rerun` are the tasks of a run that adds to the earlier one."""
    with staged(folder) as stage:
        for name, path in outputs.items():
            if name in TABLES_AND_TEXTS:
                write_output(stage / name, read_chunks(path))
            else:
                unpack(path, name, stage)
        if any(each.name not in (*TABLES_AND_TEXTS, FOLDERS) for each in stage.iterdir()):
            raise InputError("the results hold files that no sweep makes")
        if (folder / RESULTS).exists():
            for path in _outdated(folder, rerun):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _outdated(folder: Path, rerun: Iterable[int] | None) -> list[Path]:
    paths = [folder / name for name in TABLES_AND_TEXTS if name != RESULTS]
    if rerun is None:
        return [*paths, folder / FOLDERS]
    return [*paths, *(folder / FOLDERS / str(number) for number in rerun)]
