"""Runs one program within its limits. Every descendant of this process belongs to that program."""

import ctypes
import glob
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from .spec import DISK_FULL, MEMORY_LIMIT, TIME_LIMIT

_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36
_FIRST_LOOK_SECONDS, _LAST_LOOK_SECONDS = 0.02, 0.25
_MIN_FREE_BYTES = 50 * 10**6
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Ending(NamedTuple):
    status: int  # as a shell gives it
    seconds: float
    memory: int
    limit: str


class Family:
    def __init__(self) -> None:
        libc = ctypes.CDLL(None)
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # or orphans would slip away
        libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)  # so that no task reaches this one's files
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        self._is_ours: dict[int, bool] = {}
        self.unlinked_bytes = 0  # that the last program held open, if it met a limit

    def run(
        self,
        command: list[str],
        environment: dict[bytes, bytes],
        streams: tuple[int, int, int],
        limits: tuple[float | None, int],
        meanwhile: Callable[[], None],
    ) -> Ending:
        """The limits are in seconds and bytes. Nothing that it started is left afterwards."""
        start, peak, limit = time.monotonic(), 0, ""
        self.unlinked_bytes = 0
        deadline = start + (limits[0] or float("inf"))
        leader = os.posix_spawn(
            command[0],
            command,
            environment,
            file_actions=[(os.POSIX_SPAWN_DUP2, own, to) for to, own in enumerate(streams)],
            setpgroup=0,
            setsigmask=[],
            setsigdef=_IGNORED_BY_PYTHON,
        )
        try:
            look_at = start + _FIRST_LOOK_SECONDS
            while not limit:
                signal.sigtimedwait([signal.SIGCHLD], max(look_at - time.monotonic(), 0))
                status, now = self._reap(leader), time.monotonic()
                if status is not None:
                    return Ending(status, now - start, peak, "")
                if now >= look_at:
                    peak = max(peak, self._memory(limits[1]))
                    limit = _passed(now >= deadline, peak > limits[1])
                    meanwhile()
                    pause = min(max((now - start) / 10, _FIRST_LOOK_SECONDS), _LAST_LOOK_SECONDS)
                    look_at = min(time.monotonic() + pause, deadline)
            self.unlinked_bytes = sum(map(_unlinked_bytes, self._members()))
            return Ending(128 + signal.SIGKILL, now - start, peak, limit)
        finally:
            self._end_all(leader)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        stopped: set[int] = set()
        while running := set(self._members()) - stopped:
            for member in running:
                _send(member, signal.SIGSTOP)
            stopped |= running
        try:
            yield
        finally:
            for member in stopped:
                _send(member, signal.SIGCONT)

    def _reap(self, leader: int) -> int | None:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == leader:
                status = os.waitstatus_to_exitcode(ended[1])
                return status if status >= 0 else 128 - status
        return None

    def _end_all(self, leader: int) -> None:
        with suppress(ChildProcessError):
            while True:
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    self._is_ours.clear()
                    for member in (-leader, *self._members()):
                        _send(member, signal.SIGKILL)
                    signal.sigtimedwait([signal.SIGCHLD], _FIRST_LOOK_SECONDS)

    def _members(self) -> list[int]:
        """Only processes that are new since the last look are read."""
        present = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        known = {each: self._is_ours[each] for each in present & self._is_ours.keys()}
        known[os.getpid()], known[0] = True, False

        def is_ours(process: int) -> bool:
            line = []
            while process not in known:
                line.append(process)
                if not (parent := _fields(process, "status", b"PPid:")):
                    return False  # it has just ended, and its children will be found next time
                process = parent[0]
            known.update(dict.fromkeys(line, known[process]))
            return known[process]

        self._is_ours = known
        return [each for each in present if each != os.getpid() and is_ours(each)]

    def _memory(self, limit: int) -> int:
        """Without mapped files. Pages that forks share count once, which is slow to find out."""
        members = self._members()
        sizes = [sum(_fields(each, "status", b"RssAnon:", b"RssShmem:")) for each in members]
        if 1024 * sum(sizes) > limit:
            shares = (
                _fields(each, "smaps_rollup", b"Pss_Anon:", b"Pss_Shmem:") for each in members
            )
            sizes = [sum(share) or size for share, size in zip(shares, sizes, strict=True)]
        return 1024 * sum(sizes)


def _passed(is_late: bool, is_large: bool) -> str:
    if is_late or is_large:
        return TIME_LIMIT if is_late else MEMORY_LIMIT
    return DISK_FULL if is_full("..") else ""


def is_full(folder: str) -> bool:
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize < _MIN_FREE_BYTES


def _unlinked_bytes(process: int) -> int:
    size = 0
    for path in glob.glob(f"/proc/{process}/fd/*"):
        with suppress(OSError):
            size += 0 if (file := os.stat(path)).st_nlink else 512 * file.st_blocks
    return size


def _fields(process: int, file: str, *names: bytes) -> list[int]:
    try:
        with open(f"/proc/{process}/{file}", "rb") as lines:
            return [int(line.split()[1]) for line in lines if line.startswith(names)]
    except OSError:
        return []


def _send(process: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(process, number)
