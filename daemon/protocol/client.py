"""The client of the users' API. A refusal is raised as the error that caused it on the master."""

import hashlib
import secrets
import time
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, Literal, TypeVar, cast
from urllib.parse import quote, urlencode

from pydantic import BaseModel, TypeAdapter
from urllib3 import BaseHTTPResponse

from helixbox.daemon.errors import NotFoundError
from helixbox.daemon.protocol.accounts import (
    IssuedToken,
    NewToken,
    NewUser,
    Token,
    User,
    UserChange,
)
from helixbox.daemon.protocol.models import (
    Board,
    Checkup,
    DatabaseInfo,
    FileInfo,
    Job,
    JobRequest,
    JobState,
    LogLine,
    MasterCheckup,
    ModuleInfo,
    NewModule,
)
from helixbox.daemon.protocol.replies import (
    MAX_JOBS_PER_REPLY,
    BoardChange,
    FetchRequest,
    FetchState,
    IssuedJoinToken,
    JobEstimate,
    JobList,
    JobPage,
    JobStatus,
    JoinTokenRequest,
    SequenceRequest,
    Upload,
)
from helixbox.daemon.protocol.transport import Transport
from helixbox.tasks.errors import HelixboxError
from helixbox.tasks.store import CHUNK_BYTES, describe_stream

T = TypeVar("T")

BoardAction = Literal["adopt", "drain", "resume", "ban", "reboot", "poweroff"]

_FETCH_POLL_SECONDS = 0.5


