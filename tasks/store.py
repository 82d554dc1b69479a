"""A store of content-addressed files in one folder, and arrays kept in such files.

numpy is imported on use, since a command that only talks to a master needs the store alone.
"""

import dataclasses
import hashlib
import math
import mmap
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from helixbox.tasks.contract import FileRef, Store
from helixbox.tasks.errors import HelixboxError

if TYPE_CHECKING:
    from numpy.typing import NDArray

CHUNK_BYTES = 1 << 20
_ALIGNMENT = 64  # of arrays in a file: the widest vector, and the size that .npy headers round to


class FolderStore:
    """Files are renamed into place but not synced: they last only as long as the process."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._borrowed: dict[FileRef, Path] = {}
        self._times_made: Counter[FileRef] = Counter()
        self._lock = threading.Lock()

    def create(self, write: Callable[[IO[bytes]], object]) -> FileRef:
        try:
            return self._create(write)
        except InterruptedError:
            raise
        except OSError as error:
            raise HelixboxError(
                f"cannot keep working files in {self._folder.parent}: {error.strerror}. "
                "Free some space there, or set TMPDIR to another folder"
            ) from error

    def path(self, file: FileRef) -> Path:
        return self._borrowed.get(file, self._folder) / file.digest

    def borrow(self, folder: Path, files: Iterable[FileRef]) -> None:
        """Reads these files where another store has put them, without a copy."""
        self._borrowed.update(dict.fromkeys(files, folder))

    def link(self, path: Path) -> FileRef:
        """Reads a user's file where it lies. It is named by its path and state, not its content."""
        target = path.resolve()
        now = target.stat()
        state = target, now.st_dev, now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns
        file = FileRef(hashlib.sha256(ascii(state).encode()).hexdigest(), now.st_size)
        with suppress(FileExistsError):
            (self._folder / file.digest).symlink_to(target)
        return file

    def release(self, file: FileRef) -> None:
        """Deletes a file, once it has been released as often as it was created."""
        with self._lock:
            self._times_made[file] -= 1
            if not self._times_made[file]:
                del self._times_made[file]
                (self._folder / file.digest).unlink()

    def _create(self, write: Callable[[IO[bytes]], object]) -> FileRef:
        descriptor, name = tempfile.mkstemp(dir=self._folder, suffix=".part")
        try:
            with open(descriptor, "w+b") as stream:  # noqa: PTH123
                write(stream)
                stream.seek(0)
                file = describe_stream(stream)
            with self._lock:
                Path(name).replace(self._folder / file.digest)
                self._times_made[file] += 1
        finally:
            Path(name).unlink(missing_ok=True)
        return file


@contextmanager
def scratch_store() -> Iterator[FolderStore]:
    with tempfile.TemporaryDirectory(prefix="helixbox-") as folder:
        yield FolderStore(Path(folder))


def describe_stream(stream: IO[bytes]) -> FileRef:
    """Reads it from where it stands, which must be its start, to its end."""
    digest = hashlib.sha256()
    for chunk in iter(partial(stream.read, CHUNK_BYTES), b""):
        digest.update(chunk)
    return FileRef(digest.hexdigest(), stream.tell())


def save_chunks(store: Store, chunks: Iterable[bytes]) -> FileRef:
    return store.create(lambda stream: stream.writelines(chunks))


def load_chunks(store: Store, file: FileRef) -> Iterable[bytes]:
    yield from read_chunks(store.path(file))


def read_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from iter(partial(stream.read, CHUNK_BYTES), b"")


def save_file(store: Store, path: Path) -> FileRef:
    with path.open("rb") as source:
        return store.create(lambda target: shutil.copyfileobj(source, target, CHUNK_BYTES))


def files_in(value: Any) -> list[FileRef]:
    """Those that plain data names, at any depth."""
    if isinstance(value, FileRef):
        return [value]
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        return [file for each in value for file in files_in(each)]
    return []


def save_arrays(store: Store, *arrays: "NDArray[Any]") -> FileRef:
    import numpy as np

    def write(stream: IO[bytes]) -> None:
        for array in arrays:
            np.save(stream, array, allow_pickle=False)

    return store.create(write)


def load_arrays(store: Store, file: FileRef) -> list["NDArray[Any]"]:
    import numpy as np

    arrays = []
    with store.path(file).open("rb") as stream:
        while stream.tell() < file.size:
            arrays.append(np.load(stream))
    return arrays


def save_mappable(store: Store, *arrays: "NDArray[Any]") -> FileRef:
    import numpy as np

    def write(stream: IO[bytes]) -> None:
        for array in arrays:
            array = np.asarray(array, order="C")
            np.lib.format.write_array_header_1_0(
                stream, np.lib.format.header_data_from_array_1_0(array)
            )
            stream.write(array.reshape(-1).view(np.uint8).data)
            stream.write(bytes(-stream.tell() % _ALIGNMENT))

    return store.create(write)


def map_arrays(store: Store, file: FileRef) -> list["NDArray[Any]"]:
    """Read-only views of what `save_mappable` wrote. Pages are read only as they are used."""
    import numpy as np

    arrays = []
    with store.path(file).open("rb") as stream:
        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        while stream.tell() < file.size:
            np.lib.format.read_magic(stream)
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            array = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
            arrays.append(array.reshape(shape))
            stream.seek(array.nbytes + -array.nbytes % _ALIGNMENT, 1)
    return arrays
