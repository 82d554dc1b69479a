"""A slot's process: runs one task after another, and holds no key and no connection but its pipe.

The worker sends `Run`, and then `Cancel` or the paths that were asked for. This sends a `FileRef`
to ask for one, a number for work done, a `Checkpoint`, and at the end an outcome.
Its arguments are its connection and its folder for temporary files.
"""

import os
import pickle
import queue
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from helixbox.daemon.children import ending_if_orphaned, listen_until_orphaned, parent_connection
from helixbox.daemon.protocol.attempts import (
    DISK_FULL,
    Cancel,
    Checkpoint,
    Done,
    Failed,
    Outcome,
    Refused,
    Run,
    Unsuited,
)
from helixbox.daemon.worker.priority import LOWEST_PRIORITY, lower_session
from helixbox.tasks.contract import FileRef, TaskContext
from helixbox.tasks.errors import (
    DiskFullError,
    HelixboxError,
    InputError,
    UnsuitableBoardError,
    is_disk_full,
)
from helixbox.tasks.store import FolderStore

_REPORT_SECONDS = 0.5


class _Store(FolderStore):
    """Writes to the attempt's own folder, and reads the rest from the worker's cache."""

    def __init__(self, folder: Path, fetch: Callable[[FileRef], Path]) -> None:
        super().__init__(folder)
        self._fetch = fetch

    def create(self, write: Callable[[IO[bytes]], object]) -> FileRef:
        return self._create(write)

    def path(self, file: FileRef) -> Path:
        return own if (own := super().path(file)).exists() else self._fetch(file)


class Slot:
    def __init__(self) -> None:
        self._parent = parent_connection()
        self._sending = threading.Lock()
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._cancel = np.zeros(1, np.uint8)
        self._work = self._reported_at = 0.0

    def serve(self) -> None:
        listening = self._parent, self._handle
        threading.Thread(target=listen_until_orphaned, args=listening, daemon=True).start()
        while True:
            if isinstance(message := self._inbox.get(), Run):
                outcome = self._run(message)
                with self._sending:
                    self._send(outcome)

    def _send(self, message: object) -> None:
        with ending_if_orphaned():
            self._parent.send(message)

    def _handle(self, message: object) -> None:
        if isinstance(message, Run | Cancel):
            self._cancel[0] = isinstance(message, Cancel)
        self._inbox.put(message)

    def _ask(self, request: FileRef | Checkpoint) -> Any:
        with self._sending:
            if not self._cancel[0]:
                self._send(request)
                if isinstance(reply := self._inbox.get(), Path | Checkpoint):
                    return reply
        raise InterruptedError

    def _advance(self, work: float) -> None:
        with self._sending:
            self._work += float(work)
            if time.monotonic() > self._reported_at + _REPORT_SECONDS:
                self._reported_at = time.monotonic()
                self._send(self._work)

    def _run(self, run: Run) -> Outcome:
        self._work = 0
        store = _Store(run.folder, self._ask)
        host = replace(run.host, save_checkpoint=lambda file: self._ask(Checkpoint(file)))
        try:
            task, arguments = pickle.loads(run.call)
            self._reported_at = start = time.monotonic()
            context = TaskContext(store, self._cancel, self._advance, run.on_gpu, run.folder, host)
            value = task(context, *arguments)
            return Done(pickle.dumps(value), self._work, time.monotonic() - start)
        except InputError as error:
            return Refused(pickle.dumps(error))
        except UnsuitableBoardError as error:
            return Unsuited(str(error))
        except DiskFullError:
            return DISK_FULL
        except HelixboxError as error:
            return Failed(f"failed: {error}")
        except MemoryError:
            return Failed("asked for more memory than the board has")
        except Exception as error:
            if is_disk_full(error):
                return DISK_FULL
            return Failed(f"failed with {type(error).__name__}: {error}", traceback.format_exc())


if __name__ == "__main__":
    # When memory runs out, the kernel should take a task rather than the worker.
    Path("/proc/self/oom_score_adj").write_text("1000")
    os.nice(5)  # so that heartbeats and the master's pages come first
    if os.nice(0) == LOWEST_PRIORITY:
        lower_session()
    tempfile.tempdir = os.environ["TMPDIR"] = sys.argv[2]
    Slot().serve()
