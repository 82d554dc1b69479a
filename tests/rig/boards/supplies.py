"""The container boards' root filesystem and bundle, which are made once and kept in the cache."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

from helixbox.provisioning.bundles import Bundle, write_bundle
from helixbox.provisioning.bundling import debs
from helixbox.provisioning.bundling.own import (
    installed_files,
    read_project,
    write_source,
    write_wheel,
)
from helixbox.provisioning.platforms import TOOLS, Platform
from tests.daemon.cluster import HELIXBOX, ROOT
from tests.rig.toolchain import CACHE, made_once

# What a stock L4T desktop image has too. It has no pip, no venv and no NFS client.
STOCK_PACKAGES = "systemd,systemd-sysv,dbus,openssh-server,sudo,python3,avahi-daemon,iproute2"
STOCK_PACKAGES += ",login,procps,kmod,netbase"
_FOR_SPEED = ["force-unsafe-io", "path-exclude=/usr/share/doc/*", "path-exclude=/usr/share/man/*"]


def kept(name, recipe, make):
    """The path that `make` fills once for this recipe."""
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]
    return made_once(CACHE / f"{digest}-{name}", make)


def own_platform():
    """The boards' Debian is the one whose Python the kernels here were compiled for, if any is."""
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    return Platform("debian", "13" if sys.version_info[:2] == (3, 13) else "12", architecture)


def root_filesystem(codename=None):
    codename = codename or own_platform().release.codename
    command = ["mmdebstrap", "--quiet", "--mode=root", "--variant=apt"]
    command += [f"--include={STOCK_PACKAGES}", *(f"--dpkgopt={each}" for each in _FOR_SPEED)]
    command += ['--customize-hook=rm "$1"/etc/ssh/ssh_host_* "$1"/etc/apt/sources.list', codename]
    return kept(f"root-{codename}", command, lambda path: _run([*command, path]))


def further_debs(*packages):
    """A folder with these and what they need beyond the root, for `dpkg -i FOLDER/*.deb`."""

    def fetch(path):
        apt = debs.Apt(own_platform(), path.with_name("apt"), [], own_sources=False)
        shutil.copy(root_filesystem() / "var/lib/dpkg/status", path.with_name("apt"))
        apt.run("list packages", "apt-get", "update")
        apt.run("fetch packages", "apt-get", "--yes", "--download-only", "install", *packages)
        apt.archives.rename(path)

    return kept("debs", (packages, str(root_filesystem())), fetch)


def built_bundle(platform, *flags):
    """As `helixbox boards bundle` made it, perhaps from earlier code."""
    command = [HELIXBOX, "boards", "bundle", str(platform), *flags]
    inputs = [ROOT / "requirements.lock", *ROOT.glob("provisioning/bundling/*.py")]
    needs = read_project(ROOT)["project"]["dependencies"], TOOLS
    recipe = command[1:], sys.version_info[:2], needs, sorted(map(Path.read_bytes, inputs))
    return kept(f"{platform}.zip", recipe, lambda path: _run([*command, "-o", path]))


@cache
def bundle_file():
    """Has this checkout's code. Call it before entering a namespace: it may need the internet."""
    _scratch.append(scratch := tempfile.TemporaryDirectory())
    return variant(built_bundle(own_platform(), "--no-gpu"), Path(scratch.name, "bundle.zip"))


def variant(bundle, target, *, version=None, edits=None):
    """A copy with this checkout's code, as another version or with `edits`, which maps paths such
    as helixbox/console/main.py to functions of their text."""
    with tempfile.TemporaryDirectory() as scratch, Bundle(bundle) as original:
        folder, contents = Path(scratch), original.manifest.contents
        with zipfile.ZipFile(bundle) as archive:
            archive.extractall(folder, original.manifest.files)
        if contents.compiled:
            files = installed_files(ROOT)
            for path, edit in (edits or {}).items():
                files[path] = edit(files[path].decode()).encode()
            next(folder.glob("wheels/helixbox-*")).unlink()
            contents.version = version or contents.version
            write_wheel(files, contents.version, folder / "wheels")
        else:
            assert (version, edits) == (None, None), (
                "this needs a Debian whose Python runs the tests"
            )
            shutil.rmtree(folder / "source")
            write_source(ROOT, folder / "source")
        write_bundle(folder, contents, target)
    return target


def _run(command):
    subprocess.run(command, check=True, stdout=sys.stderr)


_scratch = []
