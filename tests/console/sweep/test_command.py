"""`helixbox sweep` on this machine."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from helixbox.console.sweep import saving
from helixbox.formats.archives import unpack
from tests.console.commands import HELIXBOX
from tests.console.sweep.sweeping import folders, points, table, write
from tests.daemon.bare_master import tree_of
from tests.daemon.cluster import ROOT, eventually

RESULTS = "out/results.tsv"
DOCK = """##EXPLOSION(1) = WRITE_RANGE[1,5,1] @ENDEXP
##EXPLOSION(2) = WRITE_ARRAY[1aki, 2crn, 2aox] @ENDEXP
echo --seed @EXPLOSION(1)@ --receptor @EXPLOSION(2)@
"""
PAIRS = [(str(seed), name) for seed in range(1, 6) for name in ("1aki", "2crn", "2aox")]


def is_gone(pid_file):
    try:
        return psutil.Process(int(Path(pid_file).read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_each_combination_gets_a_row_and_a_folder(sweep):
    more = "##FIGURE(n, d/n.txt) = n=(\\d+)\nmkdir d; echo n=0 n=@TASK@ >d/n.txt; echo oh >&2\n"
    assert "15 tasks of about" in sweep(DOCK + more).err
    assert table(RESULTS, "point_1", "point_2") == PAIRS
    assert table(RESULTS, "n") == table(RESULTS, "task") == [str(n) for n in range(1, 16)]
    assert set(table(RESULTS, "status", "board", "problem")) == {("0", os.uname().nodename, "")}
    assert all(0 <= float(each) < 60 for each in table(RESULTS, "seconds"))
    expected = {"stdout": b"--seed 2 --receptor 2crn\n", "stderr": b"oh\n", "d/n.txt": b"n=0 n=5\n"}
    assert tree_of(Path("out/tasks/5")) == expected
    assert sorted(each.name for each in Path("out").iterdir()) == ["results.tsv", "tasks"]


def test_the_first_example_computes_its_rates(sweep):
    sweep(ROOT / "examples/kinetics.sh", "--batch", 12)
    rows = [tuple(map(float, row)) for row in table(RESULTS, "km", "substrate", "rate")]
    grid = [(km, step / 4) for km in (0.1, 0.5, 2) for step in range(1, 9)]
    assert rows == [(km, s, pytest.approx(s / (km + s), abs=1e-6)) for km, s in grid]


def test_a_dry_run_lists_the_tasks_and_a_huge_product_is_refused(sweep):
    rows = sweep(f"{DOCK}touch {Path.cwd()}/ran", "--dry-run").out.splitlines()
    assert [tuple(row.split("\t")[1:]) for row in rows] == [("point_1", "point_2"), *PAIRS]
    assert not Path("ran").exists()
    assert not Path("out").exists()
    huge = points(a="RANGE[1, 1e30]", b="RANGE[0, 1, 0.001]") + "true"
    assert "x 1,001 tasks, and the limit is 1,000,000" in sweep(huge, status=2).err


@pytest.mark.parametrize(
    "sheet",
    [
        'Name,Dose (mg)\nit\'s $HOME,=1+1\n"a, ""b""",2\n',
        '\ufeffDoses;\r\n;\r\nNAME;dose mg\r\nit\'s $HOME;=1+1\r\n;\r\n"a, ""b""";2\r\n',
    ],
    ids=["clean", "from a spreadsheet"],
)
def test_rows_and_files_fill_the_script_and_its_templates(sweep, sheet):
    write({"doses.csv": sheet, "l/x 10.sdf": "ten", "l/x 2.sdf": "two", "shared.txt": "all"})
    write({"conf/run.ini": "name = @EXPLOSION(row.name)@\r\nfile = @EXPLOSION(f.stem)@\r\n"})
    macro = points(row="ROWS[doses.csv]", f="FILES[l/*.sdf]") + "##TEMPLATE = conf/run.ini\n"
    macro += "cat run.ini @EXPLOSION(f)@ shared.txt; printf '<%s>' @EXPLOSION(row.dose_mg)@"
    sweep(macro, "--file", "shared.txt")
    filled = b"name = it's $HOME\nfile = x 2\n"
    printed = filled + b"twoall<=1+1>"
    assert tree_of(Path("out/tasks/1")) == {"run.ini": filled, "stdout": printed, "stderr": b""}
    assert Path("out/tasks/4/stdout").read_text() == 'name = a, "b"\nfile = x 10\ntenall<2>'
    assert table(RESULTS, "dose_mg", "f")[1] == ("'=1+1", "l/x 10.sdf")


