"""What a search's page asks for: a page of queries, one query's hits, alignments and files."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from flask import Response, request
from flask.typing import ResponseReturnValue

from helixbox.analyses.registry import MANIFEST
from helixbox.analyses.search.archive import Archive
from helixbox.analyses.search.job import ARCHIVE, REPORT
from helixbox.daemon.errors import NotFoundError
from helixbox.daemon.protocol.models import Job, JobRequest
from helixbox.formats.blast.model import Hit, QueryResult
from helixbox.formats.blast.shared import bits_text, evalue_text
from helixbox.formats.blast.tabular import hit_coverage
from helixbox.formats.blast.writers import choose_writer
from helixbox.tasks.contract import FileRef
from helixbox.tasks.errors import InputError
from helixbox.web.pages.access import guarded_blueprint, services, user
from helixbox.web.pages.rendering import asked_page
from helixbox.web.pages.starting import start_job, uploaded
from helixbox.web.viewers import hit_sequences
from helixbox.web.viewers.downloads import download

QUERIES_PER_PAGE = 20
HSPS_PER_PAGE = 10
HSPS_DRAWN = 50
MAX_TITLE = 500
TABLE_BYTES = 16_000

pages = guarded_blueprint("blast", __name__)


@pages.get("/jobs/<int:job_id>/queries")
def queries(job_id: int) -> ResponseReturnValue:
    """`find` keeps titles that hold all of its words, and `show` those with or without hits.

    The page is the one named, or else the one that holds the query `around`.
    """
    _, archive = _open(job_id)
    has_hits = archive.summaries["hits"] > 0
    show = request.args.get("show", "")
    kept = {"hits": has_hits, "none": ~has_hits}.get(show, np.ones_like(has_hits))
    if words := set(request.args.get("find", "")[:MAX_TITLE].casefold().split()):
        titles = map(str.casefold, archive.titles())
        kept = kept & [all(word in title for word in words) for title in titles]
    numbers = np.flatnonzero(kept) + 1
    last = max(1, -(-len(numbers) // QUERIES_PER_PAGE))
    around = min(max(request.args.get("around", 1, type=int), 1), len(kept))
    usual = int(np.searchsorted(numbers, around)) // QUERIES_PER_PAGE + 1
    page = asked_page(usual, last)
    shown = []
    for number in numbers[(page - 1) * QUERIES_PER_PAGE : page * QUERIES_PER_PAGE].tolist():
        _, hits, evalue = archive.summaries[number - 1].tolist()
        title = archive.title(number)[:MAX_TITLE]
        shown.append({"number": number, "title": title, "hits": hits, "best": evalue_text(evalue)})
    search = archive.search
    return {
        "program": search.program,
        "database": {"name": search.database, "sequences": search.sequences},
        "total": search.queries,
        "with_hits": int(has_hits.sum()),
        "page": page,
        "pages": last,
        "queries": shown,
    }


@pages.get("/jobs/<int:job_id>/queries/<int:number>")
def hits(job_id: int, number: int) -> ResponseReturnValue:
    query, _ = _query(_open(job_id)[1], number)
    return {
        "number": number,
        "title": query.title[:MAX_TITLE],
        "length": query.length,
        "hits": [_summary(query, rank, hit) for rank, hit in enumerate(query.hits)],
    }


@pages.get("/jobs/<int:job_id>/queries/<int:number>/hits/<int:rank>")
def alignments(job_id: int, number: int, rank: int) -> ResponseReturnValue:
    """Some of a hit's HSPs, from `start` on. A step is how far one letter of a row moves."""
    _, archive = _open(job_id)
    (hit,) = _pick(_query(archive, number)[0], [rank])
    start = max(request.args.get("start", 0, type=int), 0)
    return {
        "query_step": 3 if archive.search.translates_query else 1,
        "subject_step": 3 if archive.search.translates_subjects else 1,
        "hsps": [
            hsp._asdict() | {"bits": bits_text(hsp.bits), "evalue": evalue_text(hsp.evalue)}
            for hsp in hit.hsps[start : start + HSPS_PER_PAGE]
        ],
    }


