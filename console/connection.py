"""What `helixbox jobs`, `boards` and `users` share: finding the master, and their actions."""

import argparse
import os
import re
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from helixbox.console.messages import report
from helixbox.daemon.protocol.client import Client
from helixbox.daemon.protocol.replies import as_bad_input
from helixbox.daemon.protocol.transport import UnreachableError, base_url
from helixbox.daemon.state_folder import StateFolder, local_state
from helixbox.systemd import ADMIN_GROUPS, CONSOLE_SOCKET, MASTER_STATE, is_installed
from helixbox.tasks.errors import HelixboxError, InputError

T = TypeVar("T")

Action = Callable[[argparse.Namespace], int | None]

_ANSWER_SECONDS = 30
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Command:
    """A command with actions, of which `list` is the default. Flags go before or after one."""

    def __init__(self, name: str, description: str, listing: Action, about_listing: str) -> None:
        self._parser = argparse.ArgumentParser(
            f"helixbox {name}", description=description, allow_abbrev=False
        )
        self._actions = self._parser.add_subparsers(title="actions", metavar="ACTION")
        self._defaults: dict[str, Any] = {"run": listing, "server": None, "state": None}
        add_master_flags(self._parser)
        self._listing = self.action("list", listing, f"{about_listing} (the default)")
        self.listing_flag("--json", False, action="store_true", help="print JSON")

    def action(self, name: str, run: Action, about: str) -> argparse.ArgumentParser:
        parser = self._actions.add_parser(name, help=about, description=about, allow_abbrev=False)
        parser.set_defaults(run=run)
        add_master_flags(parser)
        return parser

    def listing_flag(self, flag: str, default: object, **settings: Any) -> None:
        for parser in (self._parser, self._listing):
            added = parser.add_argument(flag, default=argparse.SUPPRESS, **settings)
        self._defaults[added.dest] = default

    def run(self, words: list[str]) -> int:
        arguments = self._parser.parse_args(words, argparse.Namespace(**self._defaults))
        with as_bad_input():
            return arguments.run(arguments) or 0


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")


def seconds(text: str) -> int:
    if not (parts := re.fullmatch(r"([0-9]{1,9})([smhd])", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 30m, 12h or 7d")
    return int(parts[1]) * _SECONDS_IN[parts[2]]


def for_each(things: Iterable[T], act: Callable[[T], object]) -> int:
    """A refusal stops none of the others. Returns the exit status."""
    status = 0
    for thing in things:
        try:
            act(thing)
        except UnreachableError:
            raise
        except HelixboxError as error:
            status = max(status, report(error))
    return status


def client_of(server: str) -> Client:
    if not (token := os.environ.get("HELIXBOX_TOKEN")):
        with suppress(HelixboxError):
            url, token = _ask_installed_master()
            if base_url(server).replace("//localhost:", "//127.0.0.1:") == url:
                return Client(url, token)
        remedy = "Set HELIXBOX_TOKEN; an admin makes one with 'helixbox users token NAME'."
        raise InputError("the master asks for a token", remedy=remedy)
    return Client(server, token)


def named_server(arguments: argparse.Namespace) -> str | None:
    """None means the master on this machine. Either flag beats the environment."""
    if arguments.server and arguments.state:
        raise InputError("--server and --state name two masters", remedy="Give one of them.")
    if arguments.server is None and arguments.state is None:
        return os.environ.get("HELIXBOX_SERVER") or None
    return arguments.server or None


def named_state(arguments: argparse.Namespace) -> StateFolder:
    return StateFolder(arguments.state or local_state())


@contextmanager
def connect(arguments: argparse.Namespace) -> Iterator[Client]:
    server = named_server(arguments)
    with closing(client_of(server) if server else _local_client(named_state(arguments))) as client:
        yield client


def is_installed_master(state: StateFolder) -> bool:
    return state.path == MASTER_STATE and is_installed()


def _ask_installed_master() -> tuple[str, str]:
    """Its URL, and the admin's token."""
    with socket.socket(socket.AF_UNIX) as master:
        master.settimeout(_ANSWER_SECONDS)
        try:
            master.connect(str(CONSOLE_SOCKET))
            with master.makefile() as answer:
                words = answer.read().split()
        except OSError:
            remedy = "Start it with 'sudo systemctl start helixbox', or run 'helixbox doctor'"
            raise UnreachableError(f"the master is not running. {remedy}") from None
    if not words:
        raise InputError(
            f"your account is in neither of the groups {' and '.join(ADMIN_GROUPS)}",
            remedy="Ask to be added, or give --server localhost and set HELIXBOX_TOKEN.",
        )
    url, token = words
    return url, token


def _local_client(state: StateFolder) -> Client:
    if is_installed_master(state):
        return Client(*_ask_installed_master())
    try:
        url, token = (path.read_text(errors="replace") for path in (state.url, state.admin_token))
    except FileNotFoundError:
        remedy = "Start it with 'helixbox serve', or name another with --server or --state."
        raise HelixboxError(f"no master is running on {state.path}. {remedy}") from None
    except OSError as error:
        remedy = "Run this as the master's account, or give --server and set HELIXBOX_TOKEN."
        problem = f"cannot be read ({error.strerror})"
        raise InputError(problem, source=error.filename, remedy=remedy) from None
    return Client(url, token)


def add_master_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--server",
        metavar="URL",
        default=argparse.SUPPRESS,
        help="the master, with a token in HELIXBOX_TOKEN (default: HELIXBOX_SERVER, if set)",
    )
    parser.add_argument(
        "--state",
        metavar="DIR",
        type=Path,
        default=argparse.SUPPRESS,
        help="otherwise, the state folder of the master on this machine",
    )
