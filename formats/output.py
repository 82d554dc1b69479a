"""Writes a result so that a failure leaves nothing under its final name."""

import errno
import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from helixbox.tasks.errors import HelixboxError, InputError, is_disk_full

_STANDARD_OUTPUT = ("-", "/dev/stdout")
_OPEN_DESCRIPTORS = ("/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuses, before any work is spent, a path that `write_output` could not write."""
    name = os.fspath(path)
    if name in _STANDARD_OUTPUT:
        return
    target = Path(os.path.realpath(name))
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            target.stat()  # From Python 3.14 on, is_dir and exists hide every error.
        if target.is_dir() or name.endswith("/"):
            raise InputError("this names a folder", source=name, remedy="Name a file in it.")
        if _is_stream(name):
            return
        if not target.parent.is_dir():
            problem = f"the folder {target.parent} does not exist"
            raise InputError(problem, source=name, remedy="Create it, or write elsewhere.")
        if not os.access(target.parent, os.W_OK) or (
            target.exists() and not os.access(target, os.W_OK)
        ):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        problem = f"cannot be written ({error.strerror})"
        raise InputError(problem, source=name, remedy="Write elsewhere.") from None


def write_output(path: str | os.PathLike[str], chunks: Iterable[bytes]) -> None:
    """Writes to a file, a pipe or device, or standard output for "-".

    BrokenPipeError passes through: a reader such as `head` that has seen enough is no failure.
    """
    name = os.fspath(path)
    check_writable(name)
    try:
        if name in _STANDARD_OUTPUT:
            sys.stdout.flush()
            sys.stdout.buffer.writelines(chunks)
            sys.stdout.buffer.flush()
        elif _is_stream(name):
            with Path(name).open("ab") as stream:
                stream.writelines(chunks)
        else:
            _replace(Path(os.path.realpath(name)), chunks)
    except BrokenPipeError:
        raise
    except OSError as error:
        shown = "standard output" if name == "-" else name
        if is_disk_full(error):
            reason = "the disk is full. Free some space, or write elsewhere."
        else:
            reason = f"{error.strerror or error}."
        raise HelixboxError(f"{shown} could not be written: {reason}") from error


def _is_stream(name: str) -> bool:
    """Whether renaming a file over `name` would miss whoever is waiting behind it."""
    path = Path(name)
    return name.startswith(_OPEN_DESCRIPTORS) or (path.exists() and not path.is_file())


def _replace(target: Path, chunks: Iterable[bytes]) -> None:
    temporary = target.with_name(f".helixbox-{os.urandom(8).hex()}.part")
    try:
        with temporary.open("xb") as file:
            # A private file stays private, where the file system has permissions at all.
            with suppress(OSError):
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
