"""`helixbox makeblastdb` and `blastdbcmd`, for pipelines that call them. A search needs neither."""

from helixbox.analyses.search.alphabets import Kind
from helixbox.analyses.search.databases import make_named, named_folder, open_database
from helixbox.analyses.search.packed import extract
from helixbox.analyses.search.pipeline import Target
from helixbox.console.blast.flags import Parser
from helixbox.console.messages import note
from helixbox.formats.output import write_output
from helixbox.formats.text import read_small_file, source_name
from helixbox.tasks.errors import InputError
from helixbox.tasks.store import scratch_store

KINDS: dict[str, Kind] = {"prot": "protein", "nucl": "nucleotide"}


def makeblastdb(words: list[str]) -> int:
    parser = Parser(
        "makeblastdb",
        "-in FILE -dbtype prot|nucl [-out NAME]",
        "Pack sequences under a name for -db. BLAST+ itself cannot read the result.",
    )
    add = parser.add_argument
    add("-in", dest="source", metavar="FILE", default="-", help="(default: standard input)")
    add("-dbtype", choices=KINDS, help="what the sequences are")
    add("-out", metavar="NAME", help="the database's name (default: the file's)")
    add("-title", metavar="TEXT", help="what reports call it (default: the file's name)")
    add("-parse_seqids", action="store_true", help="has no effect: ids can always be looked up")
    arguments = parser.read(words)
    name = arguments.out or arguments.source
    if not arguments.dbtype or name == "-":
        parser.error("give -dbtype, and -in or -out")
    kind = KINDS[arguments.dbtype]
    title = arguments.title or (name if arguments.source == "-" else arguments.source)
    database = make_named(arguments.source, name, kind, title, note)
    print(f"Added {database.sequences} sequences to {named_folder(name, kind)}")
    return 0


def blastdbcmd(words: list[str]) -> int:
    parser = Parser(
        "blastdbcmd",
        "-db FASTA|NAME (-entry IDS | -entry_batch FILE | -info)",
        "Extract sequences from a database on this machine, or describe it.",
    )
    add = parser.add_argument
    add("-db", metavar="FASTA|NAME", help="whatever a search's -db takes")
    add("-dbtype", choices=[*KINDS, "guess"], help="what the sequences are")
    add("-entry", metavar="IDS", help="ids with commas between them, or all")
    add("-entry_batch", metavar="FILE", help="a file with an id on each line")
    add("-info", action="store_true", help="show the database's size")
    add("-out", metavar="FILE", default="-", help="(default: standard output)")
    arguments = parser.read(words)
    actions = [arguments.entry, arguments.entry_batch, arguments.info]
    if not arguments.db or sum(map(bool, actions)) != 1:
        parser.error("give -db, and one of -entry, -entry_batch and -info")
    ids = arguments.entry.split(",") if arguments.entry not in (None, "all") else None
    if arguments.entry_batch:
        ids = read_ids(arguments.entry_batch)
    kind = KINDS.get(arguments.dbtype)
    with scratch_store() as store, open_database(store, arguments.db, kind, note) as target:
        if arguments.info:
            write_output(arguments.out, [_info(target).encode(errors="replace")])
        else:
            write_output(arguments.out, extract(store, target.database, ids, target.name))
    return 0


def read_ids(path: str) -> list[str]:
    """The first word of each line, so that headers and a report's lines will do too."""
    lines = read_small_file(path, source_name(path)).splitlines()
    ids = [words[0] for line in lines if (words := line.strip().removeprefix(">").split())]
    if not ids:
        raise InputError("the file holds no ids", source=source_name(path))
    return ids


def _info(target: Target) -> str:
    database = target.database
    unit = "residues" if database.kind == "protein" else "bases"
    return (
        f"Database: {target.title}\n"
        f"\t{database.sequences:,} sequences; {database.letters:,} total {unit}\n\n"
        f"Date: Unknown\tLongest sequence: {database.longest:,} {unit}\n"
    )
