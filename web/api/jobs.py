"""Uploads, jobs and the analyses that they can run."""

import re
from functools import partial
from typing import IO, cast

from flask import Response, request, send_file
from pydantic import Field, TypeAdapter

from helixbox.analyses.registry import all_analyses
from helixbox.daemon.protocol.accounts import User
from helixbox.daemon.protocol.models import Job, JobProgress, JobRequest, JobState, LogLine, Request
from helixbox.daemon.protocol.replies import (
    MAX_JOBS_PER_REPLY,
    AnalysisInfo,
    AttachmentInfo,
    FetchRequest,
    FetchState,
    JobEstimate,
    JobList,
    JobPage,
    JobStatus,
    Upload,
)
from helixbox.daemon.services import Services
from helixbox.tasks.errors import InputError
from helixbox.web.api.routes import Routes
from helixbox.web.server import READ_BYTES

routes = Routes()


class PageQuery(Request):
    state: JobState | None = None
    before: int | None = Field(None, description="only jobs with a lower id")
    limit: int = Field(50, ge=1, le=MAX_JOBS_PER_REPLY)


class ProgressQuery(Request):
    jobs: str = Field(pattern=r"^[0-9]{1,18}(,[0-9]{1,18})*$", description="ids, between commas")


@routes.add("GET", "/analyses")
def list_analyses(services: Services) -> list[AnalysisInfo]:
    """The analyses that this master runs, with their options."""
    return [
        AnalysisInfo(
            name=name,
            options=TypeAdapter(cast(type, analysis.options)).json_schema(),
            extras=list(analysis.extras),
            attachments=[AttachmentInfo(**vars(each)) for each in analysis.attachments],
            title=analysis.title or name,
            input_description=analysis.input_description,
            max_input_bytes=min(analysis.max_input_bytes, services.settings.max_upload_bytes),
        )
        for name, analysis in all_analyses(services.settings.analyses).items()
    ]


@routes.add("POST", "/uploads", creates=True)
def upload(services: Services, user: User, stream: IO[bytes]) -> Upload:
    """Stores the body, for jobs to name as their input."""
    if request.mimetype.startswith("multipart/"):
        raise InputError("this is a form", remedy="Send the file itself, as 'curl -T FILE' does.")
    chunks = iter(partial(stream.read, READ_BYTES), b"")
    file = services.jobs.upload(user, chunks, request.content_length)
    return Upload(digest=file.digest, size=file.size)


@routes.add("GET", "/uploads/<digest>")
def find_upload(services: Services, user: User, digest: str) -> Upload:
    """A file that the caller still holds, and so need not send again."""
    file = services.jobs.held(user, digest)
    return Upload(digest=file.digest, size=file.size)


@routes.add("POST", "/fetches")
def fetch_file(services: Services, user: User, body: FetchRequest) -> FetchState:
    """In place of an upload, has the master read a path or URL. Repeat it until `file` is given."""
    return services.jobs.fetches.ask(user, body.source)


@routes.add("POST", "/jobs", creates=True)
def submit_jobs(services: Services, user: User, body: JobRequest) -> JobList:
    """Makes one job for each input, in their order, or none at all."""
    return JobList(jobs=[with_progress(services, job) for job in services.jobs.submit(user, body)])


@routes.add("POST", "/estimates")
def estimate_jobs(services: Services, user: User, body: JobRequest) -> list[JobEstimate]:
    """What each job of this request would need. None is made."""
    board = body.board and services.boards.find(body.board).id
    return [
        JobEstimate(estimate=each, misfit=services.cluster.misfit(each, board) if each else None)
        for each in services.jobs.estimate(user, body)
    ]


@routes.add("GET", "/jobs")
def list_jobs(services: Services, user: User, query: PageQuery) -> JobPage:
    """The caller's jobs, or everyone's for an admin, newest first."""
    page = partial(services.jobs.page, user, state=query.state)
    jobs = page(before=query.before, limit=query.limit)
    more = len(jobs) == query.limit and page(before=jobs[-1].id, limit=1)
    return JobPage(
        jobs=[with_progress(services, job) for job in jobs],
        next_before=jobs[-1].id if more else None,
    )


@routes.add("GET", "/progress")
def poll_jobs(services: Services, user: User, query: ProgressQuery) -> list[JobStatus]:
    """The state and progress of many jobs at once. Jobs that are gone are left out."""
    jobs = services.jobs.several(user, map(int, query.jobs.split(",")))
    return [
        JobStatus(id=job.id, state=job.state, progress=_progress(services, job)) for job in jobs
    ]


@routes.add("GET", "/jobs/<int:job_id>")
def get_job(services: Services, user: User, job_id: int) -> Job:
    """One job."""
    return with_progress(services, services.jobs.get(user, job_id))


@routes.add("GET", "/jobs/<int:job_id>/log")
def get_log(services: Services, user: User, job_id: int) -> list[LogLine]:
    """What has happened to a job, oldest first."""
    return services.jobs.log(user, job_id)


@routes.add("GET", "/jobs/<int:job_id>/outputs/<kind>")
def download_output(services: Services, user: User, job_id: int, kind: str) -> Response:
    """One of a finished job's files. The ETag is its SHA-256, and ranges work."""
    file, path = services.jobs.output(user, job_id, kind)
    return send_file(
        path,
        mimetype="application/octet-stream",
        as_attachment=True,
        download_name=re.sub(r"[\x00-\x1f\x7f/\\]", "_", file.name),
        etag=file.digest,
    )


@routes.add("POST", "/jobs/<int:job_id>/cancel")
def cancel_job(services: Services, user: User, job_id: int) -> Job:
    """Stops a waiting or running job."""
    return services.jobs.cancel(user, job_id)


@routes.add("POST", "/jobs/<int:job_id>/rerun", creates=True)
def rerun_job(services: Services, user: User, job_id: int) -> Job:
    """Makes a new job with the same files and options."""
    return with_progress(services, services.jobs.rerun(user, job_id))


@routes.add("DELETE", "/jobs/<int:job_id>")
def delete_job(services: Services, user: User, job_id: int) -> None:
    """Deletes a finished job and its files."""
    services.jobs.delete(user, job_id)


def _progress(services: Services, job: Job) -> JobProgress | None:
    return None if job.finished else services.cluster.progress(job.id)


def with_progress(services: Services, job: Job) -> Job:
    cost = services.cloud and services.cloud.cost_of(job.id)
    return job.model_copy(update={"progress": _progress(services, job), "cost": cost})
