"""Shows a job's outputs by their suffix: pictures, tables, reports and the start of any text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePath

from flask import request

from helixbox.daemon.errors import NotFoundError
from helixbox.daemon.protocol.models import FileInfo, Job
from helixbox.web.pages.access import services, user
from helixbox.web.pages.rendering import asked_page

ROWS = 50
MAX_COLUMNS = 200
MAX_ROW_CHARACTERS = 100_000
MAX_PREVIEWS = 24
TEXT_BYTES = 16_000

SHOWN_AS = {".png": "image/png", ".svg": "image/svg+xml", ".html": "text/html"}

_NUMBER = re.compile(r"[-+]?[0-9.]+(e[-+]?[0-9]+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    wanted: str
    page: int
    has_more: bool

    @property
    def first_row(self) -> int:
        return (self.page - 1) * ROWS + 1


@dataclass(frozen=True)
class Preview:
    kind: str
    file: FileInfo
    form: str  # picture, report, table or text
    content: Table | str | None = None


def suffix_of(file: FileInfo) -> str:
    return PurePath(file.name).suffix.lower()


def previews_of(job: Job) -> list[Preview]:
    return list(islice(filter(None, map(partial(_preview, job), job.outputs)), MAX_PREVIEWS))


def read_table(path: Path, wanted: str = "", page: int = 1) -> Table:
    """One page of the rows that hold all the wanted words. Reads no further than its end."""
    lines = _lines(path)
    first = next(lines, "")
    header = _cells(first.removeprefix("#"))
    if 3 * sum(bool(_NUMBER.fullmatch(cell)) for cell in header) > len(header):
        header, lines = [], chain([first], lines)
    lines = holding(wanted.casefold().split()[:10], lines)
    rows = list(map(_cells, islice(lines, (page - 1) * ROWS, page * ROWS + 1)))
    return Table(header, rows[:ROWS], wanted, page, len(rows) > ROWS)


def holding(words: Iterable[str], lines: Iterator[str]) -> Iterator[str]:
    """The lines that hold all the words, which must be case-folded."""
    for word in words:
        lines = filter(partial(_holds, word), lines)
    return lines


def _preview(job: Job, kind: str) -> Preview | None:
    try:
        file, path = services().jobs.output(user(), job.id, kind)
    except NotFoundError:  # its download says that it was lost, and what to do
        return None
    suffix = suffix_of(file)
    if suffix in SHOWN_AS:
        return Preview(kind, file, "report" if suffix == ".html" else "picture")
    if suffix == ".tsv":
        if request.args.get("table") != kind:
            return Preview(kind, file, "table", read_table(path))
        table = read_table(path, request.args.get("filter", ""), asked_page())
        return Preview(kind, file, "table", table)
    with path.open("rb") as stream:
        start = stream.read(TEXT_BYTES)
    text = start.decode(errors="replace")
    if not text.strip() or "\0" in text or "\ufffd" in text[:-1]:
        return None
    return Preview(kind, file, "text", text + "\n…" * (file.size > len(start)))


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        read = partial(stream.readline, MAX_ROW_CHARACTERS)
        for line in iter(read, ""):
            rest = line
            while rest and not rest.endswith("\n"):
                rest = read()
            if line.strip() and not line.startswith(("# ", "##")):
                yield line.rstrip("\n")


def _cells(line: str) -> list[str]:
    return line.split("\t", MAX_COLUMNS)[:MAX_COLUMNS] if line else []


def _holds(word: str, line: str) -> bool:
    return word in line.casefold()
