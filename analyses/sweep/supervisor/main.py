"""Runs each task in a folder of its own, and reports on it."""

import errno
import glob
import json
import os
import re
import resource
import select
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from . import files
from .processes import Ending, Family, is_full
from .spec import CHECKPOINT, DISK_FULL, NO_ROOM, VARIABLE, Descriptors, Report, Spec, Task

MAX_PROCESSES = 4096  # of all sandboxes together, against a script that forks for ever

_REPORT_SECONDS = 0.3
_COMPLAINT_BYTES = 1000
_LITTLE_BYTES = 25 * 10**6


def main() -> None:
    spec = Spec(*json.loads(sys.stdin.buffer.readline()))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if spec.temporary:
        os.umask(0o022)
        with suppress(ValueError):  # it is lower already
            resource.setrlimit(resource.RLIMIT_NPROC, (MAX_PROCESSES, MAX_PROCESSES))
        # If the board runs out of memory, the kernel is to kill a task and not the daemons.
        with suppress(OSError), open("/proc/self/oom_score_adj", "w") as readiness:
            readiness.write("1000")
    try:
        _require_room(spec.folder)
        Supervisor(spec).run()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        sys.exit(NO_ROOM)


def _require_room(folder: str) -> None:
    if is_full(folder):
        sys.exit(NO_ROOM)