def test_many_files_an_archive_and_a_module_reach_the_tasks(sweep):
    write({f"in/{number}.txt": f"{number}\n" for number in range(30)} | {"z/data/k": "zipped\n"})
    write({"tool-1.0/bin/greet": '#!/bin/sh\ncat "$@"', "tool-1.0/words": "hello\n"})
    Path("tool-1.0/bin/greet").chmod(0o755)
    shutil.make_archive("more", "zip", "z")
    shutil.make_archive("tool", "gztar", ".", "tool-1.0")
    macro = points(f="FILES[in/*]") + "##MODULE = tool\n##REDUCE = JOIN\n"
    macro += "greet @MODULE(tool)@/words data/k @EXPLOSION(f)@"
    assert "Give --module tool=PATH" in sweep(macro, status=2).err
    sweep(macro, "--archive", "more.zip", "--module", "tool=tool.tar.gz", "--batch", 10)
    assert Path("out/joined.txt").read_text() == "".join(f"hello\nzipped\n{n}\n" for n in range(30))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "echo @EXPLOSION(3)@",
            "macro.sh, line 4: no ##EXPLOSION line names '3'. Choose from 1, 2",
        ),
        ("echo @EXPLOSION(1.stem)@", "line 4: no single value is '1.stem'"),
        ("echo @MODULE(vina)@", "line 4: no ##MODULE line names 'vina'"),
        ("##INPUT = absent.pdb", "line 4: no attached file matches 'absent.pdb'"),
        ("##REDUCE = BEST[1, score, lowest]", "line 4: the results have no column 'score'"),
        ("##REDUCE = SUM", "line 4: SUM adds up figures"),
        (
            "##REDUCE = COMMAND[cat] THEN[srot]",
            "line 4: the reducer's command ended with status 127",
        ),
        ("##FIGURE(x) = y\n##REDUCE = SUM", "gave nothing for the figure x"),
        ("cat macro.sh", "A task gets files by ##INPUT"),
        ("dokc", "task 1 (point_1 '1', point_2 '1aki'), ended with status 127: macro: "),
    ],
)
def test_a_broken_macro_stops_at_the_latest_after_the_probe(sweep, line, words):
    started = Path.cwd() / "started"
    started.touch()
    assert words in sweep(f"{DOCK[:-1]}; echo >>{started}\n{line}", status=2).err
    assert len(started.read_text()) <= 1
    assert list(Path("out").iterdir()) == []


def test_the_probe_warns_of_short_tasks_and_gives_up_a_long_one(sweep, monkeypatch):
    monkeypatch.setattr("helixbox.analyses.sweep.job.SHORT_SECONDS", 60)
    assert "too short" in sweep(points(n="RANGE[1, 100]") + "true", "--batch", 50).err
    once = Path.cwd() / "once"
    macro = points(n="RANGE[1, 2]") + f"[ -e {once} ] || {{ : >{once}; sleep 600; }}; echo done"
    assert "2 tasks of over" in sweep(macro, "--probe-time", "1s").err
    assert [Path(f"out/tasks/{n}/stdout").read_text() for n in folders()] == ["done\n"] * 2


def test_failed_tasks_are_listed_and_run_again_alone(sweep):
    here = Path.cwd()
    macro = points(n="RANGE[1, 6]") + f"echo @TASK@ >>{here}/ran\n"
    macro += f"[ -e {here}/bad@TASK@ ] && {{ touch core; echo 'no luck' >&2; exit 3; }}; true"
    write({"bad3": "", "bad5": "", "out/notes": "mine"})
    assert "2 of 6 tasks failed (3, 5)" in sweep(macro, status=1).err
    failed = [("3", "3", "no luck"), ("5", "3", "no luck")]
    assert table("out/failed.tsv", "task", "status", "problem") == failed
    before = table(RESULTS, "task", "seconds")
    for name in ("bad5", "ran"):
        Path(name).unlink()
    sweep(macro, "--rerun-failed", status=1)
    assert sorted(Path("ran").read_text().split()) == ["3", "5"]
    assert table(RESULTS, "status") == ["0", "0", "3", "0", "0", "0"]
    assert table(RESULTS, "task", "seconds")[:2] == before[:2]
    assert [path.parent.name for path in Path("out").glob("tasks/*/core")] == ["3"]
    changed = macro.replace("[1, 6]", "[2, 7]")
    assert "task 1 had other values" in sweep(changed, "--rerun-failed", status=2).err
    Path("bad3").unlink()
    sweep(macro, "--only", "3")
    assert (folders(), Path("out/failed.tsv").exists()) == ([1, 2, 3, 4, 5, 6], False)
    assert "no task failed" in sweep(macro, "--rerun-failed", status=2).err
    sweep(points(n="RANGE[1, 2]") + "true")
    assert (folders(), Path("out/notes").read_text()) == ([1, 2], "mine")


def test_a_folder_that_no_sweep_made_is_left_alone(sweep):
    write({"out/tasks/todo": "mine"})
    assert "is not from a sweep" in sweep(DOCK, status=2).err


