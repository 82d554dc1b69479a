"""What a task has written in the present folder: packs it, and finds figures in it."""

import mmap
import os
import re
import signal
import stat
import struct
import time
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

CHUNK_BYTES = 1 << 20
MAX_FIGURE_BYTES = 1000

_GZIP = 31
_BLOCK_BYTES = 512
# Name, mode, owner, group, size, time, checksum, kind, link, and GNU's mark.
_TAR_HEADER = struct.Struct("100s8s8s8s12s12s8sc100s255s")
_SEARCH_SECONDS = 60


def own_files(folder: str = ".") -> Iterator[str]:
    """Without pipes, and without links that lead out of the task's folder, as those to inputs."""
    entries = []
    with suppress(OSError):
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            with suppress(OSError):
                os.chmod(entry.path, 0o700)
            if len(entry.path) < 900:
                yield from own_files(entry.path)
        elif entry.is_file(follow_symlinks=False) or _is_inner_link(entry.path):
            yield entry.path.removeprefix("./")


def _is_inner_link(path: str) -> bool:
    return os.path.isfile(path) and os.path.realpath(path).startswith(f"{os.getcwd()}/")


def opened(names: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Each that can be read, with its descriptor."""
    for name in names:
        try:
            descriptor = os.open(name, os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            continue
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                yield name, descriptor
        finally:
            os.close(descriptor)


def chunks(descriptor: int, size: int) -> Iterator[bytes]:
    for at in range(0, size, CHUNK_BYTES):
        yield os.pread(descriptor, min(CHUNK_BYTES, size - at), at)


def pack(files: Iterable[tuple[str, int]], prefix: str, target: IO[bytes]) -> int:
    """One gzip member with the files' part of a tar archive. Returns its size.

    Such members can be picked and joined into an archive without being unpacked.
    """
    # Setting up the usual tables would take longer than packing a short task's output.
    packer, size = zlib.compressobj(1, wbits=_GZIP, memLevel=5), 0
    for name, descriptor in files:
        status = os.fstat(descriptor)
        mode = 0o755 if status.st_mode & 0o100 else 0o644
        size += target.write(packer.compress(tar_header(prefix + name, mode, status.st_size)))
        for chunk in chunks(descriptor, status.st_size):
            size += target.write(packer.compress(chunk))
        size += target.write(packer.compress(bytes(-status.st_size % _BLOCK_BYTES)))
    return size + target.write(packer.flush())


def tar_header(name: str, mode: int, size: int) -> bytes:
    """`tarfile` writes only the rare long ones, since it costs a fifth of a short task's time."""
    encoded, now = os.fsencode(name), int(time.time())
    if len(encoded) > 100 or size >= 8**11:
        import tarfile

        entry = tarfile.TarInfo(name)
        entry.mode, entry.size, entry.mtime = mode, size, now
        return entry.tobuf(tarfile.GNU_FORMAT)
    numbers = b"%07o" % mode, b"0" * 7, b"0" * 7, b"%011o" % size, b"%011o" % now
    block = _TAR_HEADER.pack(encoded, *numbers, b" " * 8, b"0", b"", b"ustar  ")
    return b"%s%06o\0 %s" % (block[:148], sum(block), block[156:])


def restore(packed: IO[bytes]) -> None:
    """Unpacks what `pack` wrote."""
    import shutil
    import tarfile

    with tarfile.open(fileobj=packed) as archive:
        for entry in archive:
            os.makedirs(os.path.dirname(entry.name) or ".", exist_ok=True)
            with suppress(FileNotFoundError):
                os.unlink(entry.name)
            if content := archive.extractfile(entry):
                with open(entry.name, "wb") as file:
                    shutil.copyfileobj(content, file)
                os.chmod(entry.name, entry.mode)


def last_match(expression: re.Pattern[bytes], descriptor: int) -> str:
    """Its group, or else all of it. An expression that takes too long finds nothing."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    if not (size := os.fstat(descriptor).st_size):
        return ""
    is_small = size <= CHUNK_BYTES
    text = (
        os.pread(descriptor, size, 0) if is_small else mmap.mmap(descriptor, 0, prot=mmap.PROT_READ)
    )
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(_SEARCH_SECONDS + size // CHUNK_BYTES)
    try:
        last = deque(filter(lambda found: found[expression.groups], expression.finditer(text)), 1)
        signal.alarm(0)
    except TimeoutError:
        return ""
    figure = last[0][expression.groups][:MAX_FIGURE_BYTES] if last else b""
    return figure.decode(errors="replace").strip()


def used_bytes(folder: str) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in (".", *names):
            with suppress(OSError):
                size += 512 * os.lstat(f"{parent}/{name}").st_blocks
    return size


def empty(folder: str) -> None:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            import shutil  # few tasks need it, and each batch would pay for the import

            shutil.rmtree(entry.path, ignore_errors=True)
        else:
            with suppress(OSError):
                os.unlink(entry.path)
