"""The in-process runner: one job's tasks on a pool of threads, with a temporary store."""

import os
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from helixbox.tasks.contract import (
    ONE_CORE,
    CancelFlag,
    FileRef,
    Handle,
    Host,
    Needs,
    Progress,
    Runner,
    T,
    Task,
    TaskContext,
)
from helixbox.tasks.errors import CancelledError
from helixbox.tasks.pool import GPU_THREADS, ThreadPool, Work, physical_memory
from helixbox.tasks.shelf import Shelf
from helixbox.tasks.store import FolderStore

# Kernels stop within milliseconds. A task that is busy in Python is abandoned after this long.
STOP_SECONDS = 0.4


class LocalRunner(Runner):
    """A context manager. Leaving it cancels unfinished tasks and deletes the store.

    Without a `shelf`, nothing is kept for later runs.
    """

    def __init__(
        self,
        pool: ThreadPool,
        on_progress: Callable[[Progress], None] | None = None,
        shelf: Shelf | None = None,
    ) -> None:
        self._pool, self._shelf = pool, shelf
        self._on_progress = on_progress
        self._progress = Progress("", 0, 0)
        self._folder = tempfile.TemporaryDirectory(prefix="helixbox-", ignore_cleanup_errors=True)
        self._store = FolderStore(Path(self._folder.name))
        self._host = Host(os.uname().nodename, Path(self._folder.name, "host"), physical_memory())
        self._cancel = np.zeros(1, np.uint8)
        self._lock = threading.Lock()
        self._running: set[Future[Any]] = set()
        self._unfinished: set[Future[Any]] = set()

    def __enter__(self: T) -> T:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop()
        self._folder.cleanup()

    def stop(self) -> TaskContext:
        """Cancels unfinished tasks. Returns a context for last work on what is in the store."""
        with self._lock:
            self._cancel[0] = 1
            running = list(self._running)
        wait(running, STOP_SECONDS)
        for handle in self._unfinished.copy():
            self._fail(handle, InterruptedError())
        return self._context(np.zeros(1, np.uint8), on_gpu=False)

    @property
    def store(self) -> FolderStore:
        return self._store

    @property
    def window(self) -> int:
        # Wide, because a GPU finishes dozens of tasks while a core holds up the oldest one.
        return 32 * (self._pool.cores + GPU_THREADS)

    def submit(self, task: Task[T], *arguments: object, needs: Needs = ONE_CORE) -> Future[T]:
        handle: Future[T] = Future()
        self._unfinished.add(handle)
        handle.add_done_callback(self._unfinished.discard)
        if self._cancel[0]:
            self._fail(handle, InterruptedError())
        work = Work(needs, lambda on_gpu: self._run(handle, task, arguments, on_gpu))
        producers = {argument for argument in arguments if isinstance(argument, Future)}

        def start_after_last(producer: Future[Any]) -> None:
            with self._lock:
                producers.remove(producer)
                if not producers:
                    self._pool.add(work)

        if not producers:
            self._pool.add(work)
        for producer in list(producers):
            producer.add_done_callback(start_after_last)
        return handle

    def begin_stage(self, label: str, work: float) -> None:
        with self._lock:
            self._report(Progress(label, 0, work))

    def drop(self, maker: Handle[Any], files: Iterable[FileRef]) -> None:
        for file in files:
            self._store.release(file)

    def keep(self, key: str, value: object, files: Collection[FileRef]) -> None:
        if self._shelf:
            self._shelf.keep(key, value, files, self._store)

    def recall(self, key: str) -> Any:
        return self._shelf.recall(key, self._store) if self._shelf else None

    def _context(self, cancel: CancelFlag, on_gpu: bool) -> TaskContext:
        folder = Path(self._folder.name)
        return TaskContext(self._store, cancel, self._advance, on_gpu, folder, self._host)

    def _advance(self, work: float) -> None:
        with self._lock:
            now = self._progress
            self._report(Progress(now.stage, now.done + work, now.total))

    def _report(self, progress: Progress) -> None:
        self._progress = progress
        if self._on_progress:
            self._on_progress(progress)

    def _run(
        self, handle: Future[T], task: Task[T], arguments: tuple[object, ...], on_gpu: bool
    ) -> None:
        try:
            with self._lock:
                if self._cancel[0]:
                    raise InterruptedError
                self._running.add(handle)
            values = [each.result() if isinstance(each, Future) else each for each in arguments]
            handle.set_result(task(self._context(self._cancel, on_gpu), *values))
        except BaseException as error:
            self._fail(handle, error)
        finally:
            with self._lock:
                self._running.discard(handle)

    def _fail(self, handle: Future[Any], error: BaseException) -> None:
        stopped = self._cancel[0]
        with suppress(InvalidStateError):  # an abandoned task's handle has failed already
            handle.set_exception(CancelledError("the job was stopped") if stopped else error)
