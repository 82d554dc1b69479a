"""A master's state as one tar file, written and read front to back so that pipes work.

The first member gives the backup's format, and the last has every other's SHA-256.
"""

import hashlib
import io
import os
import re
import shutil
import sqlite3
import tarfile
import tempfile
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from helixbox.daemon.journal import Journal
from helixbox.daemon.state_folder import StateFolder
from helixbox.daemon.store import MasterStore
from helixbox.tasks.errors import DiskFullError, HelixboxError, InputError, is_disk_full
from helixbox.tasks.store import CHUNK_BYTES

FORMAT = 1

_HEAD, _SUMS = "helixbox-backup", "SHA256SUMS"
_MEMBER = re.compile(
    r"format|journal\.sqlite|helixbox\.toml|admin-token|board-port"
    r"|authority/\w[\w.-]{0,99}|store/[0-9a-f]{64}"
)
_SUM_LINE_BYTES = 200


@dataclass(frozen=True)
class Contents:
    """`lost` counts files that the journal names, but which the master's disk had not kept."""

    users: int
    jobs: int
    files: int
    lost: int


def back_up(state: StateFolder, target: IO[bytes]) -> Contents:
    """The state as it was at one moment, whether or not a master is using it."""
    if state.is_half_restored():
        with state.lock():
            pass
    if not state.journal.exists():
        remedy = "Give the master's state folder with --state."
        raise InputError("there is no journal here", source=str(state.path), remedy=remedy)
    state.check_format()
    with (
        MasterStore(state.store).held_for_backup(),
        tempfile.TemporaryDirectory(prefix="helixbox-") as scratch,
        tarfile.open(fileobj=target, mode="w|") as archive,
    ):
        snapshot = Path(scratch, state.journal.name)
        _copy_journal(state.journal, snapshot)
        paths = [state.format, state.settings, state.admin_token, state.board_port]
        paths += sorted(state.authority.glob("*"))
        paths += (state.store / digest for digest in _files_named_in(snapshot))
        members = {str(path.relative_to(state.path)): path for path in paths}

        head = b"%d\n" % FORMAT
        sums = {_HEAD: _add(archive, _HEAD, io.BytesIO(head))}
        for name, path in {snapshot.name: snapshot, **members}.items():
            if _MEMBER.fullmatch(name) and (source := _open_if_there(path)):
                with source:
                    sums[name] = _add(archive, name, source)
        _add(archive, _SUMS, io.BytesIO(_listing(sums)))
        return _contents(snapshot, sums)


def restore(state: StateFolder, source: IO[bytes], name: str, *, force: bool = False) -> Contents:
    """Changes nothing unless the whole backup is sound. `name` is what messages call it."""
    try:
        with state.replacement(force=force) as new:
            new.store.mkdir()
            new.authority.mkdir(mode=0o700)
            sums = _unpack(source, new.path, name)
            if new.journal.name not in sums:
                raise _damaged(name, "it has no journal")
            new.check_format()
            if not _is_sound(new.journal):
                raise _damaged(name, "its journal fails SQLite's checks")
            Journal(new.journal).close()  # Brings the format up to date, or refuses a later one.
            for member, digest in sums.items():
                if member.startswith("store/") and member != f"store/{digest}":
                    (new.path / member).unlink()
            return _contents(new.journal, sums)
    except OSError as error:
        if is_disk_full(error):
            raise DiskFullError(f"the disk of {state.path} has no room for {name}") from error
        raise HelixboxError(f"{name} could not be restored: {error.strerror or error}") from error


class _Hashing(io.RawIOBase):
    def __init__(self, source: IO[bytes]) -> None:
        self._source = source
        self.hasher = hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        chunk = self._source.read(size)
        self.hasher.update(chunk)
        return chunk


def _add(archive: tarfile.TarFile, name: str, source: IO[bytes]) -> str:
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = source.seek(0, os.SEEK_END), 0o600, int(time.time())
    source.seek(0)
    archive.addfile(member, reader := _Hashing(source))
    return reader.hasher.hexdigest()


