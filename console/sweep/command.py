"""`helixbox sweep`."""

import argparse
import os
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from helixbox.analyses.devices import local_pool
from helixbox.analyses.inputs import store_input
from helixbox.analyses.registry import Inputs, Outputs
from helixbox.analyses.sweep import job
from helixbox.analyses.sweep.attachments import EARLIER, sort_attachments
from helixbox.analyses.sweep.earlier import RESULTS
from helixbox.analyses.sweep.macro import MAX_MACRO_BYTES, read_macro
from helixbox.analyses.sweep.options import SweepOptions
from helixbox.analyses.sweep.plan import load_plan
from helixbox.analyses.sweep.stopping import StoppableRunner
from helixbox.analyses.sweep.tables import FAILED
from helixbox.console.arguments import (
    add_analysis_flags,
    given_options,
    runs_on_cluster,
)
from helixbox.console.messages import note
from helixbox.console.progress import ProgressBars
from helixbox.console.sweep.gathering import after_job, gather
from helixbox.console.sweep.saving import (
    check_results_folder,
    free_folder,
    rerun_tasks,
    save_results,
)
from helixbox.formats.archives import MAX_BYTES
from helixbox.formats.output import write_output
from helixbox.formats.tsv import tsv_chunks
from helixbox.tasks.errors import DiskFullError, InputError
from helixbox.tasks.local import LocalRunner
from helixbox.tasks.store import FolderStore


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "helixbox sweep",
        usage="%(prog)s MACRO -o DIR [options]",
        description="Run a shell script once for every combination of the values on its "
        "##EXPLOSION lines. The files that it names are taken from its own folder.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("macro", metavar="MACRO", help="the script; - is standard input")
    add("-o", "--output", metavar="DIR", help="for results.tsv, and a folder for each task")
    for flag, about in (
        ("--file", "also attach these files or folders"),
        ("--archive", "attach the content of these zip or tar archives"),
        ("--template", "attach these files, with each task's values filled in"),
    ):
        add(flag, metavar="PATH", nargs="+", action="extend", default=[], help=about)
    about = "show tasks another sweep's results as previous/; on a master, also its job's number"
    add("--after", metavar="DIR", help=about)
    about = "on this machine, the folder or archive that stands for a module"
    add("--module", metavar="NAME=PATH", type=_module, action="append", default=[], help=about)
    add("--dry-run", action="store_true", help="list the tasks, and run none")
    add(
        "--rerun-failed",
        action="store_true",
        help="run the tasks that failed in DIR, and update it",
    )
    add_analysis_flags(parser, SweepOptions)
    return parser


def main(words: list[str]) -> int:
    arguments = build_parser().parse_args(words)
    options = SweepOptions(**given_options(arguments, SweepOptions))
    on_cluster = runs_on_cluster(arguments)
    if on_cluster and arguments.module:
        raise InputError("a master has its own modules", remedy="Leave --module out.")
    if arguments.rerun_failed and options.only:
        raise InputError("--rerun-failed and --only both choose tasks", remedy="Give one of them.")
    saves = not (arguments.dry_run or arguments.detach)
    if saves and not arguments.output:
        raise InputError("the results need a folder", remedy="Give -o FOLDER.")
    with tempfile.TemporaryDirectory(prefix="helixbox-") as scratch:
        store = FolderStore(Path(scratch))
        macro = store_input(store, arguments.macro, MAX_MACRO_BYTES)
        read = read_macro(store.path(macro.file), macro.name)
        missing = read.modules.keys() - dict(arguments.module).keys()
        if missing and saves and not on_cluster:
            remedy = f"Give --module {min(missing)}=PATH, or run it on a master that has it."
            raise InputError(
                f"it needs the module {min(missing)}", source=macro.name, remedy=remedy
            )
        attachments = gather(arguments, read, store)
        if saves:
            check_results_folder(Path(arguments.output))

        is_rerun = f"{EARLIER}/{RESULTS}" in attachments

        def save(outputs: Mapping[str, Path]) -> int:
            folder = Path(arguments.output)
            save_results(folder, outputs, rerun_tasks(folder, options) if is_rerun else None)
            if FAILED in outputs:
                note("to run the failed tasks alone, repeat the command with --rerun-failed")
            return int(FAILED in outputs)

        if on_cluster and not arguments.dry_run:
            from helixbox.console.sweep.remote import run_there

            return run_there(arguments, store, macro, attachments, save)
        if after := after_job(arguments):
            from helixbox.console.sweep.remote import fetch_previous

            attachments |= fetch_previous(arguments.server, after, store)
        bars = ProgressBars(quiet=arguments.quiet)
        device = options.device if saves else "cpu"
        with (
            closing(local_pool(arguments.threads, device)) as pool,
            StoppableRunner(pool, bars.watcher(macro.name)) as runner,
        ):
            runner.store.borrow(Path(scratch), [macro.file])
            files = {
                key: store_input(runner.store, it, MAX_BYTES) for key, it in attachments.items()
            }
            if arguments.dry_run:
                return _list_tasks(runner, Inputs(macro, files, ()), options)
            with bars.showing():
                try:
                    outputs = job.run(runner, Inputs(macro, files, ()), options, note)
                except (KeyboardInterrupt, DiskFullError):
                    _keep_finished(runner, options, Path(arguments.output), is_rerun)
                    raise
            for message in outputs.notes:
                note(message)
            try:
                return save(_paths(runner, outputs))
            except KeyboardInterrupt:  # all the work is done, so only a second one gives it up
                save(_paths(runner, outputs))
                raise


def _paths(runner: LocalRunner, outputs: Outputs) -> dict[str, Path]:
    return {each.name: runner.store.path(each.file) for each in outputs.files.values()}


def _keep_finished(
    runner: StoppableRunner, options: SweepOptions, folder: Path, is_rerun: bool
) -> None:
    if remains := runner.remains(options):
        folder = folder if is_rerun else free_folder(folder)
        save_results(
            folder, _paths(runner, remains.outputs), remains.finished if is_rerun else None
        )
        flags = f" with -o {folder} --rerun-failed" + " in place of --only" * bool(options.only)
        again = "repeat the command" + flags * (not is_rerun)
        done = f"{len(remains.finished):,} of the tasks finished, and are in {folder}"
        note(f"{done}. To go on, {again}")


def _list_tasks(runner: LocalRunner, inputs: Inputs, options: SweepOptions) -> int:
    outline = runner.submit(job.plan_sweep, sort_attachments(inputs), options).result()
    plan = load_plan(runner.store, outline.plan)
    for message in outline.notes:
        note(message)
    rows = ((number, *plan.shown(number)) for number in plan.numbers)
    write_output("-", tsv_chunks(plan.header[: 1 + len(plan.value_columns)], rows))
    return 0


def _module(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not (name and path) or "/" in name:
        raise argparse.ArgumentTypeError(f"give NAME=PATH, not {text!r}")
    return name.lower(), Path(os.path.expanduser(path))  # noqa: PTH111
