"""Moves files between a board and the master, over HTTPS with the board's certificate."""

import ssl
import threading
import warnings
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Protocol

import urllib3

from helixbox.daemon.protocol.attempts import Failed, FileMissing, Outcome, Setback
from helixbox.tasks.contract import FileRef
from helixbox.tasks.store import CHUNK_BYTES, read_chunks

STOPPED = Setback("the attempt was stopped")

_TIMEOUT = urllib3.Timeout(connect=5, read=60)
_FULL_DISK_RETRY_SECONDS = 1


class AttemptEndedError(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Mover(Protocol):
    """Where a task's files come from, and where those that it makes go."""

    def download(self, file: FileRef, stop: threading.Event) -> Iterable[bytes] | Path: ...

    def upload(self, file: FileRef, path: Path, stop: threading.Event) -> None: ...


class Transfers:
    def __init__(self, host: str, port: int, context: ssl.SSLContext) -> None:
        # The cluster's certificates are valid in 1970 too.
        warnings.simplefilter("ignore", urllib3.exceptions.SystemTimeWarning)
        self._pool = urllib3.HTTPSConnectionPool(
            host,
            port,
            timeout=_TIMEOUT,
            maxsize=4,
            retries=False,
            ssl_context=context,
            assert_hostname=False,  # the context accepts the master's certificate and no other
        )

    def close(self) -> None:
        self._pool.close()

    def download(self, file: FileRef, stop: threading.Event) -> Iterator[bytes]:
        # The master may first have to fetch it from a cloud, and waits a little for that.
        while (reply := self._request("GET", file, stop)).status == HTTPStatus.ACCEPTED:
            reply.drain_conn()
            if stop.is_set():
                raise AttemptEndedError(STOPPED)
        try:
            if reply.status == HTTPStatus.NOT_FOUND:
                raise AttemptEndedError(FileMissing(file))
            _require_success(reply)
            yield from _until(stop, reply.stream(CHUNK_BYTES))
        except urllib3.exceptions.HTTPError as error:
            raise _broken(error) from error
        finally:
            reply.close()
            reply.release_conn()

    def upload(self, file: FileRef, path: Path, stop: threading.Event) -> None:
        """Waits while the master's disk is full, so that the task's work is not lost."""
        while True:
            reply = self._request("PUT", file, stop, path)
            reply.drain_conn()
            if reply.status != HTTPStatus.INSUFFICIENT_STORAGE:
                _require_success(reply)
                return
            if stop.wait(_FULL_DISK_RETRY_SECONDS):
                raise AttemptEndedError(STOPPED)

    def ask(self, path: str, request: str) -> bytes | None:
        """JSON both ways. None means that there is no answer for now."""
        try:
            reply = self._pool.urlopen("POST", path, body=request.encode())
        except urllib3.exceptions.HTTPError:
            return None
        if reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return None
        if reply.status == HTTPStatus.CONFLICT:
            raise AttemptEndedError(Setback(reply.json()["error"]))
        if reply.status != HTTPStatus.OK:
            raise AttemptEndedError(Failed(f"was refused by the master: {reply.json()['error']}"))
        return reply.data

    def _request(
        self, method: str, file: FileRef, stop: threading.Event, body: Path | None = None
    ) -> urllib3.BaseHTTPResponse:
        def send() -> urllib3.BaseHTTPResponse:
            return self._pool.urlopen(
                method,
                f"/cluster/v1/files/{file.digest}",
                body=_until(stop, read_chunks(body)) if body else None,
                headers={"Content-Length": str(file.size)} if body else {},
                preload_content=False,
            )

        try:
            return send()
        except urllib3.exceptions.HTTPError:
            try:
                return send()  # the master may have just closed an idle connection
            except urllib3.exceptions.HTTPError as error:
                raise _broken(error) from error


def _until(stop: threading.Event, chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        if stop.is_set():
            raise AttemptEndedError(STOPPED)
        yield chunk


def _require_success(reply: urllib3.BaseHTTPResponse) -> None:
    if reply.status >= HTTPStatus.MULTIPLE_CHOICES:
        raise AttemptEndedError(Setback(f"the master refused a file transfer ({reply.reason})"))


def _broken(error: Exception) -> AttemptEndedError:
    return AttemptEndedError(Setback(f"a file transfer broke ({type(error).__name__})"))
