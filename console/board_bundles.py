"""`helixbox boards bundle` and `bundles`."""

import argparse
import tempfile
from pathlib import Path

from urllib3 import BaseHTTPResponse

from helixbox.console.connection import Command, add_json_flag, connect
from helixbox.console.messages import note, tell
from helixbox.console.tables import print_json, print_table, size
from helixbox.daemon.protocol.client import Client
from helixbox.daemon.protocol.provisioning import BundleInfo
from helixbox.formats.output import check_writable, write_output
from helixbox.provisioning.platforms import Platform
from helixbox.tasks.errors import InputError
from helixbox.tasks.store import CHUNK_BYTES, read_chunks


def add_actions(command: Command) -> None:
    about = "with internet, gather what boards of one platform need, and give it to the master"
    add = command.action("bundle", _bundle, about).add_argument
    add(
        "platform",
        metavar="PLATFORM",
        nargs="?",
        help="such as jetpack-6 or ubuntu-24.04-amd64 (default: this machine's)",
    )
    add("-o", "--output", metavar="FILE", type=Path, help="write it here instead")
    add("--from", dest="made", metavar="FILE", type=Path, help="give the master one made with -o")
    add("--source", metavar="DIR", type=Path, help="Helixbox's clone (default: as installed from)")
    add("--no-gpu", dest="gpu", action="store_false", help="leave out pycuda and CUDA")
    for flag, name, metavar, meaning in (
        ("--apt-source", "apt_sources", "LINE", "a further 'deb ...' line, such as NVIDIA's"),
        ("--with", "packages", "PACKAGE", "one that a board's apt must update along with ours"),
        ("--extra", "extras", "NAME", "an optional part of Helixbox"),
    ):
        add(flag, dest=name, metavar=metavar, action="append", default=[], help=meaning)
    add_json_flag(command.action("bundles", _list, "show the master's bundles"))


def fetch_bundle(client: Client, platform: Platform, target: Path) -> None:
    def receive(reply: BaseHTTPResponse) -> None:
        write_output(target, reply.stream(CHUNK_BYTES))

    client.transport.exchange("GET", f"/provisioning/bundles/{platform}", receive)


def _bundle(arguments: argparse.Namespace) -> None:
    from helixbox.provisioning.bundles import Bundle

    if arguments.made:
        if arguments.platform or arguments.output:
            raise InputError("--from takes a bundle as it is", remedy="Give no platform and no -o.")
        with Bundle(arguments.made), connect(arguments) as client:
            _upload(client, arguments.made)
        return
    with tempfile.TemporaryDirectory(prefix="helixbox-") as scratch:
        built = Path(scratch, "bundle.zip")
        if arguments.output:
            check_writable(arguments.output)
            _build(arguments, built)
            write_output(arguments.output, read_chunks(built))
            return
        with connect(arguments) as client:
            client.provisioning("bundles", list[BundleInfo])  # a refusal should come first
            _build(arguments, built)
            _upload(client, built)


def _build(arguments: argparse.Namespace, target: Path) -> None:
    from helixbox.provisioning.bundling import build_bundle
    from helixbox.provisioning.facts import platform_of

    platform = Platform.parse(arguments.platform or str(platform_of(Path("/"))))
    names = ("source", "gpu", "extras", "packages", "apt_sources")
    settings = {name: getattr(arguments, name) for name in names}
    contents = build_bundle(platform, target, tell=tell, **settings)
    if contents.lacking:
        note(f"{platform} has no {' or '.join(contents.lacking)}")
    if not contents.compiled:
        note("this machine differs from the boards, so each will compile the kernels itself")


def _upload(client: Client, path: Path) -> None:
    headers = {"Content-Length": str(path.stat().st_size), "Content-Type": "application/zip"}
    with path.open("rb") as stream:
        taken = client.transport.exchange(
            "POST",
            "/provisioning/bundles",
            lambda reply: BundleInfo.model_validate_json(reply.read()),
            body=stream,
            headers=headers,
        )
    tell(f"the master has Helixbox {taken.release} for {taken.platform} ({size(taken.size)})")


def _list(arguments: argparse.Namespace) -> None:
    with connect(arguments) as client:
        bundles = client.provisioning("bundles", list[BundleInfo])
    if arguments.json:
        print_json(bundles)
        return
    rows = [
        (each.platform, each.release, size(each.size), "" if each.current else "out of date")
        for each in bundles
    ]
    print_table([("PLATFORM", "RELEASE", "SIZE", ""), *rows])
