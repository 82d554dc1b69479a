"""The master's files, each named by its SHA-256. Several processes may share the folder.

Whoever adds or finds a file makes its time of change the present, under a shared lock on the
folder. Clean-up looks at that time and deletes under the exclusive lock, so it never takes a file
that someone is about to record in the journal.
"""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from helixbox.daemon.errors import TooLargeError
from helixbox.tasks.contract import DIGEST, FileRef
from helixbox.tasks.durable import locked, sync
from helixbox.tasks.errors import DiskFullError, InputError, is_disk_full
from helixbox.tasks.store import CHUNK_BYTES, describe_stream

# The state folder keeps others out. An installed master shows its drivers the store alone.
FILE_MODE = 0o640
# No real SHA-256 starts so. Such a file is a user's object in a bucket, of unknown content.
BORROWED_PREFIX = "0" * 24

_REMEDY = "Delete old jobs or free some space there"


class MasterStore:
    """`reserve_bytes` of the disk stay free, so that the journal can always be written."""

    def __init__(self, folder: Path, reserve_bytes: int = 0) -> None:
        self._folder = folder
        self._reserve_bytes = reserve_bytes
        self._incoming = folder / "incoming"
        self._incoming.mkdir(parents=True, exist_ok=True)
        self.partial = folder / "partial"
        self.partial.mkdir(exist_ok=True)

    def create(self, write: Callable[[IO[bytes]], object]) -> FileRef:
        with self._new_file() as (stream, temporary):
            write(stream)
            stream.seek(0)
            self.require_room(0)
            return self.keep(stream, temporary, describe_stream(stream))

    def receive(
        self, chunks: Iterable[bytes], *, limit: int | None = None, digest: str | None = None
    ) -> FileRef:
        """Stops reading as soon as `limit` or the disk's reserve would be passed."""
        hasher, size = hashlib.sha256(), 0
        with self._new_file() as (stream, temporary):
            for chunk in chunks:
                size += len(chunk)
                if limit is not None and size > limit:
                    raise TooLargeError(f"the file is over the limit of {size_in_words(limit)}")
                self.require_room(len(chunk))
                hasher.update(chunk)
                stream.write(chunk)
            if digest not in (None, hasher.hexdigest()):
                raise InputError("the file does not match its digest", remedy="Send it again.")
            return self.keep(stream, temporary, FileRef(hasher.hexdigest(), size))

    def path(self, file: FileRef) -> Path:
        return self._folder / file.digest

    def find(self, digest: str) -> FileRef | None:
        """Clean-up spares a file that was just found, as it does a new one."""
        if not DIGEST.fullmatch(digest):
            return None
        path = self._folder / digest
        with locked(self._folder, shared=True):
            with suppress(OSError):  # A full or read-only disk can still serve the file.
                os.utime(path)
            try:
                return FileRef(digest, path.stat().st_size)
            except FileNotFoundError:
                return None

    def verify(self, digest: str) -> bool:
        """Reads the whole file, and drops it if it is corrupt."""
        if not DIGEST.fullmatch(digest):
            return False
        path = self._folder / digest
        with suppress(FileNotFoundError), path.open("rb") as stream:
            if is_named_by(FileRef(digest, 0), describe_stream(stream).digest):
                return True
            with locked(self._folder):
                # A good copy may have arrived meanwhile.
                if os.path.samestat(os.fstat(stream.fileno()), path.stat()):
                    path.unlink()
        return False

    def problem(self) -> str | None:
        try:
            self.require_room(CHUNK_BYTES)
        except DiskFullError as error:
            return str(error)
        return None

    def require_room(self, size: int) -> None:
        disk = os.statvfs(self._folder)
        free = disk.f_bavail * disk.f_frsize
        if free - size < self._reserve_bytes:
            raise DiskFullError(
                f"the master's disk is full: {size_in_words(free)} is free, and "
                f"{size_in_words(self._reserve_bytes)} is kept in reserve. {_REMEDY}"
            )

    def digests(self) -> Iterator[str]:
        with os.scandir(self._folder) as entries:
            yield from (entry.name for entry in entries if DIGEST.fullmatch(entry.name))

    def discard(self, digest: str, *, untouched_since: float) -> None:
        path = self._folder / digest
        with locked(self._folder), suppress(FileNotFoundError):
            if path.stat().st_mtime < untouched_since:
                path.unlink()

    def discard_abandoned(self) -> None:
        """Deletes the temporary files of writers that have died."""
        with locked(self._folder):
            for path in self._incoming.iterdir():
                with suppress(FileNotFoundError), locked(path, wait=False) as abandoned:
                    if abandoned:
                        path.unlink()

    def discard_partial(self, *, untouched_since: float) -> None:
        for path in self.partial.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < untouched_since:
                    path.unlink()

    def held_for_backup(self) -> AbstractContextManager[bool]:
        return locked(self._incoming, shared=True)

    def held_for_clean_up(self) -> AbstractContextManager[bool]:
        """Gives False while a backup runs."""
        return locked(self._incoming, wait=False)

    @contextmanager
    def _new_file(self) -> Iterator[tuple[IO[bytes], Path]]:
        with disk_errors(), ExitStack() as stack:
            with locked(self._folder, shared=True):
                descriptor, name = tempfile.mkstemp(dir=self._incoming, suffix=".part")
                stack.callback(Path(name).unlink, missing_ok=True)
                stream = stack.enter_context(os.fdopen(descriptor, "w+b"))
                fcntl.flock(descriptor, fcntl.LOCK_EX)  # The sign of a living writer.
            yield stream, Path(name)

    def keep(self, stream: IO[bytes], temporary: Path, file: FileRef) -> FileRef:
        """Replaces a copy that is there already, which mends a corrupt one."""
        stream.flush()
        os.fchmod(stream.fileno(), FILE_MODE)
        os.fsync(stream.fileno())
        with locked(self._folder, shared=True):
            os.utime(temporary)
            temporary.replace(self.path(file))
        sync(self._folder)
        return file


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise DiskFullError(f"the master's disk is full. {_REMEDY}") from error
        raise


def is_named_by(file: FileRef, digest_of_content: str) -> bool:
    return file.digest == digest_of_content or file.digest.startswith(BORROWED_PREFIX)


def size_in_words(size: int) -> str:
    for unit, name in ((10**12, "TB"), (10**9, "GB"), (10**6, "MB"), (10**3, "kB")):
        if size >= unit:
            return f"{size / unit:.4g} {name}"
    return f"{size} bytes"
