"""`align --server` where the test plays the dispatcher. test_remote_cluster.py has a real one."""

import argparse
import os
import pty
import re
import shutil
import signal
import subprocess

import pytest

from helixbox.analyses import registry
from helixbox.console import remote, waiting
from helixbox.console.arguments import add_cluster_flags
from helixbox.daemon.cloud.whereabouts import Whereabouts
from helixbox.daemon.protocol.accounts import UserChange
from helixbox.daemon.protocol.models import JobProgress
from helixbox.tasks.errors import InputError
from tests.console.commands import EXAMPLE, HELIXBOX


def states(site):
    return [job.state for job in site.jobs.page(site.admin)]


def start(site, number, **streams):
    return subprocess.Popen(
        [HELIXBOX, "align", EXAMPLE.name, "--server", site.url],
        cwd=EXAMPLE.parent,
        env={
            **os.environ,
            "HELIXBOX_TOKEN": site.tokens["owner"],
            "TERM": "xterm",
            "COLUMNS": "120",
        },
        # A shell that runs the tests in the background makes its children ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        **streams,
    )


@pytest.mark.parametrize(
    "words", [["align", EXAMPLE], ["blastp", "-query", EXAMPLE, "-db", EXAMPLE, "-outfmt", "6"]]
)
def test_a_command_that_a_master_runs_does_not_load_numpy(site, words):
    command = [HELIXBOX, *words, "--server", site.url, "--detach"]
    variables = {"HELIXBOX_TOKEN": site.tokens["owner"], "PYTHONPROFILEIMPORTTIME": "1"}
    run = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (run.stdout, "urllib3" in run.stderr, "numpy" in run.stderr) == ("1\n", True, False)


def test_a_database_is_kept_local_only_if_that_is_asked_for(site, run):
    words = ["db", "add", "factors", EXAMPLE, "--detach"]
    assert run(*words, by="admin") == ("1\n", "")
    assert not Whereabouts(site.journal).local_inputs(1)
    assert run(*words, "--keep-local", by="admin") == ("2\n", "")
    assert Whereabouts(site.journal).local_inputs(2)


def test_detach_prints_ids_and_the_jobs_carry_every_flag(site, run, tmp_path):
    board = site.add_board("orin")
    flags = ["--board", "orin", "--priority", "-3", "--gap-open", "2", "--detach"]
    printed = run("align", EXAMPLE, EXAMPLE, *flags)
    assert printed == ("1\n2\n", "")
    job = site.jobs.get(site.owner, 2)
    assert (job.board, job.priority, job.options["gap_open"], job.extras) == (board.id, -3, 2, [])
    printed = run("align", EXAMPLE, "--detach", "-o", "out.fa", "--distances", "matrix")
    assert "jobs download" in printed.err
    job = site.jobs.get(site.owner, 3)
    assert (job.options["format"], job.extras) == ("fasta", ["distances"])
    assert not (tmp_path / "out.fa").exists()


@pytest.mark.parametrize(
    ("words", "by", "message"),
    [
        (["--detach"], None, "need a cluster"),
        (["--priority", "0"], None, "need a cluster"),
        (["--board", "orin", "--server", ""], "owner", "need a cluster"),
        (["--priority", "11"], "owner", "invalid choice"),
        (["--board", "absent"], "owner", "no board 'absent'"),
        (["--gap-open", "-1"], "owner", "gap open must be"),
        (["-o", "nowhere/out.aln"], "owner", "does not exist"),
        (["--server", "ftp://master"], "owner", "not a master's address"),
    ],
)
def test_mistakes_make_no_job(site, run, words, by, message):
    assert message in run("align", EXAMPLE, *words, by=by, status=2).err
    assert states(site) == []


def test_another_analysis_sends_its_attachments_with_every_job(site, monkeypatch, tmp_path):
    monkeypatch.setitem(registry.BUILT_IN, "tiny", site.settings.analyses["tiny"])
    monkeypatch.setenv("HELIXBOX_TOKEN", site.tokens["owner"])
    add_cluster_flags(parser := argparse.ArgumentParser())
    arguments = parser.parse_args(["--server", site.url, "--detach"])
    source, matrix = tmp_path / "source", tmp_path / "matrix"
    source.write_text("in")
    call = (arguments, "tiny", [str(source)] * 2, {}, {})
    with pytest.raises(InputError, match="no such file"):
        remote.run_on_master(*call, attachments={"matrix": str(matrix)})
    matrix.write_text("1 2 3")
    assert remote.run_on_master(*call, attachments={"matrix": str(matrix)}) == 0
    assert [job.attachments["matrix"].size for job in site.jobs.page(site.owner)] == [5, 5]


