"""The boards and their history, the first run's steps, and how to reach the master."""

import time
from typing import Any

import segno
from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from helixbox.daemon.history import SPANS, WHOLE_CLUSTER, combined, values_of
from helixbox.daemon.protocol.models import Board, JobRequest
from helixbox.tasks.errors import InputError
from helixbox.web.api import boards as api
from helixbox.web.pages.access import (
    guarded_blueprint,
    local_address,
    require_admin,
    services,
    user,
)
from helixbox.web.pages.charts import VIEW_BOX, charts_of
from helixbox.web.pages.https import door, secure_url
from helixbox.web.pages.rendering import sentence
from helixbox.web.pages.starting import start_job, uploaded
from helixbox.web.pages.submit import EXAMPLE, example_text

_SPANS = dict(zip(SPANS, ("10 minutes", "hour", "day"), strict=True))
_DONE = {
    "adopt": "{} is adopted, and will connect in a moment.",
    "drain": "{} will finish its tasks, and take no more.",
    "resume": "{} takes tasks again.",
    "ban": "{} is banned.",
    "remove": "{} is removed.",
}

pages = guarded_blueprint("cluster", __name__)
pages.add_app_template_global(values_of)


@pages.get("/cluster")
def show() -> str:
    boards = _boards()
    present = [board.presence for board in boards if board.presence]
    return render_template(
        "cluster.html",
        boards=boards,
        present=present,
        total=combined([values_of(each) for each in present]),
        jobs=services().jobs.counts(),
        problem=services().cluster.problem(),
        **_history(WHOLE_CLUSTER),
    )


@pages.get("/cluster/boards/<board_id>")
def show_board(board_id: str, **more: object) -> str:
    board = api.get_board(services(), board_id)
    return render_template("board.html", board=board, **more, **_history(board.id))


@pages.post("/cluster/boards/<board_id>/<any(adopt, drain, resume, ban, remove):action>")
def act(board_id: str, action: str) -> ResponseReturnValue:
    require_admin(user())
    name = services().boards.find(board_id).name
    getattr(api, f"{action}_board")(services(), board_id)
    flash(_DONE[action].format(name))
    back = None if action == "remove" else request.form.get("next")
    return redirect(local_address(back, url_for(".show")), 303)


@pages.post("/cluster/boards/<board_id>/rename")
def rename(board_id: str) -> ResponseReturnValue:
    require_admin(user())
    try:
        services().boards.rename(board_id, request.form["name"].strip())
    except InputError as error:
        return show_board(board_id, errors={"name": sentence(str(error))}), 422
    return redirect(url_for(".show_board", board_id=board_id), 303)


@pages.get("/welcome")
def welcome() -> str:
    require_admin(user())
    return render_template("welcome.html", boards=_boards(), **_ways_in())


@pages.post("/welcome/example")
def run_example() -> ResponseReturnValue:
    return start_job(JobRequest(analysis="align", inputs=[uploaded(EXAMPLE, [example_text()])]))


@pages.get("/connect")
def connect() -> str:
    server = secure_url() if door().tls else request.host_url.rstrip("/")
    return render_template("connect.html", server=server, authority=door().authority, **_ways_in())


def _boards() -> list[Board]:
    """Those that wait for an admin come first."""
    return sorted(api.list_boards(services()), key=lambda board: board.state != "pending")


def _history(board_id: str) -> dict[str, Any]:
    span = request.args.get("span", type=int)
    span = span if span in _SPANS else SPANS[0]
    charts = charts_of(services().history.series(board_id, span, time.monotonic()))
    return {"charts": charts, "span": span, "spans": _SPANS, "view_box": VIEW_BOX}


def _ways_in() -> dict[str, Any]:
    for_phones = door().url_for_phones()
    code = for_phones and segno.make_qr(for_phones).svg_data_uri(light="white", omitsize=True)
    return {"urls": door().urls(), "qr_code": code}
