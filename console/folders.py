"""Saves results that are a folder, so that a failure leaves nothing under their final names."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from helixbox.analyses.registry import Output
from helixbox.console.destinations import make_folder
from helixbox.console.messages import note
from helixbox.formats.output import check_writable, write_output
from helixbox.tasks.contract import Store
from helixbox.tasks.errors import InputError
from helixbox.tasks.store import load_chunks


def check_folder(folder: str | Path) -> None:
    """Makes it, or refuses it before any work is spent."""
    if os.fspath(folder) in ("", "-"):
        raise InputError("the results need a folder", remedy="Give -o FOLDER.")
    make_folder(os.fspath(folder))
    check_writable(Path(folder, ".helixbox"))


def save_folder(folder: str | Path, store: Store, outputs: Iterable[Output]) -> None:
    """Each output goes under its `name`, and replaces a file that has it."""
    with staged(folder) as stage:
        for output in outputs:
            (path := stage / output.name).parent.mkdir(parents=True, exist_ok=True)
            write_output(path, load_chunks(store, output.file))


def inputs_among(names: Iterable[str], folder: str, files: Iterable[str]) -> list[str]:
    inputs = {os.path.realpath(path) for path in files}
    return [name for name in names if os.path.realpath(Path(folder, name)) in inputs]


def sparing_inputs(names: Mapping[str, str], folder: str, files: Iterable[str]) -> dict[str, str]:
    """The names by kind, without any that would replace an input, or be an index of one."""
    spared = inputs_among(names.values(), folder, files)
    for name in spared:
        note(f"{name} was not saved, because it would replace an input")
    return {kind: name for kind, name in names.items() if not name.startswith(tuple(spared))}


@contextmanager
def staged(folder: str | Path) -> Iterator[Path]:
    """An empty folder, whose content moves into `folder` if the block ends well."""
    check_folder(folder)
    with tempfile.TemporaryDirectory(prefix=".helixbox-", suffix=".part", dir=folder) as stage:
        yield Path(stage)
        _move_into(Path(stage), Path(folder))


def _move_into(source: Path, target: Path) -> None:
    for entry in list(source.iterdir()):
        place = target / entry.name
        if entry.is_dir() and place.is_dir():
            _move_into(entry, place)
            continue
        try:
            entry.replace(place)
        except OSError as error:
            raise InputError(f"cannot be replaced ({error.strerror})", source=str(place)) from None
