"""Runs an analysis's command on a master, with the results and statuses of a local run."""

import argparse
import os
import signal
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from helixbox.analyses.inputs import store_input
from helixbox.analyses.registry import load_analysis
from helixbox.console.arguments import ON_MASTER, is_for_the_master
from helixbox.console.cloud.flags import is_in_bucket
from helixbox.console.cloud.plans import show_plans
from helixbox.console.cloud.requests import checked_wishes, job_request
from helixbox.console.connection import client_of, for_each
from helixbox.console.destinations import plan_outputs
from helixbox.console.folders import check_folder, sparing_inputs, staged
from helixbox.console.messages import note
from helixbox.console.tables import print_lines, printable
from helixbox.console.waiting import Watch, be_patient
from helixbox.daemon.errors import ConflictError, ForbiddenError, NotFoundError, TooLargeError
from helixbox.daemon.protocol.client import Client
from helixbox.daemon.protocol.cloud_client import CloudClient
from helixbox.daemon.protocol.models import MAX_FILES_PER_REQUEST, FileInfo, Job, JobRequest
from helixbox.daemon.protocol.transport import UnreachableError
from helixbox.formats.file_names import folders_of
from helixbox.formats.output import write_output
from helixbox.formats.text import open_input, source_name
from helixbox.tasks.errors import HelixboxError, InputError
from helixbox.tasks.store import load_chunks, scratch_store

CANCEL_SECONDS = 3.0


def run_on_master(
    arguments: argparse.Namespace,
    analysis: str,
    sources: Sequence[str],
    options: Mapping[str, Any],
    outputs: Mapping[str, tuple[str, str]],
    *,
    attachments: Mapping[str, str] | None = None,
    database: str | None = None,
    folder: str | None = None,
    extras: Collection[str] = (),
) -> int:
    """One job for each source. Returns the exit status.

    `arguments` has `quiet` and the flags of `add_cluster_flags`. `outputs` is as for
    `plan_outputs`. `attachments` are paths by role, and are sent only if the master lacks them.
    With `folder`, every output is saved there under its own name, and `extras` names the optional
    ones to make.
    """
    offered = load_analysis(analysis, {})
    if folder is not None and not arguments.detach:
        check_folder(folder)
    plans = [{} for _ in sources] if arguments.detach else plan_outputs(sources, outputs)
    extras = [*extras, *(kind for kind in outputs if kind in offered.extras)]
    fields = job_fields(arguments, analysis, options, extras)
    fields["database"] = database and printable(database)
    with closing(client_of(arguments.server)) as client:
        client.me()  # A wrong address or token is told once, before any file is read.
        be_patient(client)
        fields["attachments"] = {
            printable(role): upload_large(client, path, offered.max_input_bytes)
            for role, path in (attachments or {}).items()
        }
        files: dict[int, FileInfo] = {}

        def send(index: int) -> None:
            files[index] = _upload(client, sources[index], offered.max_input_bytes)

        status = for_each(range(len(sources)), send)
        with submitted(client, list(files.values()), fields, arguments) as jobs:
            if arguments.detach:
                _hand_over(jobs, [folder] if folder else [each for each, _ in outputs.values()])
                return status
            watch = Watch(client, jobs, quiet=arguments.quiet)
            paths = {job.id: plans[index] for job, index in zip(jobs, files, strict=True)}

            def finish(job: Job) -> None:
                done = _with_notes_told(watch.outcome(job))
                save_outputs(client, done, paths[job.id])
                if folder is not None:
                    download_folder(client, done, folder, [*sources, *(attachments or {}).values()])

            return max(status, for_each(jobs, finish))


def job_fields(
    arguments: argparse.Namespace,
    analysis: str,
    options: Mapping[str, Any],
    extras: Iterable[str] = (),
) -> dict[str, Any]:
    """Of a `JobRequest`, before any file is known."""
    return {
        "analysis": analysis,
        "options": dict(options),
        "extras": list(extras),
        "attachments": {},
        "board": arguments.board and printable(arguments.board),
        "priority": arguments.priority or 0,
    }


def run_job(
    client: Client,
    file: FileInfo,
    fields: Mapping[str, Any],
    arguments: argparse.Namespace,
    targets: Collection[str] = (),
) -> Job | None:
    """The job once it is done, or None with --detach, which leaves the `targets` unwritten."""
    with submitted(client, [file], fields, arguments) as jobs:
        if arguments.detach:
            _hand_over(jobs, targets)
            return None
        return _with_notes_told(Watch(client, jobs, quiet=arguments.quiet).outcome(jobs[0]))


def _with_notes_told(job: Job) -> Job:
    for message in job.notes:
        note(printable(message))
    return job


def save_outputs(client: Client, job: Job, paths: Mapping[str, str]) -> None:
    """Nothing is written until every file has arrived and been checked."""
    paths = {kind: path for kind, path in paths.items() if kind not in job.exported}
    with scratch_store() as store:
        files = {kind: store.create(partial(client.download, job, kind)) for kind in paths}
        for kind, path in paths.items():
            write_output(path, load_chunks(store, files[kind]))