def test_a_wrong_token_or_an_absent_master_is_told_once(site, run):
    site.tokens["stale"] = "hbx_stale"
    assert run("align", EXAMPLE, EXAMPLE, "--detach", by="stale", status=2).err.count("\n") == 1
    site.stop()
    (told,) = run("align", EXAMPLE, EXAMPLE, "--detach", status=1).err.splitlines()
    assert f"{site.url} does not answer (Connection refused)" in told


def test_a_file_that_is_absent_or_too_large_is_named_and_stops_no_other(site, run, tmp_path):
    (tmp_path / "large.fa").write_bytes(bytes(5_000_001))
    odd = shutil.copy(EXAMPLE, tmp_path / os.fsdecode(b"caf\xe9.fa"))
    printed = run("align", "absent.fa", "large.fa", odd.name, "--detach", status=2)
    assert "absent.fa: no such file" in printed.err
    assert "large.fa: the file is over the upload limit of 5 MB" in printed.err
    assert printed.out == "1\n"
    assert site.jobs.get(site.owner, 1).input.name == "caf\\udce9.fa"


def test_more_files_than_a_request_holds_are_submitted_all_or_none(site, run, monkeypatch):
    monkeypatch.setattr(remote, "MAX_FILES_PER_REQUEST", 2)
    site.accounts.update_user("owner", UserChange(quota_jobs=5))
    assert run("align", *[EXAMPLE] * 3, "--detach").out == "1\n2\n3\n"
    assert "quota is 5" in run("align", *[EXAMPLE] * 3, "--detach", status=2).err
    assert states(site) == ["cancelled"] * 2 + ["queued"] * 3


def test_a_command_that_gives_up_on_the_master_says_how_to_get_its_job(site, run, monkeypatch):
    def vanishing(environ, start_response):
        if environ["PATH_INFO"].endswith("/progress"):
            raise ConnectionResetError(104, "planted")
        return site.app(environ, start_response)

    monkeypatch.setattr(waiting, "PATIENCE_SECONDS", 0.01)
    site.wsgi = vanishing
    assert "'helixbox jobs wait 1'" in run("align", EXAMPLE, status=1).err
    assert states(site) == ["queued"]


@pytest.mark.parametrize(
    ("number", "state"),
    [(signal.SIGINT, "cancelled"), (signal.SIGTERM, "cancelled"), (signal.SIGHUP, "queued")],
)
def test_bars_show_why_a_job_waits_then_its_time_left_until_a_signal(site, number, state):
    terminal, stderr = pty.openpty()

    def read_until(words):
        shown = b""
        while not re.search(words, shown):
            shown += os.read(terminal, 4096)

    with start(site, number, stderr=stderr) as process:
        os.close(stderr)
        read_until(rb"\.fa \(job 1\): no board is connected")
        site.cluster.progress_of[1] = JobProgress(stage="Distances", fraction=0.42)
        read_until(b"Distances.*42%")
        site.cluster.progress_of[1] = JobProgress(stage="Distances", fraction=0.43)
        read_until(rb"43%.*\d:\d\d:\d\d")
        process.send_signal(number)
        read_until(b"stopped")
        assert process.wait() == -number
    os.close(terminal)
    assert states(site) == [state]


def test_ctrl_c_before_the_reply_to_a_submission_still_cancels_the_job(site):
    def interrupting(environ, start_response):
        reply = site.app(environ, start_response)
        if environ["PATH_INFO"].endswith("/jobs"):
            site.wsgi = site.app
            process.send_signal(signal.SIGINT)
            process.wait()
        return reply

    site.wsgi = interrupting
    with start(site, signal.SIGINT) as process:
        assert process.wait() == -signal.SIGINT
    assert states(site) == ["cancelled"]
