"""`helixbox modules`."""

import argparse
from functools import partial
from pathlib import Path
from typing import get_args

from helixbox.console.connection import Command, connect
from helixbox.console.remote import upload_large
from helixbox.console.tables import moment, print_json, print_table, size
from helixbox.console.waiting import be_patient
from helixbox.daemon.errors import ForbiddenError
from helixbox.daemon.protocol.models import Architecture, NewModule
from helixbox.formats.archives import MAX_BYTES, pack_folder
from helixbox.tasks.store import scratch_store

_OTHER_NAMES = {"arm64": "aarch64", "amd64": "x86_64", "x86-64": "x86_64"}


def main(words: list[str]) -> int:
    about = "See and manage the programs and data that sweeps can use."
    command = Command("modules", about, _list, "show all modules")
    add = command.action("add", _add, "add a version of a module, for one architecture")
    remove = command.action("remove", _remove, "remove a version, for all architectures")
    for parser in (add, remove):
        parser.add_argument("name", metavar="NAME", type=str.lower)
        parser.add_argument("version", metavar="VERSION")
    add.add_argument("source", metavar="PATH", help="a folder, or a tar or zip archive")
    add.add_argument(
        "--architecture",
        type=lambda text: _OTHER_NAMES.get(text.lower(), text.lower()),
        choices=get_args(Architecture),
        default="any",
        help="of compiled programs: aarch64 for Jetsons (default: any, for data and scripts)",
    )
    return command.run(words)


def _list(arguments: argparse.Namespace) -> None:
    with connect(arguments) as client:
        modules = client.modules()
    if arguments.json:
        print_json(modules)
        return
    rows = [
        (it.name, it.version, it.architecture, size(it.size), it.digest[:12], moment(it.added_at))
        for it in modules
    ]
    print_table([("NAME", "VERSION", "ARCHITECTURE", "SIZE", "SHA-256", "ADDED"), *rows])


def _add(arguments: argparse.Namespace) -> None:
    named = {key: getattr(arguments, key) for key in ("name", "version", "architecture")}
    new = NewModule(**named, digest="0" * 64)  # A bad name is told before the upload.
    with connect(arguments) as client, scratch_store() as store:
        if not client.me().is_admin:
            raise ForbiddenError("only an admin may add a module")
        be_patient(client)
        path = Path(arguments.source)
        if path.is_dir():
            path = store.path(store.create(partial(pack_folder, path)))
        new.digest = upload_large(client, str(path), MAX_BYTES, arguments.source).digest
        client.add_module(new)


def _remove(arguments: argparse.Namespace) -> None:
    with connect(arguments) as client:
        client.remove_module(arguments.name, arguments.version)
