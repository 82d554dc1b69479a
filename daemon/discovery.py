"""mDNS: masters and boards announce themselves, and boards look for masters.

Anyone can announce anything, so a find only suggests an address to try. IPv4 only.
"""

import asyncio
import ipaddress
import logging
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import psutil
import zeroconf
from zeroconf import (  # type: ignore[attr-defined]
    AddressResolverIPv4,  # documented, but left out of __all__
    DNSQuestionType,
    IPVersion,
    ServiceBrowser,
    ServiceInfo,
    Zeroconf,
)
from zeroconf.asyncio import AsyncZeroconf

from helixbox.daemon.protocol.joining import own_versions

MASTER_SERVICE = "_helixbox._tcp.local."
BOARD_SERVICE = "_helixbox-board._tcp.local."

ADDRESS_CHECK_SECONDS = 2.0
# A browser soon stops asking, and would miss a master that a mended cable brings back.
BROWSE_SECONDS = 10.0
MAX_MASTERS = 16

_RIVAL_SECONDS = 0.5  # for which a name's further answers are awaited
_IP_MULTICAST_ALL = 49  # from <linux/in.h>
_log = logging.getLogger(__name__)
# It warns, with a traceback, whenever its goodbye cannot leave from an address that has gone.
logging.getLogger("zeroconf").setLevel(logging.ERROR)


def announce_master(
    host: str, board_port: int, web_port: int, fingerprint: str
) -> AbstractContextManager[None]:
    properties = {"fingerprint": fingerprint, "web_port": str(web_port)}
    return _announce(host, MASTER_SERVICE, f"helixbox-{fingerprint[:8]}", board_port, properties)


def announce_board(host: str, board_id: str) -> AbstractContextManager[None]:
    """It names no port, since a board takes connections from its own master alone."""
    return _announce(host, BOARD_SERVICE, f"board-{board_id[:8]}", 0, {"id": board_id})


def announce_pages(
    host: str, name: str, port: int, *, secure: bool
) -> AbstractContextManager[None]:
    """Makes NAME.local resolve, and lists the pages in programs that browse for sites."""
    service = "_https._tcp.local." if secure else "_http._tcp.local."
    return _announce(host, service, name, port, {"path": "/"}, server=name)


def resolve_local(host: str, names: Iterable[str], seconds: float) -> dict[str, list[str]]:
    """The addresses of those NAME.local that answer on the networks that `host` stands for.

    A stock board announces no service, but answers to its name. Boards that start together can
    hold one name, until they hear of each other.
    """

    async def ask(asker: Zeroconf, name: str) -> list[str]:
        with suppress(zeroconf.Error):
            resolver = AddressResolverIPv4(f"{name}.")
            if await resolver.async_request(asker, 1000 * seconds, DNSQuestionType.QM):
                await asyncio.sleep(_RIVAL_SECONDS)
                resolver.load_from_cache(asker)
            return resolver.parsed_addresses(IPVersion.V4Only)
        return []

    async def ask_all() -> list[list[str]]:
        async with AsyncZeroconf(sorted(addresses), ip_version=IPVersion.V4Only) as asker:
            return await asyncio.gather(*(ask(asker.zeroconf, name) for name in wanted))

    addresses, wanted = own_addresses(host), list(names)
    if not (addresses and wanted):
        return {}
    try:
        answers = asyncio.run(ask_all())
    except OSError as error:
        _log.warning("cannot ask for names by mDNS: %s", error)
        return {}
    return {name: sorted(found) for name, found in zip(wanted, answers, strict=True) if found}


