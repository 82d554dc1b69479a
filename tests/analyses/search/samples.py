"""Small seeded inputs for each program, with repeats, masks, both strands and awkward titles."""

import random
import re
import subprocess
from pathlib import Path

from Bio.Data.CodonTable import standard_dna_table
from Bio.Seq import reverse_complement

from helixbox.formats.blast.model import BLAST_VERSION

RESIDUES, BASES = "ARNDCQEGHILKMFPSTWYV", "ACGT"
PROGRAMS = ("blastp", "blastn", "blastx", "tblastn", "tblastx")
TITLE = (
    "a long title, with <b>&\"quotes\" 'and' more words, that goes on-and-on for longer than one "
    "line can hold, and then has some more words."
)


def letters(rng, count, alphabet=RESIDUES):
    return "".join(rng.choices(alphabet, k=count))


def mutated(rng, sequence, alphabet=RESIDUES, changes=0.15, gaps=0.01):
    result = []
    for letter in sequence:
        chance = rng.random()
        if chance < gaps:
            result.append(letters(rng, rng.randint(2, 4), alphabet))
        elif chance > 2 * gaps:
            result.append(rng.choice(alphabet) if rng.random() < changes else letter)
    return "".join(result)


def coding(rng, protein):
    codons = sorted(standard_dna_table.forward_table.items())
    return "".join(rng.choice([c for c, coded in codons if coded == each]) for each in protein)


def write_fasta(path, records):
    path.write_text("".join(f">{title}\n{sequence}\n" for title, sequence in dict(records).items()))
    return path


def write_samples(folder, seed=1):
    """`protein_q.fa`, `protein_db.fa`, `nucleotide_q.fa` and `nucleotide_db.fa`."""
    rng = random.Random(seed)
    proteins = [
        letters(rng, 50) + "Q" * 16 + letters(rng, 60),
        letters(rng, 340),
        letters(rng, 70),
    ]
    genes = [coding(rng, protein) for protein in proteins]
    genes[0] = genes[0][:90] + "A" * 30 + genes[0][90:]
    titles = [f"sp|P1.2|ONE {TITLE}", "two", "three is short"]
    queries = {
        "protein": dict(zip(titles, proteins, strict=True)) | {"alone": "WWCWCCWHW"},
        "nucleotide": dict(
            zip(titles, [genes[0], reverse_complement(genes[1]), genes[2]], strict=True)
        )
        | {"alone": "ACGTACGATCGACTAGC"},
    }
    for kind, alphabet, originals in (
        ("protein", RESIDUES, proteins),
        ("nucleotide", BASES, genes),
    ):
        subjects = {}
        for number in range(15):
            changes = 0.02 * number if kind == "protein" else 0.005 * number
            copy = mutated(rng, originals[number % 3], alphabet, changes, changes / 15)
            if number % 4 == 1:
                third = len(copy) // 3
                copy = copy[:third] + letters(rng, 150, alphabet) + copy[2 * third :] + copy[:third]
            if kind == "nucleotide" and number % 2:
                copy = reverse_complement(copy)
            title = f"gb|S{number}| {TITLE[: 12 * number]}".strip()
            subjects[title] = letters(rng, 70 * number, alphabet) + copy + letters(rng, 9, alphabet)
        subjects["twin of the first"] = next(iter(subjects.values()))
        write_fasta(folder / f"{kind}_q.fa", queries[kind])
        write_fasta(folder / f"{kind}_db.fa", subjects)
    return folder


def files_for(folder, program):
    """The paths of a program's queries and database."""
    query = "protein" if program in ("blastp", "tblastn") else "nucleotide"
    database = "protein" if program in ("blastp", "blastx") else "nucleotide"
    return Path(folder, f"{query}_q.fa"), Path(folder, f"{database}_db.fa")


def blast_plus(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True).stdout


def with_our_version(report):
    """Debian 13 has BLAST+ 2.16, which lays its reports out as 2.12 does."""
    return re.sub(r"(?<=BLAST[NPX] )2\.\d+\.\d+\+", BLAST_VERSION, report)


def format_for_blast_plus(folder):
    for kind in ("protein", "nucleotide"):
        blast_plus("makeblastdb", "-in", folder / f"{kind}_db.fa", "-dbtype", kind[:4])
    return folder
