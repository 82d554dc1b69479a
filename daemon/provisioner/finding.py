"""Finds machines by the names and addresses that an admin gives. No range is ever swept."""

import ipaddress
import re
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain

from helixbox.daemon.discovery import own_addresses, resolve_local
from helixbox.daemon.protocol.provisioning import Probe
from helixbox.daemon.provisioner.pins import Pins
from helixbox.daemon.provisioner.runs import BOARDS_AT_ONCE
from helixbox.daemon.services import Services
from helixbox.daemon.state_folder import StateFolder
from helixbox.provisioning.host_keys import fingerprint
from helixbox.provisioning.layout import ADMIN_ACCOUNT
from helixbox.provisioning.shell import LoginError, UnreachableError
from helixbox.provisioning.ssh import Login, connect, read_host_key
from helixbox.tasks.errors import HelixboxError, InputError

# The defaults of NVIDIA's tools and guides. Where a name is taken, avahi adds -2, -3 and so on.
STOCK_NAMES = tuple(
    f"{name}{f'-{number}' if number > 1 else ''}.local"
    for name in ("tegra-ubuntu", "ubuntu", "jetson", "nvidia-desktop", "jetson-desktop", "orin")
    for number in range(1, 9)
)
MDNS_SECONDS = 2.5


@dataclass(frozen=True)
class Machine:
    """`pinned` is the key that it must show, if one was confirmed before."""

    address: str
    port: int
    pinned: str | None
    board: str | None

    @property
    def label(self) -> str:
        return f"{self.address}:{self.port}"


def parse_host(text: str) -> tuple[str, int | None]:
    parts = re.fullmatch(r"([A-Za-z0-9][\w.-]{0,252}?)\.?(?::([0-9]{1,5}))?", text.strip(), re.A)
    if parts and 0 < int(parts[2] or 22) < 65536:
        port = int(parts[2]) if parts[2] else None
        if not re.fullmatch(r"[0-9]+\.[0-9.-]+", parts[1]):
            return parts[1], port
        with suppress(ValueError):
            return str(ipaddress.IPv4Address(parts[1])), port
    raise InputError(
        f"{text[:80]!r} is not one machine's name or IPv4 address",
        remedy="Name each board, such as 192.168.1.20 or orin.local; ranges are not searched.",
    )


def locate(services: Services, host: str) -> Machine:
    """A name is tried as a board of the cluster's, then by mDNS, then by DNS."""
    name, port = parse_host(host)
    pinned = Pins(StateFolder(services.settings.state)).read()
    members = [each for each in services.boards.all() if each.id in pinned.boards]
    members.sort(key=lambda each: each.last_seen, reverse=True)
    named = next((each for each in members if each.name == name), None)
    address = named.address if named else _resolve(services, name)
    board = named or next((each for each in members if each.address == address), None)
    if board and port in (None, (access := pinned.boards[board.id]).port):
        return Machine(address, access.port, access.host_key, board.name)
    return Machine(address, port or 22, pinned.hosts.get(f"{address}:{port or 22}"), None)


def probe(services: Services, hosts: Sequence[str]) -> list[Probe]:
    for host in hosts:
        parse_host(host)
    with ThreadPoolExecutor(BOARDS_AT_ONCE) as pool:
        if hosts:
            return list(pool.map(partial(_probe, services), dict.fromkeys(hosts)))
        answers = _ask_mdns(services, STOCK_NAMES)
        found = pool.map(partial(_holders, services), answers, answers.values())
        # One that is just giving up a name has answered to two.
        return list({each.address: each for each in chain.from_iterable(found)}.values())


def _holders(services: Services, name: str, addresses: list[str]) -> list[Probe]:
    """The master may well have such a name itself. A board with Wi-Fi shows one key twice."""
    own = own_addresses("0.0.0.0")
    probes = (_probe(services, each) for each in addresses if each not in own)
    holders = list({each.fingerprint or each.host: each for each in probes}.values())
    if holders and len(addresses) == 1:
        holders[0].host = name
    return holders


def _probe(services: Services, host: str) -> Probe:
    result = Probe(host=host)
    try:
        machine = locate(services, host)
        result.address, result.board = machine.address, machine.board
        shown = read_host_key(machine.address, machine.port)
        result.fingerprint = fingerprint(shown)
        if machine.pinned:
            result.trust = "pinned" if shown == machine.pinned else "changed"
        # A key proves who we are without giving anything away, even to a stranger.
        login = Login(ADMIN_ACCOUNT, key=Pins(StateFolder(services.settings.state)).private_key())
        with (
            suppress(LoginError),
            connect(machine.address, login, host_key=shown, port=machine.port),
        ):
            result.needs_login = False
    except HelixboxError as error:
        result.problem = str(error)
    return result


def _resolve(services: Services, name: str) -> str:
    with suppress(ValueError):
        return str(ipaddress.IPv4Address(name))
    is_local = name.lower().endswith(".local")
    if (is_local or "." not in name) and name != "localhost":
        for addresses in _ask_mdns(services, [name if is_local else f"{name}.local"]).values():
            return addresses[0]
    if not is_local:
        with suppress(OSError, UnicodeError):
            return socket.gethostbyname(name)
    raise UnreachableError(f"no machine answers to the name {name}. Give its address")


def _ask_mdns(services: Services, names: Sequence[str]) -> dict[str, list[str]]:
    settings = services.settings
    return resolve_local(settings.board_host, names, MDNS_SECONDS) if settings.mdns else {}
