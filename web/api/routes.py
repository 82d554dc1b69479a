"""Declares routes, and turns each into a Flask view that checks the caller and the request."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from flask import Response, request
from pydantic import BaseModel, TypeAdapter
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from helixbox.daemon.errors import TooLargeError
from helixbox.daemon.protocol.accounts import User
from helixbox.daemon.protocol.replies import as_bad_input
from helixbox.daemon.services import Services
from helixbox.web.pages.access import require_admin, signed_in

Handler = TypeVar("Handler", bound=Callable[..., Any])

MAX_JSON_BYTES = 8_000_000


@dataclass(frozen=True)
class Route:
    """The handler's arguments are filled by name: `services`; `user`, the token's holder; `body`
    and `query`, checked against their models; `stream`, the raw body; and the parts of the path.

    It returns what is sent as JSON, None for an empty reply, or a Response that holds a file.
    """

    method: str
    path: str
    handler: Callable[..., Any]
    admins_only: bool
    creates: bool

    @cached_property
    def arguments(self) -> dict[str, Any]:
        parameters = inspect.signature(self.handler).parameters
        return {name: parameter.annotation for name, parameter in parameters.items()}

    @cached_property
    def returns(self) -> Any:
        return inspect.signature(self.handler).return_annotation

    @cached_property
    def reply(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.returns)

    @property
    def status(self) -> int:
        return 204 if self.returns is None else 201 if self.creates else 200

    def answer(self, services: Services, **given: Any) -> Response:
        user = caller(services)
        if self.admins_only:
            require_admin(user)
        given |= {"services": services, "user": user}
        with as_bad_input():
            if model := self.arguments.get("query"):
                given["query"] = model.model_validate(request.args.to_dict())
            if model := self.arguments.get("body"):
                given["body"] = _json_body(model)
        if "stream" in self.arguments:
            given["stream"] = request.stream
        result = self.handler(**{name: given[name] for name in self.arguments})
        if isinstance(result, Response):
            return result
        text = None if result is None else self.reply.dump_json(result)
        return Response(text, self.status, mimetype="application/json")


class Routes(list[Route]):
    def add(
        self, method: str, path: str, *, admins_only: bool = False, creates: bool = False
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Route(method, path, handler, admins_only, creates))
            return handler

        return register


def caller(services: Services) -> User:
    """The token's holder or, for the pages' own scripts, whoever is signed in."""
    given = request.authorization
    if not given and (visitor := signed_in()):
        return visitor
    token = given.token if given and given.type == "bearer" else None
    if user := token and services.accounts.authenticate(token):
        return user
    problem = (
        "the token is wrong, or was revoked. Ask an admin for a new one."
        if token
        else "this needs a token, in the header 'Authorization: Bearer TOKEN'"
    )
    raise Unauthorized(problem, www_authenticate=WWWAuthenticate("bearer"))


def _json_body(model: type[BaseModel]) -> BaseModel:
    """The content type is not asked for, because `curl -d` names a wrong one."""
    text = bytearray()
    size = request.content_length or 0
    while size <= MAX_JSON_BYTES and (more := request.stream.read(1 << 16)):
        text += more
        size = len(text)
    if size > MAX_JSON_BYTES:
        raise TooLargeError(f"the request is over the limit of {MAX_JSON_BYTES // 10**6} MB")
    return model.model_validate_json(text or b"{}")
