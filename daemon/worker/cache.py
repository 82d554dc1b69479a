"""A board's bounded cache of verified files, named by their digests."""

import hashlib
import shutil
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from helixbox.daemon.protocol.attempts import FileMissing
from helixbox.daemon.store import is_named_by
from helixbox.daemon.worker.mirror import Mirror
from helixbox.daemon.worker.transfers import AttemptEndedError
from helixbox.tasks.contract import FileRef
from helixbox.tasks.sandbox import remove_tree, temporary_tree
from helixbox.tasks.store import read_chunks

MAX_FILES = 50_000

# It gives the content, or a checked file on the cache's disk that the cache may take.
Download = Callable[[FileRef], Iterable[bytes] | Path]


class Cache:
    """Nothing is synced: a file is hashed at its first use by this process, and after any change.

    Files in use may take it over `limit`, which by default is half of the space on offer.
    """

    def __init__(
        self, folder: Path, limit: int | None = None, mirror: Mirror | None = None
    ) -> None:
        self._mirror = mirror
        self._files, self._scratch = folder / "files", folder / "scratch"
        self.shared = folder / "shared"  # the tasks' own, until the worker starts again
        remove_tree(self._scratch)
        remove_tree(self.shared)
        for each in (self._files, self._scratch):
            each.mkdir(parents=True, exist_ok=True)
        by_age = sorted((path.stat().st_mtime, path) for path in self._files.iterdir())
        self._sizes = OrderedDict((path.name, path.stat().st_size) for _, path in by_age)
        self._total = sum(self._sizes.values())
        self._given_limit = limit
        self._verified: dict[str, tuple[int, ...] | None] = {}
        self._users: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._file_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def scratch_folder(self, purpose: str) -> AbstractContextManager[Path]:
        return temporary_tree(self._scratch, f"{purpose}-")

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._files).free

    @contextmanager
    def using(self, file: FileRef, download: Download) -> Iterator[Path]:
        path = self._files / file.digest
        with self._lock:
            self._users[file.digest] += 1
            file_lock = self._file_locks.setdefault(file.digest, threading.Lock())
        try:
            with file_lock:
                if not self._is_sound(file, path):
                    self._fetch(file, download)
                self._note_use(file)
            yield path
        finally:
            with self._lock:
                self._users -= Counter([file.digest])

    def keep(self, file: FileRef, source: Path) -> None:
        """Takes in a file that was just hashed."""
        with self._lock:
            source.replace(self._files / file.digest)
            self._verified[file.digest] = _signature(self._files / file.digest)
        self._note_use(file)
        self._shrink(self._limit)

    def clear(self) -> None:
        self._shrink(0)

    @property
    def _limit(self) -> int:
        """Asked anew, or a board that started on a full disk would never keep a file."""
        return self._given_limit or (self.free_bytes() + self._total) // 2

    def _is_sound(self, file: FileRef, path: Path) -> bool:
        if not (signature := _signature(path)):
            return False
        if signature != self._verified.get(file.digest):
            if not is_named_by(file, _digest(read_chunks(path))):
                return False
            self._verified[file.digest] = signature
        return True

    def _fetch(self, file: FileRef, download: Download) -> None:
        self._shrink(self._limit - file.size)
        with self.scratch_folder("download") as folder:
            part = folder / file.digest
            for source in (self._mirror.read, download) if self._mirror else (download,):
                if isinstance(content := source(file), Path):
                    return self.keep(file, content)
                with part.open("wb") as stream:
                    digest = _digest(content, stream.write)
                if is_named_by(file, digest) if source is download else digest == file.digest:
                    return self.keep(file, part)
            raise AttemptEndedError(FileMissing(file))

    def _note_use(self, file: FileRef) -> None:
        with self._lock:
            self._total += file.size - self._sizes.pop(file.digest, 0)
            self._sizes[file.digest] = file.size

    def _shrink(self, limit: int) -> None:
        """Drops the least recently used files."""
        with self._lock:
            while self._total > limit or len(self._sizes) > MAX_FILES:
                if not (
                    unused := next((each for each in self._sizes if not self._users[each]), "")
                ):
                    return
                (self._files / unused).unlink(missing_ok=True)
                self._total -= self._sizes.pop(unused)
                self._verified.pop(unused, None)


def _signature(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def _digest(chunks: Iterable[bytes], also: Callable[[bytes], object] = len) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        also(chunk)
    return digest.hexdigest()
