"""A task is blamed for a full disk only if it has filled the disk itself."""

import os
import shutil

import pytest

from tests.daemon.cluster import eventually
from tests.rig.cluster.lab import Lab
from tests.rig.cluster.test_faults import fill, waiting


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        lab.disk = lab.machine("small").mount_small_disk(tmp_path / "small", "100M")
        lab.start()
        lab.add_boards("small")
        yield lab


def statuses(lab, job):
    _, *rows = (line.split("\t") for line in lab.output(job, "results").decode().splitlines())
    return [(row[2], row[-1]) for row in rows]


def test_a_sweep_waits_for_space_that_others_have_taken(lab):
    macro = b"##EXPLOSION(n) = WRITE_RANGE[1, 2, 1]\nsleep 2; echo @EXPLOSION(n)@"
    job = lab.submit(macro, analysis="sweep", probe=False)
    eventually(lambda: any(lab.disk.glob("cache/scratch/task-*/work-*/work/1")))
    ballast = fill(lab.disk)
    os.truncate(ballast, ballast.stat().st_size - 20_000_000)
    eventually(lambda: "the board's disk is full" in waiting(lab, job))
    ballast.unlink()
    assert statuses(lab, job) == [("0", "")] * 2


def test_a_sweeps_task_is_not_blamed_for_a_disk_that_was_full_for_a_moment(lab):
    """Its files leave 50 MB free once they are gone, as if another task's had gone."""
    macro = b"##EXPLOSION(n) = WRITE_ARRAY[9M]\nhead -c @EXPLOSION(n)@ /dev/zero >own; sleep 3"
    job = lab.submit(macro, analysis="sweep", probe=False)
    own = "cache/scratch/task-*/work-*/work/1/own"
    (file,) = eventually(lambda: [it for it in lab.disk.glob(own) if it.stat().st_size == 9 << 20])
    with (lab.disk / "ballast").open("wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(lab.disk).free - 46_000_000)
    eventually(lambda: not file.exists())
    (lab.disk / "ballast").unlink()
    assert statuses(lab, job) == [("0", "")]


@pytest.mark.parametrize("filling", ["yes >own", "yes >/tmp/own", "(rm own; yes; sleep 9) >own"])
def test_a_sweeps_task_that_fills_the_disk_fails_alone(lab, filling):
    macro = f"##EXPLOSION(n) = WRITE_RANGE[1, 2, 1]\n[ @EXPLOSION(n)@ = 2 ] || {filling}"
    first, second = statuses(lab, lab.submit(macro.encode(), analysis="sweep", probe=False))
    assert (first[1], second) == ("disk full", ("0", ""))


def test_a_failure_on_a_full_disk_counts_only_when_it_recurs_with_space(lab):
    ballast = fill(lab.disk)
    os.truncate(ballast, ballast.stat().st_size - 100_000)
    job = lab.submit(parts=1, fault="refuse")
    eventually(lambda: "the board's disk is full" in waiting(lab, job))
    ballast.unlink()
    assert "not a residue" in lab.wait(job).error
