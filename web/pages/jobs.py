"""The list of jobs, a job's own page, and what can be done to jobs."""

from typing import cast, get_args

from flask import current_app, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from jinja2 import Template, TemplateNotFound

from helixbox.analyses.options import describe
from helixbox.analyses.registry import Analysis, load_analysis
from helixbox.daemon.errors import ConflictError
from helixbox.daemon.protocol.models import Job, JobState
from helixbox.tasks.errors import InputError
from helixbox.web.api.jobs import with_progress
from helixbox.web.pages.access import guarded_blueprint, local_address, services, user
from helixbox.web.pages.previews import previews_of
from helixbox.web.pages.rendering import asked_page, counted, sentence

PAGE = 25
LOG_LINES = 200

pages = guarded_blueprint("jobs", __name__)


@pages.get("/jobs")
def listing() -> str:
    asked = request.args.get("state")
    state = cast(JobState, asked) if asked in get_args(JobState) else None
    before = request.args.get("before", type=int)
    found = services().jobs.page(user(), state=state, before=before, limit=PAGE + 1)
    jobs = [with_progress(services(), job) for job in found[:PAGE]]
    return render_template(
        "jobs.html",
        jobs=jobs,
        places=services().jobs.places(jobs),
        titles={name: _title(name) for name in {job.analysis for job in jobs}},
        state=state,
        older=jobs[-1].id if len(found) > PAGE else None,
    )


@pages.get("/jobs/<int:job_id>")
def show(job_id: int) -> str:
    job = with_progress(services(), services().jobs.get(user(), job_id))
    viewer = _viewer(job.analysis)
    return render_template(
        "job.html",
        job=job,
        title=_title(job.analysis),
        places=services().jobs.places([job]),
        changed=_changed_options(job),
        viewer=viewer,
        previews=previews_of(job) if job.state == "done" and not viewer else [],
    )


@pages.get("/jobs/<int:job_id>/log")
def log(job_id: int) -> str:
    lines = services().jobs.log(user(), job_id)
    last = max(1, -(-len(lines) // LOG_LINES))
    page = asked_page(last, last)
    shown = lines[(page - 1) * LOG_LINES : page * LOG_LINES]
    return render_template("log.html", job_id=job_id, lines=shown, page=page, last=last)


@pages.post("/jobs/<any(stop, rerun, delete):action>")
def act(action: str) -> ResponseReturnValue:
    """On the jobs that the form names. One that is in the wrong state holds up no other."""
    jobs, done = services().jobs, []
    act_on = {"stop": jobs.cancel, "rerun": jobs.rerun, "delete": jobs.delete}[action]
    for job_id in request.form.getlist("job", type=int)[:PAGE]:
        try:
            done.append(act_on(user(), job_id))
        except ConflictError as error:
            flash(sentence(str(error)), "warning")
    if action == "rerun" and len(done) == 1 and done[0]:
        return redirect(url_for(".show", job_id=done[0].id), 303)
    if done:
        past = {"stop": "stopped", "rerun": "started again", "delete": "deleted"}[action]
        flash(f"{counted(len(done), 'job')} {past}.")
    return redirect(local_address(request.form.get("next"), url_for(".listing")), 303)


def _analysis(name: str) -> Analysis | None:
    """A site may have withdrawn an analysis whose jobs are still there."""
    try:
        return load_analysis(name, services().settings.analyses)
    except InputError:
        return None


def _title(name: str) -> str:
    analysis = _analysis(name)
    return (analysis and analysis.title) or name


def _changed_options(job: Job) -> dict[str, object]:
    analysis = _analysis(job.analysis)
    usual = {each.name: each.default for each in describe(analysis.options)} if analysis else {}
    return {name: value for name, value in job.options.items() if value != usual.get(name)}


def _viewer(analysis: str) -> Template | None:
    """An analysis's own view of a result, which takes the place of the previews."""
    try:
        return current_app.jinja_env.get_template(f"results/{analysis}.html")
    except TemplateNotFound:
        return None
