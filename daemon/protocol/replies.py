"""What the users' API adds to the daemon's own models: envelopes, small requests and statuses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from helixbox.analyses.estimates import Estimate
from helixbox.daemon.errors import ConflictError, ForbiddenError, NotFoundError, TooLargeError
from helixbox.daemon.protocol.models import Digest, Job, JobProgress, JobState, Request
from helixbox.tasks.errors import DiskFullError, HelixboxError, InputError

API_PREFIX = "/api/v1"
MAX_JOBS_PER_REPLY = 1000

# Narrowest first.
STATUS_OF_ERROR: dict[type[HelixboxError], int] = {
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    InputError: 400,
    DiskFullError: 507,
    HelixboxError: 500,
}


def status_of(error: HelixboxError) -> int:
    return next(status for kind, status in STATUS_OF_ERROR.items() if isinstance(error, kind))


class Refusal(BaseModel):
    error: str = Field(description="what is wrong, and what to do")


class Health(BaseModel):
    ok: bool
    problem: str | None = Field(description="what keeps the master from working")


class Upload(BaseModel):
    digest: Digest
    size: int


class FetchRequest(Request):
    source: str = Field(min_length=1, max_length=4096, description="a path on the master, or a URL")


class FetchState(BaseModel):
    arrived: int = 0
    size: int | None = Field(default=None, description="of the whole file, if that is known")
    file: Upload | None = Field(default=None, description="once all of it has arrived")


class JobList(BaseModel):
    jobs: list[Job]


class JobPage(JobList):
    next_before: int | None = Field(description="`before` for the next page, if there is one")


class JobEstimate(BaseModel):
    estimate: Estimate | None = Field(description="null if the analysis makes none")
    misfit: str | None = Field(description="why it fits none of the connected boards")


class JobStatus(BaseModel):
    id: int
    state: JobState
    progress: JobProgress | None = Field(description="null once the job has finished")


class SequenceRequest(Request):
    ids: list[str] | None = Field(min_length=1, description="null for the whole database")


class BoardChange(Request):
    name: str


class JoinTokenRequest(Request):
    seconds: int = Field(
        default=3600, ge=1, le=365 * 86400, description="how long boards may join by it"
    )


class IssuedJoinToken(BaseModel):
    token: str


class AttachmentInfo(BaseModel):
    role: str
    description: str
    required: bool
    many: bool = Field(description="whether a job may have several, each named `ROLE/NAME`")


class AnalysisInfo(BaseModel):
    name: str
    title: str
    input_description: str
    options: dict[str, Any] = Field(description="the JSON Schema of a job's `options`")
    extras: list[str]
    attachments: list[AttachmentInfo]
    max_input_bytes: int


def in_words(error: ValidationError) -> str:
    """Names the first few wrong fields. It repeats no value, since that may be a password."""
    problems = []
    for each in error.errors(include_url=False)[:3]:
        where = ".".join(str(part)[:80] for part in each["loc"])
        what = "there is no such field" if each["type"] == "extra_forbidden" else each["msg"]
        problems.append(f"{where or 'the request'}: {what[0].lower()}{what[1:]}")
    return "; ".join(problems)


@contextmanager
def as_bad_input() -> Iterator[None]:
    """Turns a model's complaints into an InputError."""
    try:
        yield
    except ValidationError as error:
        raise InputError(in_words(error)) from None
