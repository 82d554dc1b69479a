"""Who may see a page: sign-in, CSRF, rate limits and the content security policy."""

import re
import secrets
from dataclasses import dataclass
from typing import Any, cast

from flask import Blueprint, Flask, current_app, redirect, request, session, url_for
from flask.sessions import SecureCookieSessionInterface
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user
from flask_talisman import Talisman
from flask_wtf import CSRFProtect
from flask_wtf.csrf import CSRFError
from werkzeug import Response
from werkzeug.exceptions import Unauthorized

from helixbox.daemon.accounts import SESSION_SECONDS
from helixbox.daemon.errors import ForbiddenError
from helixbox.daemon.protocol.accounts import User
from helixbox.daemon.services import Services
from helixbox.daemon.state_folder import StateFolder
from helixbox.tasks.durable import replacing

MAX_FORM_BYTES = 1_000_000
MAX_PIECE_BYTES = 64 << 20  # of an upload, which is all that comes by PUT
WRONG_SECRETS = "10 per minute"
# Dropping a thousand files at once takes some three thousand requests.
REQUESTS = "6000 per minute"

POLICY = {
    "default-src": "'self'",
    "img-src": "'self' data: blob:",
    "object-src": "'none'",
    "base-uri": "'none'",
    "form-action": "'self'",
    "frame-ancestors": "'none'",
}

_ASK_FOR_A_SECRET = ("entry.sign_in", "entry.set_up", "account.change_password")
_guarded: set[str] = set()


def services() -> Services:
    return cast(Services, current_app.extensions["services"])


def user() -> User:
    """On a guarded page."""
    return cast(User, current_user.user)


def guarded_blueprint(name: str, module: str, *, admins_only: bool = False) -> Blueprint:
    """Routes for those who are signed in. Its module's `templates` folder is searched too."""
    blueprint = Blueprint(name, module, template_folder="templates")
    _guarded.add(name)

    @blueprint.before_request
    def guard() -> Response | None:
        request.max_content_length = MAX_PIECE_BYTES if request.method == "PUT" else MAX_FORM_BYTES
        if not (visitor := signed_in()):
            if request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
                return redirect(url_for("entry.sign_in", next=request.full_path.rstrip("?")))
            raise Unauthorized("You are signed out. Sign in again, and repeat this.")
        if admins_only:
            require_admin(visitor)
        return None

    return blueprint


def require_admin(account: User) -> None:
    if not account.is_admin:
        raise ForbiddenError("only an admin may do this")


def signed_in() -> User | None:
    """A request that changes something must also carry the page's CSRF token."""
    if not current_user.is_authenticated:
        return None
    check_origin()
    return user()


def check_origin() -> None:
    try:
        current_app.extensions["csrf"].protect()
    except CSRFError:
        problem = "this page is out of date, or the request came from another site"
        raise ForbiddenError(problem, remedy="Reload the page and try again.") from None


def sign_in(account: User) -> None:
    sign_out()
    session.permanent = True
    login_user(_Visitor(services().accounts.open_session(account), account))


def sign_out() -> None:
    if current_user.is_authenticated:
        services().accounts.close_session(current_user.id)
    logout_user()
    session.clear()


def local_address(given: str | None, otherwise: str) -> str:
    """Where a form says to go next, unless that is another site."""
    return given if given and re.fullmatch(r"/(?!/)[!-\[\]-~]*", given) else otherwise


def protect(app: Flask, master: Services) -> None:
    """Call once the pages' routes are added."""
    app.extensions["services"] = master
    app.session_interface = _Cookies()
    app.config.update(
        SECRET_KEY=_cookie_key(StateFolder(master.settings.state)),
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=SESSION_SECONDS,
        WTF_CSRF_CHECK_DEFAULT=False,  # tokens need none, and an upload must not be read as a form
        WTF_CSRF_TIME_LIMIT=None,
    )
    CSRFProtect(app)
    logins = LoginManager(app)
    logins.session_protection = None  # a phone's address changes as it moves
    logins.user_loader(_visitor)
    # HSTS would lock out a browser that has yet to fetch the authority over plain HTTP.
    Talisman(
        app,
        force_https=False,
        strict_transport_security=False,
        session_cookie_secure=False,
        content_security_policy=POLICY,
        referrer_policy="same-origin",
        permissions_policy={},
    )
    _limit_rates(app)


def _limit_rates(app: Flask) -> None:
    limiter = Limiter(
        lambda: current_user.get_id() or get_remote_address(),
        app=app,
        application_limits=[REQUESTS],
        application_limits_exempt_when=lambda: request.blueprint not in _guarded,
        storage_uri="memory://",
    )
    few_mistakes = limiter.shared_limit(
        WRONG_SECRETS,
        "secrets",
        key_func=get_remote_address,
        methods=["POST"],
        deduct_when=lambda reply: reply.status_code == 422,
        error_message="Too many wrong tries. Wait a minute, then try again.",
    )
    for name in _ASK_FOR_A_SECRET:
        view: Any = app.view_functions[name]
        app.view_functions[name] = few_mistakes(view)


@dataclass(eq=False)
class _Visitor(UserMixin):  # type: ignore[misc]
    """Flask-Login's id is the session's secret, so that the master can end a session."""

    id: str
    user: User


def _visitor(secret: str) -> _Visitor | None:
    holder = services().accounts.session_holder(secret)
    return _Visitor(secret, holder) if holder else None


class _Cookies(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure

    def get_cookie_name(self, app: Flask) -> str:
        """A browser lets no plain page replace a secure cookie of the same name."""
        return "__Host-helixbox" if request.is_secure else "helixbox"


def _cookie_key(state: StateFolder) -> bytes:
    if not state.cookie_key.exists():
        with replacing(state.cookie_key) as stream:
            stream.write(secrets.token_bytes(32))
    return state.cookie_key.read_bytes()