class Client:
    """`server` is a URL or HOST[:PORT]. Close it when done."""

    def __init__(self, server: str, token: str) -> None:
        self.transport = Transport(server, token)

    def close(self) -> None:
        self.transport.close()

    def upload(self, path: Path, name: str, *, unless_held: bool = False) -> FileInfo:
        """`name` is what the job's messages will call the file."""
        with path.open("rb") as file:
            digest = describe_stream(file).digest
            if unless_held:
                with suppress(NotFoundError):
                    held = self._call("GET", f"/uploads/{digest}", Upload)
                    return FileInfo(name=name, digest=held.digest, size=held.size)
            stored = self.transport.exchange(
                "POST",
                "/uploads",
                lambda reply: Upload.model_validate_json(reply.read()),
                body=file,
                headers={
                    "Content-Length": str(file.tell()),
                    "Content-Type": "application/octet-stream",
                },
            )
        if stored.digest != digest:
            raise HelixboxError(f"{name} was damaged on its way to the master. Try again")
        return FileInfo(name=name, digest=stored.digest, size=stored.size)

    def fetch(self, source: str) -> Upload:
        """Has the master read a path or URL. Each reply waits a moment for the file."""
        request = FetchRequest(source=source)
        while not (file := self._call("POST", "/fetches", FetchState, request).file):
            time.sleep(_FETCH_POLL_SECONDS)
        return file

    def submit(self, request: JobRequest) -> list[Job]:
        """However often the request has to be sent, its jobs are made once."""
        key = request.idempotency_key or secrets.token_hex(16)
        keyed = request.model_copy(update={"idempotency_key": key})
        return self._call("POST", "/jobs", JobList, keyed).jobs

    def estimates(self, request: JobRequest) -> list[JobEstimate]:
        return self._call("POST", "/estimates", list[JobEstimate], request)

    def jobs(self, *, state: JobState | None = None, limit: int) -> Iterator[Job]:
        """Newest first."""
        before = None
        while limit > 0:
            query = {"state": state, "before": before, "limit": min(limit, MAX_JOBS_PER_REPLY)}
            given = {key: value for key, value in query.items() if value is not None}
            page = self._call("GET", f"/jobs?{urlencode(given)}", JobPage)
            yield from page.jobs
            before = page.next_before
            limit = 0 if before is None else limit - len(page.jobs)

    def job(self, job_id: int) -> Job:
        return self._call("GET", f"/jobs/{job_id}", Job)

    def progress(self, job_ids: Iterable[int]) -> list[JobStatus]:
        return self._call("GET", f"/progress?jobs={','.join(map(str, job_ids))}", list[JobStatus])

    def log(self, job_id: int) -> list[LogLine]:
        return self._call("GET", f"/jobs/{job_id}/log", list[LogLine])

    def download(self, job: Job, kind: str, target: IO[bytes]) -> None:
        """Replaces the content of `target`. If this raises, that content is of no use."""

        def receive(reply: BaseHTTPResponse) -> str:
            digest = hashlib.sha256()
            target.seek(0)
            target.truncate()
            for chunk in reply.stream(CHUNK_BYTES):
                digest.update(chunk)
                target.write(chunk)
            return digest.hexdigest()

        digest = self.transport.exchange("GET", f"/jobs/{job.id}/outputs/{_part(kind)}", receive)
        if digest != job.outputs[kind].digest:
            raise HelixboxError(
                f"the {kind} of job {job.id} arrived damaged. "
                "Download it again; if that does not help, rerun the job"
            )

    def cancel(self, job_id: int) -> Job:
        return self._call("POST", f"/jobs/{job_id}/cancel", Job)

    def rerun(self, job_id: int) -> Job:
        return self._call("POST", f"/jobs/{job_id}/rerun", Job)

    def delete_job(self, job_id: int) -> None:
        self._delete(f"/jobs/{job_id}")

    def databases(self) -> list[DatabaseInfo]:
        return self._call("GET", "/databases", list[DatabaseInfo])

    def remove_database(self, name: str) -> None:
        self._delete(f"/databases/{_part(name)}")

    def extract(self, name: str, ids: list[str] | None, target: IO[bytes]) -> None:
        """Writes FASTA. If this raises, what was written is of no use."""
        self.transport.exchange(
            "POST",
            f"/databases/{_part(name)}/sequences",
            lambda reply: target.writelines(reply.stream(CHUNK_BYTES)),
            body=SequenceRequest(ids=ids).model_dump_json().encode(),
            headers={"Content-Type": "application/json"},
        )

    def modules(self) -> list[ModuleInfo]:
        return self._call("GET", "/modules", list[ModuleInfo])

    def add_module(self, new: NewModule) -> ModuleInfo:
        return self._call("POST", "/modules", ModuleInfo, new)

    def remove_module(self, name: str, version: str) -> None:
        self._delete(f"/modules/{_part(name)}/{_part(version)}")

    def boards(self) -> list[Board]:
        return self._call("GET", "/boards", list[Board])

    def act_on_board(self, board: str, action: BoardAction) -> Board:
        return self._call("POST", f"/boards/{_part(board)}/{action}", Board)

    def checkup(self, board: str) -> Checkup:
        return self._call("GET", f"/boards/{_part(board)}/checkup", Checkup)

    def master_checkup(self) -> MasterCheckup:
        return self._call("GET", "/checkup", MasterCheckup)

    def master_log(self) -> list[LogLine]:
        return self._call("GET", "/log", list[LogLine])

    def rename_board(self, board: str, change: BoardChange) -> Board:
        return self._call("PATCH", f"/boards/{_part(board)}", Board, change)

    def remove_board(self, board: str) -> None:
        self._delete(f"/boards/{_part(board)}")

    def join_token(self, request: JoinTokenRequest) -> str:
        return self._call("POST", "/join-tokens", IssuedJoinToken, request).token

    def provisioning(self, path: str, kind: type[T], body: BaseModel | None = None) -> T:
        """A GET under /provisioning or, with a body, a POST."""
        return self._call("POST" if body else "GET", f"/provisioning/{path}", kind, body)

    def me(self) -> User:
        return self._call("GET", "/me", User)

    def users(self) -> list[User]:
        return self._call("GET", "/users", list[User])

    def create_user(self, new: NewUser) -> User:
        return self._call("POST", "/users", User, new)

    def update_user(self, name: str, change: UserChange) -> User:
        return self._call("PATCH", f"/users/{_part(name)}", User, change)

    def delete_user(self, name: str) -> None:
        self._delete(f"/users/{_part(name)}")

    def tokens(self, name: str) -> list[Token]:
        return self._call("GET", f"/users/{_part(name)}/tokens", list[Token])

    def create_token(self, name: str, new: NewToken) -> IssuedToken:
        return self._call("POST", f"/users/{_part(name)}/tokens", IssuedToken, new)

    def revoke_token(self, token_id: int) -> None:
        self._delete(f"/tokens/{token_id}")

    def _call(self, method: str, path: str, kind: type[T], body: BaseModel | None = None) -> T:
        result: T = self.transport.exchange(
            method,
            path,
            lambda reply: _adapter(cast(Hashable, kind)).validate_json(reply.read()),
            body=body.model_dump_json(exclude_unset=True).encode() if body else None,
            headers={"Content-Type": "application/json"} if body else None,
        )
        return result

    def _delete(self, path: str) -> None:
        self.transport.exchange("DELETE", path, lambda reply: reply.read())


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _part(name: str) -> str:
    """A name as one part of a path. Servers take even an escaped slash for a separator."""
    if not name.strip(".") or "/" in name:
        raise NotFoundError(f"nothing is called {name!r}")
    return quote(name, safe="", errors="replace")
