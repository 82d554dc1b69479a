"""Runs a search command in this process."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack

from helixbox.analyses.devices import local_runner
from helixbox.analyses.inputs import store_input
from helixbox.analyses.search import pipeline
from helixbox.analyses.search.databases import open_database, open_subjects
from helixbox.analyses.search.options import MAX_QUERY_BYTES, ResolvedOptions
from helixbox.console.messages import note
from helixbox.console.progress import ProgressBars
from helixbox.formats.output import write_output
from helixbox.tasks.contract import FileRef
from helixbox.tasks.store import FolderStore, load_chunks


def search_here(arguments: argparse.Namespace, options: ResolvedOptions) -> None:
    for message in pipeline.check(options):
        note(message)
    # Bars would garble a report that goes to the same terminal as it is made.
    bars = ProgressBars(quiet=arguments.quiet or (arguments.out == "-" and sys.stdout.isatty()))
    with ExitStack() as stack:
        watcher = bars.watcher(options.program)
        runner = stack.enter_context(local_runner(arguments.threads, options.device, watcher))
        store, kind = runner.store, options.database_kind
        source = store_input(store, arguments.query, MAX_QUERY_BYTES)
        stack.enter_context(bars.showing())
        runner.begin_stage("Packing the database", 0)
        if arguments.db is None:
            target = open_subjects(store, arguments.subject, kind, note)
        else:
            target = stack.enter_context(open_database(store, arguments.db, kind, note))
        batches = pipeline.find(runner, source, target, options, note)
        write_output(arguments.out, _drain(store, pipeline.report(runner, batches, options)))


def _drain(store: FolderStore, pieces: Iterator[tuple[FileRef, pipeline.Found]]) -> Iterator[bytes]:
    """Deletes working files as it goes, since the temporary folder may be in memory."""
    for piece, found in pieces:
        yield from load_chunks(store, piece)
        for file in (piece, found.batch.file, *found.parts, *found.spent):
            store.release(file)
