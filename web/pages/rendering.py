"""What all templates may use: icons, and sizes and times in words."""

import re
from datetime import datetime, timezone
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path

from flask import Flask, Response, render_template, request
from markupsafe import Markup
from pydantic import ValidationError

from helixbox.daemon.protocol.cloud import money
from helixbox.daemon.protocol.replies import API_PREFIX
from helixbox.daemon.store import size_in_words

BOOTSTRAP = Path(str(distribution("bootstrap-flask").locate_file("flask_bootstrap")))
BOOTSTRAP /= "static/bootstrap5"

_ERROR_TITLES = {
    401: "You are signed out",
    403: "That is not allowed",
    404: "There is nothing here",
    413: "That is too large",
    429: "Too many tries",
    500: "Something went wrong",
    507: "The disk is full",
}


def add_helpers(app: Flask) -> None:
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(icon=icon, release=version("helixbox"))
    app.jinja_env.filters.update(
        size=size_in_words, duration=duration, moment=moment, sentence=sentence, counted=counted
    )
    app.jinja_env.filters["money"] = money


def wants_page() -> bool:
    accepts_html = "text/html" in request.headers.get("Accept", "")
    return accepts_html and not request.path.startswith(API_PREFIX)


def asked_page(usual: int = 1, last: int = 10**9) -> int:
    return min(max(request.args.get("page", usual, type=int), 1), last)


def error_page(words: str, status: int) -> Response:
    title = _ERROR_TITLES.get(status, "That did not work")
    return Response(render_template("error.html", title=title, words=words), status)


def field_errors(error: ValidationError) -> dict[str, str]:
    """A model's complaints, by field, in the words of a form."""
    plainer = {
        "string_pattern_mismatch": "Use letters, digits and _ . @ + - without spaces.",
        "string_too_short": "Use at least {min_length} characters.",
        "string_too_long": "Use at most {max_length} characters.",
    }
    return {
        str(each["loc"][0]): plainer.get(each["type"], "").format(**each.get("ctx", {}))
        or each["msg"].replace("Input", "This")
        for each in error.errors()
    }


@cache
def icon(name: str) -> Markup:
    """One of Bootstrap's icons, inline, since their whole sheet weighs a megabyte."""
    sheet = (BOOTSTRAP / "icons/bootstrap-icons.svg").read_text()
    start = sheet.index(">", sheet.index(f' id="{name}"')) + 1
    shape = sheet[start : sheet.index("</symbol>", start)]
    return Markup(f'<svg class="icon" viewBox="0 0 16 16" aria-hidden="true">{shape}</svg>')


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if minutes else f"{rest} s"
    return f"{minutes // 60} h {minutes % 60} min"


def moment(seconds: float) -> Markup:
    """A script turns it into the reader's own time."""
    when = datetime.fromtimestamp(seconds, timezone.utc)
    return Markup(f'<time datetime="{when:%Y-%m-%dT%H:%M:%SZ}">{when:%d %b %Y, %H:%M} UTC</time>')


def sentence(words: str) -> str:
    """A message as it stands on a page. A file's name at its start keeps its case."""
    if re.match(r"[a-z]+(,? |$)", words):
        words = words[0].upper() + words[1:]
    return words if words.endswith((".", "?", "!")) else words + "."


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
