"""The page that starts jobs, and what its script asks: what a file holds, uploads, and to run."""

from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import Any

from flask import Response, flash, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field, ValidationError

from helixbox.analyses.registry import Analysis, all_analyses, load_analysis
from helixbox.cloudburst.terms import CloudOptions
from helixbox.daemon.databases import Databases
from helixbox.daemon.errors import ForbiddenError
from helixbox.daemon.protocol.cloud import PlanRequest
from helixbox.daemon.protocol.models import MAX_FILES_PER_REQUEST, FileInfo, JobRequest
from helixbox.daemon.protocol.replies import as_bad_input
from helixbox.daemon.services import cloud_of
from helixbox.tasks.contract import FileRef
from helixbox.tasks.errors import HelixboxError
from helixbox.web.pages.access import guarded_blueprint, services, user
from helixbox.web.pages.forms import FormError, form_of, read_options
from helixbox.web.pages.rendering import field_errors, sentence
from helixbox.web.pages.sniffing import HEAD_BYTES, sniff
from helixbox.web.server import READ_BYTES

EXAMPLE = "elongation_factor_p.fa"
READ_SEQUENCES = ("align", "blast", "add_database", "kmers")

pages = guarded_blueprint("submit", __name__)


class _Typed(BaseModel):
    analysis: str
    fields: dict[str, str]


class _Piece(BaseModel):
    key: str = Field(max_length=5000)
    size: int = Field(ge=0)
    offset: int = Field(default=0, ge=0)


@pages.get("/")
def start() -> str:
    may_sweep = user().is_admin or user().may_sweep
    return form_page(
        {
            name: each
            for name, each in all_analyses(services().settings.analyses).items()
            if each.listed and not each.refusal(is_admin=False, may_sweep=may_sweep)
        }
    )


@pages.get("/new/<name>")
def start_one(name: str) -> str:
    analysis = load_analysis(name, services().settings.analyses)
    if problem := analysis.refusal(is_admin=user().is_admin, may_sweep=user().may_sweep):
        raise ForbiddenError(problem)
    return form_page({name: analysis})


@pages.get("/example")
def example() -> Response:
    return Response(example_text(), mimetype="text/plain")


@pages.post("/new/sniff")
def look_inside() -> ResponseReturnValue:
    """The body is the start of a file."""
    size, name = request.args.get("size", 0, type=int), request.args.get("name", "")
    return sniff(request.get_data()[:HEAD_BYTES], size, name).model_dump()


@pages.route("/new/upload", methods=["GET", "PUT"])
def upload() -> ResponseReturnValue:
    """Says how much has arrived, after adding the body at `offset` for a PUT."""
    with as_bad_input():
        piece = _Piece.model_validate(request.args.to_dict())
    uploads, which = services().jobs.partial_uploads, (user(), piece.key, piece.size)
    if request.method == "GET":
        state = uploads.progress(*which)
    else:
        chunks = iter(partial(request.stream.read, READ_BYTES), b"")
        state = uploads.append(*which, piece.offset, chunks)
    if isinstance(state, FileRef):
        return {"offset": state.size, "digest": state.digest}
    return {"offset": state}


@pages.post("/new/check")
def check() -> ResponseReturnValue:
    """Finds mistakes in the options before anything is uploaded."""
    options = _options()
    try:
        CloudOptions.model_validate(request.get_json().get("cloud", {}))
    except ValidationError as error:
        mistakes = field_errors(error).items()
        raise FormError({f"cloud.{name}": words for name, words in mistakes}) from None
    return {"options": options}


@pages.post("/new/plan")
def plan() -> ResponseReturnValue:
    """The body is as for `run`."""
    wanted = _job_request()
    first = wanted.model_copy(update={"inputs": wanted.inputs[:1]})
    found = cloud_of(services()).plan(user(), PlanRequest(request=first))
    return {"markup": render_template("cloud_plan.html", plan=found, jobs=len(wanted.inputs))}


@pages.post("/new/run")
def run() -> ResponseReturnValue:
    """The body is a job request with the form's `fields` in place of options."""
    jobs = services().jobs.submit(user(), _job_request())
    if len(jobs) == 1:
        return {"next": url_for("jobs.show", job_id=jobs[0].id)}
    flash(f"{len(jobs):,} jobs started, one for each file.")
    return {"next": url_for("jobs.listing")}


@pages.errorhandler(FormError)
def show_mistakes(error: FormError) -> ResponseReturnValue:
    by_field = {name: sentence(words) for name, words in error.by_field.items()}
    return {"error": str(error), "fields": by_field}, 422


def example_text() -> bytes:
    return (files("helixbox.examples") / EXAMPLE).read_bytes()


def form_page(analyses: dict[str, Analysis], **more: object) -> str:
    present = services().cluster.presence()
    return render_template(
        "submit.html",
        forms=[form_of(name, analysis) for name, analysis in analyses.items()],
        databases=Databases(services().journal).all(),
        boards=[board for board in services().boards.all() if board.state == "active"],
        present=present,
        has_gpu=any(board.hardware.gpu for board in present.values()),
        max_bytes=services().settings.max_upload_bytes,
        places=[*services().settings.input_folders, *services().settings.input_urls],
        max_files=MAX_FILES_PER_REQUEST,
        cloud=_cloud_choices(),
        **more,
    )


def _cloud_choices() -> dict[str, Any] | None:
    if (cloud := services().cloud) and (budget := cloud.budget()):
        # A damaged account is the admin's matter, and keeps nobody from the boards.
        with suppress(HelixboxError):
            if accounts := [account.name for account in cloud.book.accounts()]:
                return {"budget": budget, "accounts": accounts}
    return None


def _job_request() -> JobRequest:
    options, body = _options(), request.get_json()
    del body["fields"]
    with as_bad_input():
        wanted = JobRequest.model_validate(body | {"options": options})
    if wanted.analysis in READ_SEQUENCES:
        for file in wanted.inputs:
            _check_sequences(file)
    role = load_analysis(wanted.analysis, services().settings.analyses).gathers
    return _as_one_job(wanted, role) if role else wanted


def _options() -> dict[str, Any]:
    with as_bad_input():
        typed = _Typed.model_validate_json(request.get_data())
    return read_options(load_analysis(typed.analysis, services().settings.analyses), typed.fields)


def _as_one_job(wanted: JobRequest, role: str) -> JobRequest:
    first, *others = wanted.inputs
    attachments = dict(wanted.attachments)
    for number, file in enumerate(others, 2):
        name = f"{role}/{file.name}"  # files from two folders may share a name
        attachments[f"{role}/{number}/{file.name}" if name in attachments else name] = file
    return wanted.model_copy(update={"inputs": [first], "attachments": attachments})


def _check_sequences(file: FileInfo) -> None:
    """A slip in pasted text or a small file is shown beside it, and makes no failed job."""
    stored = services().jobs.held(user(), file.digest)
    if stored.size <= HEAD_BYTES:
        content = services().store.path(stored).read_bytes()
        if problem := sniff(content, stored.size, file.name).problem:
            raise FormError({"(input)": problem})