class Supervisor:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._family = spec, Family()
        self._descriptors = Descriptors(*spec.descriptors)
        for descriptor in self._descriptors:
            os.set_inheritable(descriptor, False)
        self._reports, self._archive, self._collected, _, self._checkpoint = (
            os.fdopen(descriptor, "r+b", closefd=False) for descriptor in self._descriptors
        )
        self._environment = {os.fsencode(k): os.fsencode(v) for k, v in spec.environment.items()}
        self._figures = [(file, re.compile(os.fsencode(it), re.M)) for file, it in spec.figures]
        self._nothing = os.open(os.devnull, os.O_RDWR)
        # Outside the task's folder, where `rm *` cannot take them.
        self._streams = {name: self._new_file(name) for name in ("stdout", "stderr")}
        self._unreported, self._reported_at = 0, time.monotonic()
        self._checkpoint_at = time.monotonic()
        self._checkpointed: list[tuple[str, int, int]] = []
        self._awaits_reply = False

    def run(self) -> None:
        for task in self._spec.tasks:
            self._report(self._run_task(Task(*task)))
            self._unreported += 1
            if time.monotonic() > self._reported_at + _REPORT_SECONDS:
                self._tell_progress()
        self._collected.flush()
        source, target = self._descriptors.collected, self._descriptors.reduced
        for command in self._spec.commands if os.fstat(source).st_size else []:
            self._report(self._reduce(command, source, target))
            source, target = target, self._nothing
        self._reports.flush()
        self._archive.flush()
        self._tell_progress()

    def _new_file(self, name: str) -> int:
        return os.open(f"{self._spec.folder}/{name}", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o644)

    def _report(self, report: Report) -> None:
        self._reports.write(f"{json.dumps(report)}\n".encode())

    def _tell_progress(self) -> None:
        self._listen()
        os.write(1, b"%d\n" % self._unreported)
        self._unreported, self._reported_at = 0, time.monotonic()

    def _listen(self) -> None:
        if select.select([0], [], [], 0)[0]:
            if not os.read(0, 1):
                sys.exit("stopped")
            self._awaits_reply = False

    @contextmanager
    def _inside(self, name: str, links: list[str]) -> Iterator[None]:
        os.mkdir(folder := f"{self._spec.folder}/{name}")
        os.chdir(folder)
        for link in links:
            os.symlink(f"{self._spec.inputs}/{link}", link)
        yield
        os.chdir(self._spec.folder)
        with suppress(OSError):
            files.empty(folder)
            os.rmdir(folder)
        if self._spec.temporary:
            files.empty(self._spec.temporary)
        for descriptor in self._streams.values():
            if os.fstat(descriptor).st_size:
                os.ftruncate(descriptor, 0)
        # If the disk is full even without the task's files, its result cannot be trusted.
        _require_room(self._spec.folder)

    def _run_task(self, task: Task) -> Report:
        spec = self._spec
        values = {f"{VARIABLE}{at}".encode(): os.fsencode(it) for at, it in enumerate(task.values)}
        with self._inside(str(task.number), [*spec.links, *task.own_links]):
            for name, pieces in spec.templates.items():
                text = "".join(it if isinstance(it, str) else task.values[it] for it in pieces)
                with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as filled:
                    filled.write(os.fsencode(text))
            if os.fstat(self._descriptors.checkpoint).st_size:
                files.restore(self._checkpoint)
            ending = self._family.run(
                [*spec.shell, spec.script],
                self._environment | values,
                (self._nothing, self._streams["stdout"], self._streams["stderr"]),
                (spec.time_limit, spec.memory_limit),
                self._during_task,
            )
            if not ending.limit and ending.status and is_full("."):  # between two looks
                ending = ending._replace(limit=DISK_FULL)
            if ending.limit == DISK_FULL:
                self._make_room()
            figures = [self._figure(file, expression) for file, expression in self._figures]
            if spec.collect and not ending.status:
                self._collect(spec.collect)
            packed = 0
            if spec.keep_failed if ending.status else spec.keep_done:
                packed = files.pack(self._results(), f"tasks/{task.number}/", self._archive)
            return Report(task.number, *ending, self._complaint(ending), figures, packed)

    def _reduce(self, command: str, source: int, target: int) -> Report:
        os.lseek(source, 0, os.SEEK_SET)
        with self._inside(f"reducer-{source}", self._spec.links):
            ending = self._family.run(
                [self._spec.shell[0], "-c", command],
                self._environment,
                (source, target, self._streams["stderr"]),
                (None, self._spec.memory_limit),
                self._listen,
            )
            return Report(0, *ending, self._complaint(ending), [], 0)

    def _results(self) -> Iterator[tuple[str, int]]:
        yield from self._streams.items()
        for name, descriptor in files.opened(files.own_files()):
            top, slash, rest = name.partition("/")
            yield f"{top}.own{slash}{rest}" if top in self._streams else name, descriptor

    def _named(self, pattern: str) -> Iterator[tuple[str, int]]:
        if pattern in self._streams:
            return iter([(pattern, self._streams[pattern])])
        return files.opened([pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern)))

    def _figure(self, pattern: str, expression: re.Pattern[bytes]) -> str:
        found = [files.last_match(expression, each) for _, each in self._named(pattern)]
        return next(filter(None, reversed(found)), "")

    def _collect(self, pattern: str) -> None:
        for name, descriptor in self._named(pattern):
            chunk = b""
            for chunk in files.chunks(descriptor, os.fstat(descriptor).st_size):
                self._collected.write(chunk)
            if name in self._streams and chunk and not chunk.endswith(b"\n"):
                self._collected.write(b"\n")

    def _complaint(self, ending: Ending) -> str:
        if not ending.status:
            return ""
        errors = self._streams["stderr"]
        start = max(os.fstat(errors).st_size - _COMPLAINT_BYTES, 0)
        text = os.pread(errors, _COMPLAINT_BYTES, start).decode(errors="replace")
        return text.replace(f"{self._spec.script}: ", "macro: ")

    def _make_room(self) -> None:
        """A task that holds little has not filled the disk, though another may have freed it."""
        folders = filter(None, (self._spec.folder, self._spec.temporary))
        if sum(map(files.used_bytes, folders)) + self._family.unlinked_bytes < _LITTLE_BYTES:
            sys.exit(NO_ROOM)
        with suppress(OSError):
            files.empty(".")
        if self._spec.temporary:
            files.empty(self._spec.temporary)
        for descriptor in self._streams.values():
            os.ftruncate(descriptor, min(os.fstat(descriptor).st_size, files.CHUNK_BYTES))

    def _during_task(self) -> None:
        self._listen()
        if self._unreported and time.monotonic() > self._reported_at + _REPORT_SECONDS:
            self._tell_progress()
        is_due = time.monotonic() > self._checkpoint_at + self._spec.checkpoint_seconds
        if self._spec.checkpoints and is_due and not self._awaits_reply:
            with self._family.frozen():
                self._save_checkpoint()

    def _save_checkpoint(self) -> None:
        """The files as they are at one moment. One that has just been emptied is being written."""
        named = {path for each in self._spec.checkpoints for path in glob.glob(each)}
        names = [
            name
            for name in files.own_files()
            if name in named or any(name.startswith(f"{folder}/") for folder in named)
        ]
        found = [(name, os.fstat(descriptor)) for name, descriptor in files.opened(names)]
        state = [(name, status.st_size, status.st_mtime_ns) for name, status in found]
        if any(not it.st_size and time.time() - it.st_mtime < 1 for _, it in found):
            return
        self._checkpoint_at = time.monotonic()
        if state and state != self._checkpointed:
            self._checkpoint.seek(0)
            self._checkpoint.truncate()
            files.pack(files.opened(names), "", self._checkpoint)
            self._checkpoint.flush()
            self._checkpointed, self._awaits_reply = state, True
            os.write(1, CHECKPOINT)