def output_paths(job: Job) -> dict[str, str]:
    """By kind. Whoever submitted the job chose them, so they may neither lead away nor hide."""

    def path(name: str) -> str:
        plain = printable(name.rpartition("/")[2]).lstrip(".-") or "result"
        return "/".join([*folders_of(name), plain.encode()[-200:].decode(errors="ignore")])

    return {kind: path(file.name) for kind, file in job.outputs.items()}


def download_folder(client: Client, job: Job, folder: str, inputs: Iterable[str]) -> None:
    paths = sparing_inputs(output_paths(job), folder, inputs)
    with staged(folder) as stage:
        download_into(stage, client, job, paths)


def download_into(stage: Path, client: Client, job: Job, paths: Mapping[str, str]) -> None:
    for kind, path in paths.items():
        (stage / path).parent.mkdir(parents=True, exist_ok=True)
        with (stage / path).open("wb") as target:
            client.download(job, kind, target)
            target.flush()
            os.fsync(target.fileno())


def _upload(client: Client, source: str, max_bytes: int) -> FileInfo:
    """From a copy, since a pipe could not be sent again if the first try broke off."""
    if is_in_bucket(source):
        return CloudClient(client).borrow(printable(source))
    with scratch_store() as store:
        copy = store_input(store, source, max_bytes)
        name = printable(copy.name)
        try:
            return client.upload(store.path(copy.file), name)
        except TooLargeError as error:
            raise InputError(str(error), source=name) from None


def upload_large(client: Client, source: str, max_bytes: int, name: str | None = None) -> FileInfo:
    """Spares a plain file the copy, and the journey too if the master has it."""
    if is_in_bucket(source):
        return CloudClient(client).borrow(printable(source))
    if is_for_the_master(source):
        file = client.fetch(printable(source.removeprefix(ON_MASTER)))
        return FileInfo(name=printable(name or source.partition("?")[0]), **file.model_dump())
    with scratch_store() as store:
        name, path = printable(source_name(source, name)), Path(source)
        if source != "-" and os.path.isfile(source):  # noqa: PTH113
            open_input(source, name).close()
        else:
            path = store.path(store_input(store, source, max_bytes).file)
        try:
            return client.upload(path, name, unless_held=True)
        except TooLargeError as error:
            raise InputError(str(error), source=name) from None


@contextmanager
def submitted(
    client: Client,
    files: Sequence[FileInfo],
    fields: Mapping[str, Any],
    arguments: argparse.Namespace,
) -> Iterator[list[Job]]:
    """Ctrl-C cancels the jobs. A terminal or a master that goes away leaves them running.

    `arguments` gives the flags for the cloud. With --cloud-plan, the command ends here.
    """
    wishes = checked_wishes(arguments, [*files, *fields.get("attachments", {}).values()])
    if vars(arguments).get("cloud_plan"):
        show_plans(client, [job_request([file], fields, wishes) for file in files])
        raise SystemExit(0 if files else 2)
    jobs: list[Job] = []
    unanswered = None
    try:
        for start in range(0, len(files), MAX_FILES_PER_REQUEST):
            unanswered = job_request(files[start : start + MAX_FILES_PER_REQUEST], fields, wishes)
            jobs += client.submit(unanswered)
            unanswered = None
        yield jobs
    except KeyboardInterrupt as stop:
        if stop.args != (signal.SIGHUP,):
            _cancel(client, jobs, unanswered)
        raise
    except (UnreachableError, ForbiddenError):
        _say_left_behind(jobs)
        raise
    except HelixboxError:
        if unanswered:  # A later batch was refused, and a command submits all or nothing.
            _cancel(client, jobs, None)
        raise


def _cancel(client: Client, jobs: list[Job], unanswered: JobRequest | None) -> None:
    client.transport.patience, client.transport.read_seconds = 0, CANCEL_SECONDS
    try:
        # Only the reply tells which jobs a request made, and its key makes asking again safe.
        left = jobs + (client.submit(unanswered) if unanswered else [])
        for job in reversed(left):  # last first, so that none starts in the place of another
            with suppress(ConflictError, NotFoundError):
                client.cancel(job.id)
    except HelixboxError as error:
        note(f"could not cancel: {error}")
        _say_left_behind(jobs)


def _say_left_behind(jobs: Sequence[Job]) -> None:
    if jobs:
        ids = " ".join(str(job.id) for job in jobs)
        note(f"the master keeps what was submitted. See 'helixbox jobs wait {ids}'")


def _hand_over(jobs: Sequence[Job], targets: Collection[str]) -> None:
    print_lines(str(job.id) for job in jobs)
    if jobs and set(targets) - {"-"}:
        note("--detach writes no results. Get them with 'helixbox jobs download'")
