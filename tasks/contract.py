"""What an analysis may ask of the runner that executes its tasks, here or on a cluster.

A task is an importable function `task(context, *arguments)`. Its arguments and result are plain
data: numbers, text, tuples, lists and dataclasses of those. Bulk data goes by `FileRef`. A task
may run twice, and must give the same result each time.
"""

import re
import tempfile
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, Protocol, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    CancelFlag = NDArray[np.uint8]
else:  # A command that only talks to a master starts sooner without numpy.
    CancelFlag = object

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

DIGEST = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class FileRef:
    """A stored file, named by the SHA-256 of its content."""

    digest: str
    size: int


class Store(Protocol):
    def create(self, write: Callable[[IO[bytes]], object]) -> FileRef:
        """Keep what `write` writes. Nothing is kept if it raises."""

    def path(self, file: FileRef) -> Path:
        """Where the file can be read on this machine. It must not be changed."""


@dataclass(frozen=True)
class Needs:
    """What one task holds while it runs, and what its board must be. Memory is in bytes.

    `architectures` are names of `platform.machine()`. None of them means any. Tasks of one `chain`,
    such as a sample's, are kept in one cloud or in the lab if their job asks for that.
    """

    cores: int = 1
    memory: int = 0
    gpu: Literal["never", "optional", "required"] = "never"
    sandbox: bool = False
    architectures: tuple[str, ...] = ()
    chain: str = ""


ONE_CORE = Needs()


def _keep_nothing(_: FileRef) -> None:
    """No attempt follows one that is lost in the user's own process."""


@dataclass(frozen=True)
class Host:
    """The machine of a task. What is put in `folder` may be there for later tasks, of any job.

    On a cluster, a long task can hand `save_checkpoint` a file that it has stored. If the attempt
    is lost, the next one gets the last such file as `checkpoint`.
    """

    name: str
    folder: Path
    memory: int
    on_cluster: bool = False
    checkpoint: FileRef | None = None
    save_checkpoint: Callable[[FileRef], None] = _keep_nothing


@dataclass(frozen=True)
class TaskContext:
    """`cancel[0]` becomes 1 when the job stops; kernels poll it and raise InterruptedError.

    `advance` reports work done, in the units of the job's current stage.
    """

    store: Store
    cancel: CancelFlag
    advance: Callable[[float], None]
    on_gpu: bool = False
    scratch_root: Path | None = None
    host: Host | None = None

    def stop_if_cancelled(self) -> None:
        """For a task that loops in Python."""
        if self.cancel[0]:
            raise InterruptedError

    def until_cancelled(self, things: Iterable[T]) -> Iterator[T]:
        for thing in things:
            self.stop_if_cancelled()
            yield thing

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the store's disk, which is removed even if the task is killed."""
        with tempfile.TemporaryDirectory(dir=self.scratch_root) as folder:
            yield Path(folder)


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float
    total: float


class Task(Protocol[T_co]):
    __name__: str

    def __call__(self, context: TaskContext, /, *arguments: Any, **keywords: Any) -> T_co: ...


class Handle(Protocol[T_co]):
    def result(self) -> T_co:
        """Wait for the task, and return its result or raise its error."""


class Runner(Protocol):
    """Runs the tasks of one job."""

    @property
    def store(self) -> Store: ...

    @property
    def window(self) -> int:
        """How many unfinished tasks are enough to keep every worker busy."""

    def submit(self, task: Task[T], *arguments: object, needs: Needs = ONE_CORE) -> Handle[T]:
        """An argument that is a handle makes the task wait for it, and arrives as its result."""

    def begin_stage(self, label: str, work: float) -> None:
        """Name what the job does next, and how much work its tasks will report."""

    def drop(self, maker: Handle[Any], files: Iterable[FileRef]) -> None:
        """Lets go of files that this task made, once every task that reads them has finished."""

    def keep(self, key: str, value: object, files: Collection[FileRef]) -> None:
        """Offers a value, and the files that it names, to the same user's later jobs.

        The key must spell out all that the value depends on, but for the release.
        """

    def recall(self, key: str) -> Any:
        """What an earlier job kept under this key, or None."""

    def map(
        self, task: Task[T], arguments: Iterable[tuple[object, ...]], *, needs: Needs = ONE_CORE
    ) -> Iterator[T]:
        """Results in order, submitting only a window ahead of the consumer."""
        pending: deque[Handle[T]] = deque()
        for each in arguments:
            if len(pending) >= self.window:
                yield pending.popleft().result()
            pending.append(self.submit(task, *each, needs=needs))
        while pending:
            yield pending.popleft().result()