@pages.get("/jobs/<int:job_id>/report/<any('0', '5', '6', '7', '10', '15'):outfmt>")
def save_report(job_id: int, outfmt: str) -> Response:
    """Of all queries, or of the one named."""
    job, archive = _open(job_id)
    search, writer = archive.search, choose_writer(outfmt)
    if (number := request.args.get("query", type=int)) is None:
        results = (archive.query(each + 1)[0] for each in range(search.queries))
        return download(writer.write(search, results), job, writer.suffix)
    alone = _query(archive, number)[0]._replace(number=1)
    chunks = writer.write(replace(search, queries=1), [alone])
    return download(chunks, job, f"-query-{number}{writer.suffix}")


@pages.post("/jobs/<int:job_id>/queries/<int:number>/<any(whole, matched):extent>")
def save_sequences(job_id: int, number: int, extent: str) -> Response:
    job, archive = _open(job_id)
    chosen = _chosen(_query(archive, number)[0])
    if extent == "whole":
        sequences = hit_sequences.whole(services().store, job, archive, chosen)
    else:
        sequences = hit_sequences.matched(chosen)
    return download(hit_sequences.as_fasta(sequences), job, f"-query-{number}-{extent}.fasta")


@pages.post("/jobs/<int:job_id>/queries/<int:number>/align")
def align_hits(job_id: int, number: int) -> ResponseReturnValue:
    job, archive = _open(job_id)
    query, letters = _query(archive, number)
    query = query._replace(hits=_chosen(query))
    family = hit_sequences.family(services().store, job, archive, query, letters)
    # In a search of a file against itself, the query is also its own best hit.
    fasta = hit_sequences.as_fasta(dict.fromkeys(family))
    source = uploaded(f"{query.id[:80]} and its hits.fa", fasta)
    options = {"type": "dna" if archive.search.program == "blastn" else "protein"}
    return start_job(JobRequest(analysis="align", inputs=[source], options=options))


@pages.post("/jobs/<int:job_id>/explore")
def explore(job_id: int) -> ResponseReturnValue:
    """Repeats a search that made only a table, and keeps its alignments this time."""
    old = services().jobs.get(user(), job_id)
    old.attachments.pop(MANIFEST, None)
    old.options["outfmt"] = "0"
    same = old.model_dump(include=set(JobRequest.model_fields))
    return start_job(JobRequest(inputs=[old.input], **same))


@pages.app_template_global()
def report_start(job: Job) -> str:
    """The whole lines among the first bytes of a table."""
    with services().jobs.output(user(), job.id, REPORT)[1].open("rb") as stream:
        text = stream.read(TABLE_BYTES).decode(errors="replace")
    return text.rpartition("\n")[0] or text


def _open(job_id: int) -> tuple[Job, Archive]:
    job = services().jobs.get(user(), job_id)
    if job.analysis != "blast":
        raise NotFoundError(f"job {job.id} is not a search")
    file, _ = services().jobs.output(user(), job.id, ARCHIVE)
    return job, Archive(services().store, FileRef(file.digest, file.size))


def _query(archive: Archive, number: int) -> tuple[QueryResult, str]:
    if not 1 <= number <= archive.search.queries:
        raise NotFoundError(f"this search has no query {number}")
    return archive.query(number)


def _chosen(query: QueryResult) -> list[Hit]:
    """The form's `hits` has ranks, from 0, between commas."""
    ranks = request.form.get("hits", "").split(",")
    if not all(rank.isdecimal() and len(rank) < 10 for rank in ranks):
        raise InputError("no hits are chosen", remedy="Tick some in the table.")
    return _pick(query, sorted(set(map(int, ranks))))


def _pick(query: QueryResult, ranks: Iterable[int]) -> list[Hit]:
    try:
        return [query.hits[rank] for rank in ranks]
    except IndexError:
        raise NotFoundError(f"query {query.number} has no such hit") from None


def _summary(query: QueryResult, rank: int, hit: Hit) -> dict[str, object]:
    best = hit.hsps[0]
    return {
        "rank": rank,
        "title": hit.title[:MAX_TITLE],
        "length": hit.length,
        "bits": best.bits,
        "bits_text": bits_text(best.bits),
        "evalue": best.evalue,
        "evalue_text": evalue_text(best.evalue),
        "identity": 100 * best.identities / best.length,
        "coverage": hit_coverage(query, hit),
        "hsps": len(hit.hsps),
        "ranges": [
            [*sorted((hsp.query_start, hsp.query_end)), hsp.bits] for hsp in hit.hsps[:HSPS_DRAWN]
        ],
    }