def _unpack(source: IO[bytes], folder: Path, name: str) -> dict[str, str]:
    """Writes only plain files with names that a backup can have, and gives their hashes."""
    sums: dict[str, str] = {}
    try:
        with tarfile.open(fileobj=source, mode="r|*") as archive:
            for member in archive:
                stream = archive.extractfile(member) if member.isfile() else None
                if not sums:
                    if member.name != _HEAD or stream is None:
                        break
                    sums[_HEAD] = _check_head(stream.read(20), name)
                elif stream and member.name == _SUMS:
                    _compare(stream.read(_SUM_LINE_BYTES * (len(sums) + 1)), sums, name)
                    return sums
                elif stream and _MEMBER.fullmatch(member.name):
                    sums[member.name] = _write_private(folder / member.name, stream)
                else:
                    raise _damaged(name, f"it holds {member.name!r}, which no backup does")
    except (tarfile.TarError, EOFError):
        pass  # What was read so far says which of the two messages fits.
    if sums:
        raise _damaged(name, "it is cut short or garbled")
    remedy = "Give a file that 'helixbox backup' wrote."
    raise InputError("this is not a Helixbox backup", source=name, remedy=remedy)


def _check_head(head: bytes, name: str) -> str:
    if not head.strip().isdigit():
        raise _damaged(name, "its format number cannot be read")
    if int(head) > FORMAT:
        problem = f"the backup has format {int(head)}, and this Helixbox reads up to {FORMAT}"
        raise InputError(problem, source=name, remedy="Upgrade Helixbox first.")
    return hashlib.sha256(head).hexdigest()


def _write_private(path: Path, source: IO[bytes]) -> str:
    path.touch(mode=0o600)
    with path.open("wb") as target:
        shutil.copyfileobj(reader := _Hashing(source), target, CHUNK_BYTES)
    return reader.hasher.hexdigest()


def _listing(sums: dict[str, str]) -> bytes:
    """As `sha256sum --check` reads it."""
    return "".join(f"{digest}  {name}\n" for name, digest in sums.items()).encode()


def _compare(listed: bytes, sums: dict[str, str], name: str) -> None:
    if differing := set(listed.splitlines()) ^ set(_listing(sums).splitlines()):
        member = min(differing)[66:166].decode(errors="replace")
        raise _damaged(name, f"{member!r} is not as it was written")


def _damaged(name: str, how: str) -> InputError:
    remedy = "Nothing was changed. Use another copy."
    return InputError(f"the backup is damaged: {how}", source=name, remedy=remedy)


def _open_if_there(path: Path) -> IO[bytes] | None:
    try:
        return path.open("rb")
    except FileNotFoundError:
        return None


def _copy_journal(journal: Path, copy: Path) -> None:
    """One read transaction, which holds up no writer."""
    try:
        with (
            closing(sqlite3.connect(f"{journal.as_uri()}?mode=ro", uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
    except sqlite3.Error as error:
        raise HelixboxError(f"{journal} cannot be copied to {copy.parent}: {error}") from error
    if not _is_sound(copy):
        raise HelixboxError(f"{journal} fails SQLite's checks, so a backup would be of no use")


def _is_sound(journal: Path) -> bool:
    try:
        # An empty file passes the check, as a database of format 0.
        (version,) = _column(journal, "PRAGMA user_version")
        return version > 0 and _column(journal, "PRAGMA integrity_check") == ["ok"]
    except sqlite3.DatabaseError:
        return False


def _files_named_in(journal: Path) -> Iterable[str]:
    # A journal in an earlier format has no databases or modules.
    sql = """SELECT name FROM sqlite_master
        WHERE name IN ('job_files', 'uploads', 'pack_files', 'modules')"""
    selects = (f"SELECT digest FROM {table}" for table in _column(journal, sql))
    return _column(journal, " UNION ".join(selects))


def _contents(journal: Path, sums: dict[str, str]) -> Contents:
    sound = [sums.get(f"store/{digest}") == digest for digest in _files_named_in(journal)]
    sql = "SELECT count(*) FROM users UNION ALL SELECT count(*) FROM jobs"
    users, jobs = _column(journal, sql)
    return Contents(users, jobs, files=sum(sound), lost=sound.count(False))


def _column(journal: Path, sql: str) -> list[Any]:
    with closing(sqlite3.connect(journal)) as db:
        return [value for (value,) in db.execute(sql)]
