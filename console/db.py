"""`helixbox db`."""

import argparse
import http.client
import re
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from helixbox.analyses.inputs import store_input
from helixbox.analyses.registry import REFERENCE_KIND, check_database_name
from helixbox.analyses.search.alphabets import Kind
from helixbox.analyses.search.databases import exported, find_blast_database
from helixbox.analyses.search.job import MAX_DATABASE_BYTES
from helixbox.analyses.search.places import find_sequence_file
from helixbox.analyses.variants.job import GENES
from helixbox.console.annotations import add_annotation_flag, annotation_files
from helixbox.console.blast.databases import read_ids
from helixbox.console.connection import Command, connect, for_each
from helixbox.console.remote import run_job, upload_large
from helixbox.console.tables import moment, print_json, print_table, printable, size
from helixbox.console.waiting import be_patient
from helixbox.daemon.errors import ForbiddenError
from helixbox.daemon.protocol.client import Client
from helixbox.daemon.protocol.models import FileInfo
from helixbox.formats.output import check_writable, write_output
from helixbox.tasks.errors import HelixboxError, InputError
from helixbox.tasks.store import CHUNK_BYTES, load_chunks, scratch_store

_URL_SCHEMES = ("http://", "https://", "ftp://")
_SILENCE_SECONDS = 120


def main(words: list[str]) -> int:
    command = Command("db", "See and manage a master's databases.", _list, "show all databases")
    adding = command.action("add", _add, "add a database or a reference, or replace one")
    add = adding.add_argument
    add("name", metavar="NAME", help="what -db or --reference will call it")
    add("source", metavar="SOURCE", help="a file of sequences, its URL, or a BLAST+ database")
    add(
        "--type",
        choices=["protein", "nucleotide", REFERENCE_KIND],
        help="a reference is a genome for 'helixbox variants' (default: as the sequences look)",
    )
    add("--genes", metavar="FILE", help="of a reference, as GFF3 or GTF")
    add_annotation_flag(adding)
    add("--mapper", choices=["bwa", "minimap2"], help="to index a reference for (default: bwa)")
    add("--keep-local", action="store_true", help="never send it to a cloud")
    add("--detach", action="store_true", help="print the packing job's id, and do not wait")
    add("-q", "--quiet", action="store_true", help="show no progress bars")
    remove = command.action("remove", _remove, "remove databases")
    remove.add_argument("names", metavar="NAME", nargs="+")
    add = command.action("extract", _extract, "write sequences as FASTA").add_argument
    add("name", metavar="NAME")
    add("ids", metavar="ID", nargs="*", help="the first word of a header; put -- before odd ones")
    add("--ids-from", metavar="FILE", help="a file with an id on each line; - is standard input")
    add("--all", action="store_true", help="the whole database")
    add("-o", "--output", metavar="FILE", default="-", help="(default: standard output)")
    return command.run(words)


def _list(arguments: argparse.Namespace) -> None:
    with connect(arguments) as client:
        databases = client.databases()
    if arguments.json:
        print_json(databases)
        return
    rows = [
        (
            *(each.name, each.kind, f"{each.sequences:,}", f"{each.letters:,}", size(each.size)),
            *(each.version[:8], moment(each.added_at), each.source),
        )
        for each in databases
    ]
    print_table(
        [("NAME", "TYPE", "SEQUENCES", "LETTERS", "SIZE", "VERSION", "ADDED", "FROM"), *rows]
    )


def _add(arguments: argparse.Namespace) -> None:
    check_database_name(arguments.name)
    attached = annotation_files(arguments) | ({GENES: arguments.genes} if arguments.genes else {})
    is_reference = bool(attached or arguments.mapper or arguments.type == REFERENCE_KIND)
    if is_reference and arguments.type not in (None, REFERENCE_KIND):
        raise InputError("--genes, --annotate and --mapper are only for a reference")
    with connect(arguments) as client:
        if not client.me().is_admin:
            raise ForbiddenError("only an admin may add a database")
        be_patient(client)
        file, kind = _send(
            client, arguments.source, "nucleotide" if is_reference else arguments.type
        )
        options = {"name": arguments.name, "type": kind or "auto"}
        fields: dict[str, Any] = {"analysis": "add_database", "options": options}
        if is_reference:
            fields = {
                "analysis": "add_reference",
                "options": {"name": arguments.name, "mapper": arguments.mapper or "bwa"},
                "attachments": {
                    printable(it): _send(client, attached[it], None)[0] for it in attached
                },
            }
        arguments.keep_local = [file.name] if arguments.keep_local else None  # as a job has it
        run_job(client, file, fields, arguments)


def _send(client: Client, source: str, kind: Kind | None) -> tuple[FileInfo, Kind | None]:
    with _sequences(source, kind) as (path, name, kind):
        return upload_large(client, path, MAX_DATABASE_BYTES, name), kind


@contextmanager
def _sequences(source: str, kind: Kind | None) -> Iterator[tuple[str, str | None, Kind | None]]:
    """A path to upload, what to call it, and its kind if that is known.

    A URL is fetched here rather than by the master, which may have no way out of the lab.
    """
    with scratch_store() as store:
        if source.lower().startswith(_URL_SCHEMES):
            # Every user sees where a database is from, and a login or a query may be a secret.
            shown = re.sub(r"(?<=://)[^/]*@|\?.*", "", source)
            file = store.create(partial(_download, source, shown))
            yield str(store.path(file)), shown, kind
        elif not find_sequence_file(source) and (found := find_blast_database(source, kind)):
            with exported(*found) as pipe:
                file = store_input(store, pipe, MAX_DATABASE_BYTES).file
            yield str(store.path(file)), source, found[1]
        else:
            yield find_sequence_file(source) or source, None, kind


def _download(url: str, shown: str, target: IO[bytes]) -> None:
    def failure(error: object) -> HelixboxError:
        return HelixboxError(f"{shown} could not be downloaded: {getattr(error, 'reason', error)}")

    try:
        reply = urllib.request.urlopen(url, timeout=_SILENCE_SECONDS)
    except urllib.error.HTTPError as error:
        error.close()
        raise InputError(f"the server says {error.code} {error.reason}", source=shown) from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise failure(error) from None
    with reply:
        while True:
            try:
                chunk = reply.read(CHUNK_BYTES)
            except (OSError, http.client.HTTPException) as error:
                raise failure(error) from None
            if not chunk:
                break
            target.write(chunk)
        if reply.headers.get("Content-Length") not in (None, str(target.tell())):
            raise failure("the transfer broke off")


def _remove(arguments: argparse.Namespace) -> int:
    with connect(arguments) as client:
        return for_each(arguments.names, client.remove_database)


def _extract(arguments: argparse.Namespace) -> None:
    ids = arguments.ids + (read_ids(arguments.ids_from) if arguments.ids_from else [])
    if bool(ids) == arguments.all:
        raise InputError("give either ids or --all")
    check_writable(arguments.output)
    with connect(arguments) as client, scratch_store() as store:
        wanted = [each.encode(errors="replace").decode() for each in ids] or None
        fasta = store.create(partial(client.extract, arguments.name, wanted))
        write_output(arguments.output, load_chunks(store, fasta))
