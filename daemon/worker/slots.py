"""Runs attempts in long-lived child processes, within the board's cores and memory."""

import dataclasses
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import monotonic

import psutil

from helixbox.daemon.children import Child, describe_exit
from helixbox.daemon.protocol import attempts
from helixbox.daemon.protocol.attempts import Done, Failed, Order, Outcome, Refused
from helixbox.daemon.protocol.models import Hardware
from helixbox.daemon.worker.cache import Cache
from helixbox.daemon.worker.transfers import STOPPED, AttemptEndedError, Mover
from helixbox.tasks.contract import FileRef, Host
from helixbox.tasks.errors import is_disk_full

IDLE_SECONDS = 50
CANCEL_SECONDS = 1.0
_POLL_SECONDS = 0.1
# With less than this free, a failure is the board's: tools and libraries often blame their input.
_FULL_BYTES = 5_000_000


class _Process:
    """It keeps its imports, databases and CUDA context warm between tasks.

    Its temporary files go with it, however it ends.
    """

    def __init__(self, on_gpu: bool, cache: Cache) -> None:
        self.on_gpu, self.idle_since = on_gpu, 0.0
        with ExitStack() as stack:
            temporary = stack.enter_context(cache.scratch_folder("process"))
            self.child = Child("helixbox.daemon.worker.child", str(temporary))
            self._temporary = stack.pop_all()

    def memory(self) -> int:
        """Without mapped files, which the kernel can drop."""
        with suppress(psutil.Error):
            usage = psutil.Process(self.child.process.pid).memory_info()
            return int(usage.rss - usage.shared)
        return 0

    def close(self) -> int:
        self.child.connection.close()
        with self._temporary:
            return self.child.kill()


@dataclass(eq=False)
class Assignment:
    stop: threading.Event = field(default_factory=threading.Event)
    work: float = 0
    memory: int = 0
    checkpoint: FileRef | None = None


