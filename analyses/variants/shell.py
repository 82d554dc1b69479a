"""Runs a task's programs in pipes, in a scratch folder, and accounts for what they took.

A command is split into words here, and no real shell sees it. It names only files in the scratch
folder, so it holds none of a user's text, and reads the same in every task.
"""

import errno
import itertools
import os
import resource
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Generic, TypeVar

from helixbox.analyses.variants.toolset import Toolset
from helixbox.tasks.contract import FileRef, TaskContext
from helixbox.tasks.errors import HelixboxError
from helixbox.tasks.store import save_file

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_POLL_SECONDS = 0.1
_LOG_TAIL = 1 << 16
# bcftools and minimap2 end with status 0 after a write has failed, so this writes their files.
_COPIER = "cat"


@dataclass(frozen=True)
class Step:
    """One task, for the report. `memory` is the peak of its largest program, in bytes."""

    stage: str
    seconds: float
    cpu_seconds: float
    memory: int
    commands: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Done(Generic[T_co]):
    value: T_co
    step: Step


class ToolError(HelixboxError):
    def __init__(self, message: str, said: str = "") -> None:
        super().__init__(f"{message}: {said}" if said else message)
        self.said = said


@contextmanager
def open_shell(context: TaskContext, stage: str, tools: Toolset) -> Iterator["Shell"]:
    tools.require()
    # Merging opens a file for each chunk, and calling one for each sample.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with context.scratch() as folder:
        yield Shell(context, stage, folder)


class Shell:
    def __init__(self, context: TaskContext, stage: str, folder: Path) -> None:
        self.folder, self.store = folder, context.store
        self.notes: list[str] = []
        self._context, self._stage = context, stage
        self._began, self._cpu_seconds = time.monotonic(), -time.thread_time()
        self._memory = 0
        self._commands: dict[str, None] = {}
        self._pipe_numbers = itertools.count()
        self._last_logs: list[Path] = []

    def done(self, value: T) -> Done[T]:
        seconds, cpu = time.monotonic() - self._began, self._cpu_seconds + time.thread_time()
        commands, notes = tuple(self._commands), tuple(self.notes)
        return Done(value, Step(self._stage, seconds, cpu, self._memory, commands, notes))

    def link(self, name: str, file: FileRef) -> str:
        (self.folder / name).symlink_to(self.store.path(file).absolute())
        return name

    def write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def read(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8", errors="replace")

    def save(self, name: str) -> FileRef:
        """Moves a file from the folder to the store."""
        file = save_file(self.store, self.folder / name)
        (self.folder / name).unlink()
        return file

    def until_cancelled(self, things: Iterable[T]) -> Iterator[T]:
        return self._context.until_cancelled(things)

    def run(self, *commands: str, feed: Iterable[bytes] = (), into: str | None = None) -> None:
        """`into` names the file for what the last one prints."""
        with (
            (self.folder / into).open("wb") if into else nullcontext(subprocess.DEVNULL) as target,
            self._pipe(commands, subprocess.PIPE, target) as processes,
        ):
            assert processes[0].stdin
            # If the pipe breaks, the program that left it says why.
            with suppress(BrokenPipeError), processes[0].stdin as stream:
                stream.writelines(feed)

    def output(self, *commands: str) -> FileRef:
        """Stores what the last one prints."""

        def write(target: IO[bytes]) -> None:
            with self._pipe(commands, subprocess.DEVNULL, target):
                pass

        return self.store.create(write)

    @contextmanager
    def reading(self, *commands: str) -> Iterator[IO[bytes]]:
        """What the last one prints, which must be read to its end."""
        with self._pipe(commands, subprocess.DEVNULL, subprocess.PIPE) as processes:
            assert processes[-1].stdout
            yield processes[-1].stdout

    def text(self, *commands: str) -> str:
        with self.reading(*commands) as stream:
            return stream.read().decode(errors="replace")

    def log(self, place: int) -> str:
        """The end of what this command of the last pipe to end wrote to standard error."""
        with self._last_logs[place].open("rb") as stream:
            stream.seek(max(os.fstat(stream.fileno()).st_size - _LOG_TAIL, 0))
            return stream.read().decode(errors="replace")

    @contextmanager
    def _pipe(
        self, commands: tuple[str, ...], first_in: int, last_out: int | IO[bytes]
    ) -> Iterator[list[subprocess.Popen[bytes]]]:
        self._commands[" | ".join(commands)] = None
        commands += () if isinstance(last_out, int) else (_COPIER,)
        number = next(self._pipe_numbers)  # one pipe may feed another
        logs = [self.folder / f"{number}.{place}.log" for place in range(len(commands))]
        processes: list[subprocess.Popen[bytes]] = []
        ended = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(processes, ended), daemon=True)
        watcher.start()
        try:
            for place, command in enumerate(commands):
                source = processes[-1].stdout if processes else None
                target = last_out if place == len(commands) - 1 else subprocess.PIPE
                processes.append(self._start(command, logs[place], source or first_in, target))
                if source:
                    source.close()
            yield processes
            for process in processes:  # Not reaped yet, so the watcher cannot hit a reused id.
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        finally:
            ended.set()
            watcher.join()
            _kill(processes)
            self._reap(processes)
        self._last_logs = logs
        self._check(commands, [process.returncode for process in processes])

    def _start(
        self, command: str, log: Path, source: int | IO[bytes], target: int | IO[bytes]
    ) -> subprocess.Popen[bytes]:
        # Without REF_PATH, htslib asks a public server for a CRAM's sequences.
        nowhere = "nowhere/%s"
        settings = {"TMPDIR": str(self.folder), "REF_PATH": nowhere, "REF_CACHE": nowhere}
        with log.open("wb") as messages:
            return subprocess.Popen(
                shlex.split(command),
                cwd=self.folder,
                env={**os.environ, **settings, "LC_ALL": "C"},
                stdin=source,
                stdout=target,
                stderr=messages,
            )

    def _watch(self, processes: list[subprocess.Popen[bytes]], ended: threading.Event) -> None:
        while not ended.wait(_POLL_SECONDS):
            if self._context.cancel[0]:
                _kill(processes)

    def _reap(self, processes: list[subprocess.Popen[bytes]]) -> None:
        memory = 0
        for process in processes:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            self._cpu_seconds += usage.ru_utime + usage.ru_stime
            memory = max(memory, 1024 * usage.ru_maxrss)
            if process.stdout:
                process.stdout.close()
        self._memory = max(self._memory, memory)

    def _check(self, commands: tuple[str, ...], statuses: list[int]) -> None:
        """The first to fail is the cause, unless it only lost its reader."""
        self._context.stop_if_cancelled()
        if not (failed := [place for place, status in enumerate(statuses) if status]):
            return
        not_copied = commands[-1] == _COPIER and statuses[-1] > 0  # its log has no room either
        if not_copied or any(os.strerror(errno.ENOSPC) in self.log(place) for place in failed):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        place = min(failed, key=lambda place: statuses[place] == -signal.SIGPIPE)
        name = " ".join(word for word in commands[place].split()[:2] if word.isalnum())
        if statuses[place] == -signal.SIGKILL:
            raise ToolError(f"{name} was killed, most likely for want of memory")
        said = " ".join(self.log(place).strip().splitlines()[-3:])[-500:]
        raise ToolError(f"{name} failed with status {statuses[place]}", said)


def _kill(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        os.kill(process.pid, signal.SIGKILL)
