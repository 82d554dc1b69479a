"""The table on a variants job's page: one page of the rows that pass the visitor's filters."""

import csv
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from flask import Response, request

from helixbox.analyses.variants.table import COLUMNS, IMPACTS, OF_EACH_SAMPLE
from helixbox.daemon.errors import NotFoundError
from helixbox.daemon.protocol.models import Job
from helixbox.formats.regions import END, Region, parse_region
from helixbox.formats.tsv import tsv_chunks, unguarded
from helixbox.tasks.errors import InputError
from helixbox.web.pages.access import guarded_blueprint, services, user
from helixbox.web.pages.previews import holding
from helixbox.web.pages.rendering import asked_page
from helixbox.web.viewers.downloads import download

ROWS = 50
MAX_COLUMNS = 120
MAX_WORDS = 10
# A larger table is read only as far as the page that is shown.
COUNTED_BYTES = 20_000_000
FILTERS = ("find", "region", "type", "impact", "sample", "calls")
TYPES = ("SNP", "insertion", "deletion", "MNP", "complex")

_AT = {name: place for place, name in enumerate(COLUMNS)}
_NOT_SHOWN = ("impact", "other_genes")

Row = list[str]

pages = guarded_blueprint("variants", __name__)


@dataclass(frozen=True)
class Page:
    """`total` is None if the matches were not counted."""

    header: Row
    samples: list[str]
    rows: list[Row]
    number: int
    has_more: bool
    total: int | None
    chosen: dict[str, str]
    mistake: str = ""

    types = TYPES

    @property
    def first(self) -> int:
        return (self.number - 1) * ROWS + 1

    @property
    def shown(self) -> list[int]:
        """The columns that tell something on this page."""
        hidden = (*_NOT_SHOWN, *["filter"] * (self.chosen.get("calls") != "all"))
        places = [n for n, name in enumerate(self.header) if name not in hidden]
        places.sort(key=lambda n: n == _AT["transcript"])  # last, to leave room for genotypes
        return list(islice((n for n in places if any(row[n] for row in self.rows)), MAX_COLUMNS))


@pages.app_template_global()
def variant_page(job: Job) -> Page | None:
    try:
        path = _table(job.id)[1]
    except NotFoundError:  # its download says that it was lost, and what to do
        return None
    header, chosen = _header(path), _chosen()
    number = asked_page()
    try:
        matches = _matches(path, header, chosen)
    except InputError as error:
        return Page(header, _samples(header), [], 1, False, None, chosen, str(error))
    skipped = sum(1 for _ in islice(matches, (number - 1) * ROWS))
    rows = list(islice(matches, ROWS + 1))
    total = None
    if len(rows) <= ROWS or path.stat().st_size <= COUNTED_BYTES:
        total = skipped + len(rows) + sum(1 for _ in matches)
    return Page(header, _samples(header), rows[:ROWS], number, len(rows) > ROWS, total, chosen)


@pages.get("/jobs/<int:job_id>/variants.tsv")
def save_matches(job_id: int) -> Response:
    job, path = _table(job_id)
    header = _header(path)
    return download(tsv_chunks(header, _matches(path, header, _chosen())), job, "-variants.tsv")


def _table(job_id: int) -> tuple[Job, Path]:
    job = services().jobs.get(user(), job_id)
    if job.analysis != "variants":
        raise NotFoundError(f"job {job.id} called no variants")
    return job, services().jobs.output(user(), job.id, "table")[1]


def _chosen() -> dict[str, str]:
    return {name: text for name in FILTERS if (text := request.args.get(name, "").strip()[:500])}


def _header(path: Path) -> Row:
    with path.open(encoding="utf-8") as stream:
        return _cells(stream.readline())


def _samples(header: Row) -> list[str]:
    ending = f" {OF_EACH_SAMPLE[0]}"
    return [name.removesuffix(ending) for name in header if name.endswith(ending)]


def _cells(line: str) -> Row:
    cells = next(csv.reader([line], delimiter="\t")) if '"' in line else line[:-1].split("\t")
    return list(map(unguarded, cells)) if "'" in line else cells


def _matches(path: Path, header: Row, chosen: Mapping[str, str]) -> Iterator[Row]:
    """Words are looked for first, which spares splitting most lines of a large table."""
    words = chosen.get("find", "").casefold().split()[:MAX_WORDS]
    tests: list[Callable[[Row], bool]] = []
    if chosen.get("calls") != "all":
        tests.append(lambda row: row[_AT["filter"]] == "PASS")
    if kind := chosen.get("type"):
        tests.append(lambda row: row[_AT["type"]] == kind)
    if chosen.get("impact") in IMPACTS:
        graver = list(IMPACTS)[: list(IMPACTS).index(chosen["impact"]) + 1]
        tests.append(lambda row: row[_AT["impact"]] in graver)
    if (column := f"{chosen.get('sample')} {OF_EACH_SAMPLE[0]}") in header and "sample" in chosen:
        tests.append(partial(_is_carried, header.index(column)))
    if text := chosen.get("region"):
        region = _region(text)
        words.append(region.contig.casefold())
        tests.append(partial(_lies_in, text, region))

    def read() -> Iterator[Row]:
        with path.open(encoding="utf-8") as stream:
            lines = holding(words, islice(stream, 1, None))
            yield from (row for row in map(_cells, lines) if all(test(row) for test in tests))

    return read()


def _region(text: str) -> Region:
    contig = text.rpartition(":")[0].strip()
    return parse_region(text.replace(" ", ""), [contig]) if contig else Region(text, 0, END)


def _lies_in(text: str, region: Region, row: Row) -> bool:
    """A contig's own name may look like a region."""
    contig, position = row[_AT["contig"]], int(row[_AT["position"]])
    return contig == text or (contig == region.contig and region.start < position <= region.stop)


def _is_carried(place: int, row: Row) -> bool:
    return not {row[_AT["alt"]], "alt"}.isdisjoint(row[place].split("/"))
