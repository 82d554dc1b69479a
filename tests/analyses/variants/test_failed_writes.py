"""Some tools end with status 0 after a write has failed, as on a disk that is full for a moment."""

import threading
from contextlib import suppress
from functools import wraps
from itertools import product

import pytest

from helixbox.analyses.variants.shell import Shell
from helixbox.analyses.variants.work import Work
from helixbox.tasks.errors import HelixboxError
from tests.analyses.variants.results import call

LARGEST_FILES = (0, 1500)  # in bytes


class Starving(threading.local):
    """Runs a task again for each of its programs, whose writes then fail."""

    victim = size = None
    commands = ()

    def command(self, words):
        self.commands += (words,)
        if len(self.commands) - 1 != self.victim:
            return words
        return f"env --ignore-signal=XFSZ prlimit --fsize={self.size} {words}"

    def unnoticed(self, run):
        self.victim, self.commands = None, ()
        right, commands = run().value, self.commands
        for self.victim, self.size in product(range(len(commands)), LARGEST_FILES):
            self.commands = ()
            with suppress(HelixboxError, OSError):
                if run().value != right:
                    yield commands[self.victim], self.size
        self.victim = None


@pytest.mark.parametrize("flags", ["", "--mapper minimap2 --caller freebayes --mapped-reads cram"])
def test_a_task_fails_or_is_right(flags, files, usual, tmp_path, monkeypatch):
    starving, start, submit = Starving(), Shell._start, Work.submit
    # That one's bytes differ from run to run, in a header that the join drops.
    tried, unnoticed = {"encode_cram"}, []

    def submit_starving(work, task, *arguments, **needs):
        @wraps(task)
        def starved(*given):
            unnoticed.extend(starving.unnoticed(lambda: task(*given)))
            return task(*given)

        is_new = task.__name__ not in tried
        tried.add(task.__name__)
        return submit(work, starved if is_new else task, *arguments, **needs)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(Work, "submit", submit_starving)
    monkeypatch.setattr(
        Shell, "_start", lambda shell, words, *rest: start(shell, starving.command(words), *rest)
    )
    (known := tmp_path / "known.vcf").write_text(usual.vcf)
    call(tmp_path / "out", *files.usual, "--annotate", known, *flags.split())
    assert {"map_chunk", "call_shard", "annotate_shard", "join_variants"} < tried
    assert unnoticed == []