class Slots:
    """Each attempt is run by a thread of its own, which waits here for its turn."""

    def __init__(self, hardware: Hardware, cache: Cache, transfers: Mover) -> None:
        self.assignments: dict[str, Assignment] = {}
        self._hardware, self._cache, self._transfers = hardware, cache, transfers
        self._changed = threading.Condition()
        self._waiting: list[tuple[Assignment, Order]] = []
        self._running: dict[Assignment, Order] = {}
        self._idle: list[_Process] = []
        self._closed = False

    def expect(self, attempt: str) -> None:
        """Called before the attempt's thread starts, so that no cancel comes too early."""
        self.assignments[attempt] = Assignment()

    def cancel(self, attempt: str) -> None:
        if assignment := self.assignments.get(attempt):
            with self._changed:
                assignment.stop.set()
                self._changed.notify_all()

    def close(self) -> None:
        self._closed = True
        for attempt in list(self.assignments):
            self.cancel(attempt)
        self.retire_idle(0)

    def retire_idle(self, seconds: float = IDLE_SECONDS) -> None:
        with self._changed:
            old = [each for each in self._idle if monotonic() - each.idle_since >= seconds]
            self._idle = [each for each in self._idle if each not in old]
        for process in old:
            process.close()

    def work(self) -> dict[str, float]:
        return {attempt: each.work for attempt, each in self.assignments.copy().items()}

    def checkpoints(self) -> dict[str, FileRef]:
        running = self.assignments.copy().items()
        return {attempt: each.checkpoint for attempt, each in running if each.checkpoint}

    def run(self, attempt: str, order: Order, mover: Mover | None = None) -> Outcome:
        assignment, mover = self.assignments[attempt], mover or self._transfers
        try:
            with self._cache.scratch_folder("task") as folder:
                with self._turn(assignment, order) as process:
                    outcome = self._supervise(process, assignment, order, folder, mover)
                if isinstance(outcome, Failed | Refused) and self._cache.free_bytes() < _FULL_BYTES:
                    outcome = attempts.DISK_FULL
                if isinstance(outcome, Done):
                    files = tuple(self._hand_over(folder, assignment.stop, mover))
                    outcome = dataclasses.replace(outcome, files=files)
        except AttemptEndedError as ended:
            outcome = ended.outcome
        except OSError as error:
            full = is_disk_full(error)
            outcome = attempts.DISK_FULL if full else attempts.Setback(f"the board failed: {error}")
        finally:
            del self.assignments[attempt]
        if outcome == attempts.DISK_FULL:
            self._cache.clear()
        return outcome

    @contextmanager
    def _turn(self, assignment: Assignment, order: Order) -> Iterator[_Process]:
        with self._changed:
            self._waiting.append((assignment, order))
            self._changed.wait_for(
                lambda: assignment.stop.is_set() or self._is_next(assignment, order)
            )
            self._waiting.remove((assignment, order))
            self._changed.notify_all()
            if assignment.stop.is_set():
                raise AttemptEndedError(STOPPED)
            process = self._take_process(order.on_gpu)
            self._running[assignment] = order
        try:
            yield process
        except BaseException:
            process.close()
            raise
        finally:
            if self._closed:
                process.close()
            with self._changed:
                del self._running[assignment]
                if not process.child.connection.closed:
                    process.idle_since = monotonic()
                    self._idle.append(process)
                self._changed.notify_all()

    def _is_next(self, assignment: Assignment, order: Order) -> bool:
        first = next(each for each, theirs in self._waiting if theirs.on_gpu == order.on_gpu)
        held = sum(
            each.needs.cores for each in self._running.values() if each.on_gpu == order.on_gpu
        )
        slots = 1 if order.on_gpu else self._hardware.cores
        return first is assignment and held + order.needs.cores <= slots

    def _take_process(self, on_gpu: bool) -> _Process:
        for process in reversed(self._idle.copy()):
            if process.on_gpu == on_gpu:
                self._idle.remove(process)
                if process.child.process.poll() is None:
                    return process
                process.close()
        return _Process(on_gpu, self._cache)

    def _supervise(
        self, process: _Process, assignment: Assignment, order: Order, folder: Path, mover: Mover
    ) -> Outcome:
        connection = process.child.connection
        download = partial(mover.download, stop=assignment.stop)
        with ExitStack() as files_in_use, suppress(EOFError, ConnectionError):
            host = Host(
                order.board, self._cache.shared, self._hardware.memory, True, order.checkpoint
            )
            connection.send(attempts.Run(order.call, order.on_gpu, folder, host))
            fetching = 0.0
            while not assignment.stop.is_set():
                if not connection.poll(_POLL_SECONDS):
                    self._check_memory(process, assignment)
                    continue
                message = connection.recv()
                if isinstance(message, FileRef):
                    asked = monotonic()
                    connection.send(
                        files_in_use.enter_context(self._cache.using(message, download))
                    )
                    fetching += monotonic() - asked
                elif isinstance(message, float):
                    assignment.work = message
                elif isinstance(message, attempts.Checkpoint):
                    self._save_checkpoint(assignment, message.file, folder, mover)
                    connection.send(message)
                elif isinstance(message, Done):
                    return dataclasses.replace(message, seconds=max(message.seconds - fetching, 0))
                else:
                    return self._after_failure(process, message)
            return self._stop(process)
        if (status := process.close()) == -signal.SIGKILL:
            return Failed("was killed, most likely for want of memory", "", assignment.memory)
        return Failed(describe_exit(status))

    def _save_checkpoint(
        self, assignment: Assignment, file: FileRef, folder: Path, mover: Mover
    ) -> None:
        """The next heartbeat names it. One that does not arrive is no reason to stop the task."""
        with suppress(AttemptEndedError):
            mover.upload(file, folder / file.digest, assignment.stop)
            assignment.checkpoint = file
        (folder / file.digest).unlink()

    def _after_failure(self, process: _Process, outcome: Outcome) -> Outcome:
        if isinstance(outcome, Failed):  # it may have left a broken CUDA context
            process.close()
        return outcome

    def _stop(self, process: _Process) -> Outcome:
        """Kernels poll the flag and keep their process warm. Other tasks are killed."""
        connection, deadline = process.child.connection, monotonic() + CANCEL_SECONDS
        connection.send(attempts.Cancel())
        while connection.poll(max(deadline - monotonic(), 0)):
            if isinstance(connection.recv(), Outcome):
                return STOPPED
        raise AttemptEndedError(STOPPED)

    def _check_memory(self, process: _Process, assignment: Assignment) -> None:
        """A task may pass what it declared until the board is full. Then the worst one goes."""
        assignment.memory = process.memory()
        with self._changed:
            excess = {
                each: each.memory - order.needs.memory for each, order in self._running.items()
            }
        is_full = sum(each.memory for each in excess) > self._hardware.memory
        if is_full and excess[assignment] == max(excess.values()):
            used, offered = assignment.memory / 1e9, self._hardware.memory / 1e9
            cause = f"ran out of memory, at {used:.2f} GB on a board that offers {offered:.2f} GB"
            raise AttemptEndedError(Failed(cause, memory_reached=assignment.memory))

    def _hand_over(self, folder: Path, stop: threading.Event, mover: Mover) -> Iterator[FileRef]:
        for path in sorted(folder.iterdir()):
            file = FileRef(path.name, path.stat().st_size)
            mover.upload(file, path, stop)
            self._cache.keep(file, path)
            yield file