class MasterFinder:
    """Browses from the first call of `find` until `close`."""

    def __init__(self) -> None:
        self._zeroconf: Zeroconf | None = None
        self._addresses: set[str] = set()
        self._renew_at = 0.0
        self._names: dict[str, None] = {}
        self._heard = threading.Event()

    def find(self, *, wait: float) -> list[tuple[str, int]]:
        """The boards' listeners of the masters heard of, waiting only if there is none."""
        addresses = own_addresses("0.0.0.0")
        if addresses != self._addresses or time.monotonic() > self._renew_at:
            self._browse(addresses)
        self._heard.wait(wait)
        found: list[tuple[str, int]] = []
        for name in list(self._names)[:MAX_MASTERS]:
            with suppress(zeroconf.Error):  # a name that breaks the rules
                info = ServiceInfo(MASTER_SERVICE, name)
                if self._zeroconf and info.request(self._zeroconf, 300, DNSQuestionType.QM):
                    hosts = info.parsed_addresses(IPVersion.V4Only)[:1]
                    found += [(host, info.port) for host in hosts if info.port]
        return found

    def close(self) -> None:
        if self._zeroconf:
            self._browser.cancel()
            self._zeroconf.close()
            self._zeroconf = None

    def _browse(self, addresses: set[str]) -> None:
        self.close()
        self._names.clear()
        self._heard.clear()
        self._addresses, self._renew_at = addresses, time.monotonic() + BROWSE_SECONDS
        if not addresses:
            return
        try:
            self._zeroconf = Zeroconf(sorted(addresses), ip_version=IPVersion.V4Only)
        except OSError as error:
            _log.warning("cannot look for a master by mDNS: %s", error)
            return
        # A unicast answer reaches only one of the programs that share the port, such as avahi.
        self._browser = ServiceBrowser(
            self._zeroconf, MASTER_SERVICE, [self._note], question_type=DNSQuestionType.QM
        )

    def _note(self, name: str, state_change: zeroconf.ServiceStateChange, **_: object) -> None:
        if state_change is zeroconf.ServiceStateChange.Removed:
            self._names.pop(name, None)
        else:
            self._names[name] = None
            self._heard.set()


@contextmanager
def _announce(
    host: str, service: str, label: str, port: int, properties: dict[str, str], server: str = ""
) -> Iterator[None]:
    """Each network hears only the address that we have on it."""
    stop = threading.Event()

    def describe(address: str) -> ServiceInfo:
        name = f"{label}-{address.replace('.', '-')}"
        return ServiceInfo(
            service,
            f"{name}.{service}",
            port=port,
            properties={**properties, "version": own_versions().helixbox},
            server=f"{server or name}.local.",
            parsed_addresses=[address],
        )

    def follow_addresses() -> None:
        responders: dict[str, Zeroconf | None] = {}
        while True:
            wanted = set() if stop.is_set() else own_addresses(host)
            for address in wanted - responders.keys():
                responders[address] = _respond(address, describe(address))
            for address in responders.keys() - wanted:
                if responder := responders.pop(address):
                    responder.close()
            if stop.wait(ADDRESS_CHECK_SECONDS) and not responders:
                return

    thread = threading.Thread(target=follow_addresses, name="mdns", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _respond(address: str, info: ServiceInfo) -> Zeroconf | None:
    responder = None
    try:
        responder = Zeroconf([address], ip_version=IPVersion.V4Only)
        # Linux would also hand it the other networks' questions, which it would answer by unicast.
        for reader in responder.engine.readers:
            reader.sock.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 0)
        # The name is unique, so the second spent probing for a rival is saved.
        responder.register_service(info, cooperating_responders=True)
    except (OSError, zeroconf.Error) as error:
        _log.warning("cannot announce by mDNS on %s: %r", address, error)
    return responder


def own_addresses(host: str) -> set[str]:
    """Ours that `host` stands for, on links that are up.

    Never loopback: even for that, zeroconf would open its port on every interface.
    """
    links = psutil.net_if_stats()
    ours = {
        entry.address
        for link, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET and not ipaddress.ip_address(entry.address).is_loopback
        if (stats := links.get(link.partition(":")[0])) and stats.isup
    }
    if host in ("0.0.0.0", "::"):
        return ours
    try:
        return ours & {socket.gethostbyname(host)}
    except OSError:
        return set()
