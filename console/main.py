"""The entry point: picks the command, and turns errors into messages and exit statuses."""

import atexit
import gc
import os
import signal
import sys
import time
from importlib import import_module
from pathlib import Path
from types import FrameType

from helixbox.console.messages import report, tell
from helixbox.tasks.errors import HelixboxError, InputError

# A module is imported only when its command is run. Its function is `main` unless one is named.
COMMANDS = {
    "align": ("helixbox.console.align", "align protein, DNA or RNA sequences"),
    "blastp": ("helixbox.console.blast.search:blastp", "search proteins with proteins"),
    "blastn": ("helixbox.console.blast.search:blastn", "search DNA with DNA"),
    "blastx": ("helixbox.console.blast.search:blastx", "search proteins with translated DNA"),
    "tblastn": ("helixbox.console.blast.search:tblastn", "search translated DNA with proteins"),
    "tblastx": ("helixbox.console.blast.search:tblastx", "search DNA with DNA, both translated"),
    "variants": ("helixbox.console.variants", "call and annotate variants from short reads"),
    "makeblastdb": ("helixbox.console.blast.databases:makeblastdb", "name a database, for scripts"),
    "blastdbcmd": ("helixbox.console.blast.databases:blastdbcmd", "extract sequences by id"),
    "clustalw": ("helixbox.console.clustalw.command", "stand in for ClustalW 2.1, with its flags"),
    "kmers": ("helixbox.console.kmers", "count the words of proteomes or genomes; compare them"),
    "tally": (
        "helixbox.console.tally",
        "count a cohort's reads once, then call and plot from that",
    ),
    "sweep": ("helixbox.console.sweep.command", "run a script for every combination of values"),
    "serve": ("helixbox.console.serve", "run the master, with a worker of its own"),
    "worker": ("helixbox.console.worker", "offer this machine to a master"),
    "jobs": ("helixbox.console.jobs", "see and manage jobs on a master"),
    "db": ("helixbox.console.db", "see and manage a master's databases"),
    "modules": ("helixbox.console.modules", "see and manage the programs and data of sweeps"),
    "boards": ("helixbox.console.boards", "see and manage a master's boards"),
    "cloud": ("helixbox.console.cloud.command", "rent machines when the boards are not enough"),
    "users": ("helixbox.console.users", "see and manage a master's users and tokens"),
    "top": ("helixbox.console.top", "watch a master's boards, queue and logs"),
    "doctor": ("helixbox.console.doctor.command", "check a cluster, and name the remedies"),
    "trust": ("helixbox.console.trust", "trust a master's own HTTPS certificate"),
    "backup": ("helixbox.console.backup", "save the master's state in one file"),
    "restore": ("helixbox.console.restore", "make a master's state from a backup"),
    "completion": ("helixbox.console.completion", "print the script that completes these words"),
}
# A link to this program under one of these names runs that command.
LINK_NAMES = {"clustalw": "clustalw", "clustalw2": "clustalw"} | {
    name: name for name in COMMANDS if "blast" in name
}
_ECHO_SECONDS = 0.25


class _Stopped(KeyboardInterrupt):
    """Unwinds like Ctrl-C, so that working files are removed whichever signal came."""


def main() -> int:
    # No kernel uses BLAS, and starting its threads takes longer than a small alignment.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # a last collection takes longer than many small jobs
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller, as with 2>&-
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    stopper = _Stopper()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stopper)
    linked = LINK_NAMES.get(Path(sys.argv[0]).name)
    try:
        return dispatch([linked, *sys.argv[1:]] if linked else sys.argv[1:])
    except HelixboxError as error:
        return report(error)
    except MemoryError:
        return report(HelixboxError("there is not enough memory. Use fewer threads or less data"))
    except BrokenPipeError:
        return _end_by(signal.SIGPIPE)
    except OSError as error:  # even asking whether a path exists can fail
        if error.filename is None:
            return report(HelixboxError(error.strerror or str(error)))
        return report(InputError(f"cannot be used ({error.strerror})", source=str(error.filename)))
    except _Stopped as stop:
        tell("stopped")
        return _end_by(stop.args[0])


def dispatch(arguments: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:  # the shell asks, after a Tab
        from helixbox.console.completion import complete

        complete(all_commands(), _run)
    name = arguments[0] if arguments else None
    if name in COMMANDS or name in all_commands():
        return _run(name, arguments[1:])
    if name == "--version":
        from importlib.metadata import version

        print("helixbox", version("helixbox"))
        return 0
    if name not in (None, "-h", "--help"):
        raise InputError(f"there is no command {name!r}", remedy="See 'helixbox --help'.")
    commands = "\n".join(f"  {each:12} {about}" for each, (_, about) in all_commands().items())
    usage = f"usage: helixbox COMMAND [--help] ... | helixbox --version\n\ncommands:\n{commands}"
    print(usage, file=sys.stdout if name else sys.stderr)
    return 0 if name else 2


def all_commands() -> dict[str, tuple[str, str]]:
    """With those of the analyses that have no command of their own."""
    from helixbox.analyses.registry import command_names, load_analysis

    others = (name for name in command_names() if name not in COMMANDS)
    titles = {name: load_analysis(name, {}).title for name in others}
    return COMMANDS | {
        name: ("helixbox.console.analysis", title[:1].lower() + title[1:])
        for name, title in titles.items()
    }


def _run(name: str, words: list[str]) -> int:
    if name not in COMMANDS:
        from helixbox.console import analysis

        return analysis.main(words, name)
    module, _, function = COMMANDS[name][0].partition(":")
    status: int = getattr(import_module(module), function or "main")(words)
    return status


class _Stopper:
    """`timeout` and a closing terminal signal twice, which must not cut the cleaning up short."""

    _last: float | None = None

    def __call__(self, number: int, _: FrameType | None) -> None:
        now = time.monotonic()
        if self._last is None or (number != signal.SIGHUP and now > self._last + _ECHO_SECONDS):
            self._last = now
            raise _Stopped(number)


def _end_by(number: int) -> int:
    """Dying by the signal tells a calling shell to stop its loop too."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    return 128 + number