def test_limits_stop_a_task_with_all_that_it_started(sweep):
    pid = Path.cwd() / "pid"
    eat = f"{sys.executable} -IS -c 'import time; x = b\"x\" * 150_000_000; time.sleep(600)'"
    sweep(points(n="RANGE[1, 2]") + f"[ @TASK@ = 2 ] || {eat}", "--memory-limit", "50MB", status=1)
    assert table(RESULTS, "status", "problem") == [("137", "memory limit"), ("0", "")]
    hide = (
        f"(setsid sh -c 'echo $$ >{pid}; exec sleep 600' &); until [ -s {pid} ]; do sleep .01; done"
    )
    sweep(hide)
    assert is_gone(pid)
    sweep("echo begun; sleep 600", "--time-limit", "1s", status=1)
    assert table(RESULTS, "status", "problem") == [("137", "time limit")]
    assert Path("out/tasks/1/stdout").read_text() == "begun\n"


def test_a_task_cannot_spoil_its_batch(sweep):
    deeds = [
        "echo a >/dev/stdout; rm -rf ./*",
        "echo mine >stdout; mkfifo pipe; ln -s /etc/passwd away; ln -s stdout alias",
        "kill 0",
        "cat; yes | head -1; mkdir d; : >d/f; chmod 0 d",
    ]
    cases = "".join(f"{number}) {deed};;" for number, deed in enumerate(deeds, 1))
    sweep(points(n="RANGE[1, 4]") + f"case @TASK@ in {cases} esac", "--batch", 4, status=1)
    assert table(RESULTS, "status") == ["0", "0", "143", "0"]
    made = {name: content for name, content in tree_of(Path("out/tasks")).items() if content}
    assert made == {
        "1/stdout": b"a\n",
        "2/stdout.own": b"mine\n",
        "2/alias": b"mine\n",
        "4/stdout": b"y\n",
    }
    assert Path("out/tasks/4/d/f").exists()


def stop_in_task(number, *words):
    """Of five on one thread. Returns what the command said."""
    here = Path.cwd()
    hang = f"if [ -e {here}/hang-@TASK@ ]; then rm {here}/hang-@TASK@; exec sleep 600; fi"
    macro = "##EXPLOSION(1) = WRITE_RANGE[1,5,1]\n##FIGURE(n) = (\\d+)\n"
    write({"m.sh": f"{macro}{hang}\necho @TASK@ | tee -a {here}/ran\n", f"hang-{number}": ""})
    command = [HELIXBOX, "sweep", "m.sh", "-o", "out", "--threads=1", "--server=", *words]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: not Path(f"hang-{number}").exists())
        process.terminate()
        time.sleep(0.01)
        process.send_signal(signal.SIGHUP)  # as when its terminal closes too
        said = process.communicate()[1]
    assert process.returncode in (-signal.SIGTERM, -signal.SIGHUP)
    return said


def test_a_stopped_sweep_keeps_its_finished_tasks_and_goes_on_from_there(sweep):
    assert "2 of the tasks finished" in stop_in_task(3)
    assert table(RESULTS, "status", "n") == [("0", "1"), ("0", "2"), *[("130", "")] * 3]
    stop_in_task(5, "--rerun-failed")
    assert table("out/failed.tsv", "task", "problem") == [("5", "stopped")]
    sweep(Path("m.sh").read_text(), "--rerun-failed")
    assert table(RESULTS, "n") == Path("ran").read_text().split() == list("12345")
    assert [Path(f"out/tasks/{n}/stdout").read_text() for n in "12345"] == [
        f"{n}\n" for n in "12345"
    ]


def test_a_stopped_sweep_takes_nothing_from_earlier_results(sweep):
    stop_in_task(5)
    before = tree_of(Path("out"))
    assert "-o out/stopped-1 --rerun-failed" in stop_in_task(2)
    assert table("out/stopped-1/results.tsv", "status") == ["0", *["130"] * 4]
    shutil.rmtree("out/stopped-1")
    assert tree_of(Path("out")) == before
    stop_in_task(3, "--only=2,3")
    assert table(RESULTS, "n") == ["1", "2", "3", "4", ""]
    assert Path("out/tasks/3/stdout").read_text() == "3\n"


def test_a_sweep_that_is_stopped_while_it_saves_is_saved(sweep, monkeypatch):
    def stopped_once(*_):
        monkeypatch.setattr(saving, "unpack", unpack)
        raise KeyboardInterrupt

    monkeypatch.setattr(saving, "unpack", stopped_once)
    with pytest.raises(KeyboardInterrupt):
        sweep(DOCK)
    assert table(RESULTS, "point_1", "point_2") == PAIRS
    assert Path("out/tasks/15/stdout").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_command_stops_its_tasks_and_leaves_no_results(tmp_path, number):
    pid = tmp_path / "pid"
    (tmp_path / "m.sh").write_text(f"echo $$ >{pid}.new; mv {pid}.new {pid}; exec sleep 600")
    command = [HELIXBOX, "sweep", "m.sh", "-o", "out", "--server", ""]
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, "TMPDIR": tmp_path}) as process:
        eventually(pid.exists)
        process.send_signal(number)
    eventually(lambda: is_gone(pid))
    assert list((tmp_path / "out").iterdir()) == []
