"""Two stock boards from their first boot through upgrades. Setting one up takes long, so the tests
are one story, and run in order."""

import json
import os
import pty
import subprocess
from contextlib import ExitStack

import pytest

from helixbox.daemon.discovery import announce_pages
from helixbox.daemon.protocol.provisioning import Addition, NewBoard, Run
from helixbox.provisioning import l4t, layout
from helixbox.provisioning.bundles import Shelf
from helixbox.provisioning.host_keys import fingerprint, new_key_pair
from helixbox.provisioning.install import install
from helixbox.provisioning.plan import Wanted
from helixbox.provisioning.platforms import TOOLS
from helixbox.provisioning.shell import ScriptError, WrongHostKeyError
from helixbox.provisioning.ssh import Login, connect
from tests.daemon.cluster import HELIXBOX, eventually
from tests.daemon.sample_analyses import quiet_result
from tests.rig.boards.containers import PASSWORD, USER
from tests.rig.boards.farm import RUN_SECONDS, Farm, local_alignment
from tests.rig.boards.jetson import dress_as_jetson, nvidia_repository
from tests.rig.boards.page import add_from_page, admins_tab
from tests.rig.boards.reboots import HeldJob, cut_power, reboot_in_turn
from tests.rig.boards.supplies import bundle_file, own_platform, variant

NAMES = ("tegra-ubuntu", "tegra-ubuntu-2")


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    bundle_file()
    with Farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.start(mirror_export="/srv/helixbox")
        # One after the other, so that it is the second whose name avahi changes.
        farm.one = farm.stock_board("one").boot()
        eventually(lambda: "startup complete" in farm.one.run("journalctl --unit avahi-daemon"))
        farm.two = farm.stock_board("two").boot()
        yield farm
    assert "Traceback" not in farm.log("master")


def password_attempts(board):
    return board.run("journalctl --unit ssh --output cat").count(" password for ")


def disk_state(board):
    return board.run(
        "find /etc /opt /usr/bin /var/cache -xdev ! -type d -printf '%p %C@\\n' | sort"
    )


def worker_pid(board):
    return board.run(f"systemctl show --value --property MainPID {layout.WORKER_UNIT}")


def test_stock_boards_are_found_by_their_local_names(farm):
    def found():
        listed = json.loads(farm.boards_command("find", "--json").stdout)
        return len(listed) == 2 and listed

    listed = eventually(found)
    assert [each["host"] for each in listed] == [f"{name}.local" for name in NAMES]
    shown = {each["address"]: each["fingerprint"] for each in listed}
    for board in (farm.one, farm.two):
        assert shown[board.address] == board.run(f"ssh-keygen -lf {layout.HOST_KEY}").split()[1]


def test_boards_that_share_a_name_are_all_found(farm):
    def hosts():
        return {each["host"] for each in json.loads(farm.boards_command("find", "--json").stdout)}

    with ExitStack() as stack:
        for board in (farm.one, farm.two):
            with board.machine.network():
                stack.enter_context(announce_pages(board.address, "orin", 80, secure=False))
        eventually(lambda: {farm.one.address, farm.two.address} == hosts())


def test_no_password_goes_to_a_host_key_that_was_not_confirmed(farm):
    wrong = fingerprint(farm.two.host_key)
    for confirmed, words in ((None, "nobody has confirmed"), (wrong, "not the one")):
        new = NewBoard(host=farm.one.address, fingerprint=confirmed)
        asked = Addition(boards=[new], user=USER, password=PASSWORD)
        part = farm.finished(farm.client.provisioning("additions", Run, asked).id)
        assert (part.state, words in part.outcome) == ("failed", True)
    with (
        pytest.raises(WrongHostKeyError, match="reinstalled"),
        connect(farm.one.address, Login(USER, PASSWORD), host_key=farm.two.host_key),
    ):
        pass
    assert password_attempts(farm.one) == 0


def test_a_wrong_password_and_a_missing_bundle_are_explained(farm):
    (part,) = farm.add(farm.one, password="wrong", status=1)
    assert f"refused the user {USER} with this password" in part.outcome
    assert password_attempts(farm.one) == 1
    (part,) = farm.add(farm.one, status=1)
    assert part.outcome.endswith(f"run: helixbox boards bundle {own_platform()}")


def test_scripts_run_as_root_and_never_see_the_password(farm):
    with connect(farm.two.address, Login(USER, PASSWORD), host_key=farm.two.host_key) as shell:
        assert shell.run("id -u; cat", [b"data"]) == "0\ndata"
        assert shell.run("cat; echo end") == "end\n"
        with pytest.raises(ScriptError, match=r"^why$"):
            shell.run("echo why >&2; false; echo not reached >&2", [bytes(10**7)])


def test_a_dry_run_at_a_terminal_asks_then_shows_the_plan_and_changes_nothing(farm):
    farm.give_bundle(bundle_file())
    before = disk_state(farm.two)
    ours, theirs = pty.openpty()
    command = ["setsid", "--wait", "--ctty", HELIXBOX, "boards", "add"]
    command += [farm.two.address, "--dry-run"]
    streams = {"stdin": theirs, "stderr": theirs, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=farm.environment(), text=True, **streams) as process:
        os.close(theirs)
        screen = ""
        for prompt, answer in (("[y/N]", "y"), ("User on", USER), ("Password of", PASSWORD)):
            while prompt not in screen:
                screen += os.read(ours, 1000).decode()
            os.write(ours, f"{answer}\n".encode())
        plan = process.communicate()[0]
    os.close(ours)
    assert fingerprint(farm.two.host_key) in screen
    assert "would install bcftools, bwa" in plan
    assert process.returncode == 0
    assert disk_state(farm.two) == before
    assert farm.client.boards() == []


def test_the_page_finds_a_board_and_shows_its_plan(farm):
    before = disk_state(farm.two)
    with admins_tab(farm, "phone") as tab:
        plan = add_from_page(tab, farm.two, "Only show the plan")
    assert f"Would set the hostname to {NAMES[1]}" in plan
    assert disk_state(farm.two) == before


def test_a_run_cut_short_resumes_and_a_failure_stops_no_other_board(farm):
    boards = [NewBoard(host=board.address) for board in (farm.one, farm.two)]
    farm.client.provisioning(
        "additions", Run, Addition(boards=boards, user=USER, password=PASSWORD)
    )
    unpacking = "pgrep -f '^[^ ]*dpkg .*--unpack'"
    eventually(lambda: farm.one.attempt(unpacking).returncode == 0, RUN_SECONDS)
    farm.one.pull_plug()
    eventually(lambda: farm.two.path(layout.STAGING).exists(), RUN_SECONDS)
    farm.kill_master()
    farm.one.boot()
    farm.start_master()

    no_ssh = farm.machine("printer").address
    parts = farm.boards_run("add", farm.one.address, no_ssh, farm.two.address, status=1)
    assert [part.state for part in parts] == ["done", "failed", "done"], parts
    assert "no SSH server" in parts[1].outcome
    assert not any(layout.ADMIN_ACCOUNT in change for change in parts[0].changes)
    assert farm.connected().keys() == set(NAMES)


def test_the_boards_compute_and_have_what_analyses_need(farm):
    for board in (farm.one, farm.two):
        name = farm.name_of(board)
        assert farm.align_on(name) == local_alignment()
        assert farm.board(name).hardware.sandbox_problem is None
        assert board.run("hostname") == f"{name}\n"
        assert board.run(f"getent hosts {layout.MASTER_HOSTNAME}").split()[0] == farm.server.address
        board.run(f'which {" ".join(TOOLS.values())}; test -z "$(dpkg --audit)"')
        assert board.run(f"ps -o user:30= -p {worker_pid(board)}") == "helixbox-worker\n"
        assert not board.path(layout.JOIN_SETTINGS).exists()
        assert not board.path(layout.STAGING).exists()


def test_the_password_is_nowhere(farm):
    files = [farm.folder / "master.log", *farm.state.rglob("*")]
    for board in (farm.one, farm.two):
        files += [*board.path("/var/log").rglob("*"), *board.path("/etc/helixbox").iterdir()]
        assert PASSWORD not in board.run("journalctl")
    files = [path for path in files if path.is_file() and path.suffix != ".zip"]
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []


def test_a_second_run_changes_nothing_and_needs_no_password(farm):
    before = disk_state(farm.one), worker_pid(farm.one), password_attempts(farm.one)
    said = farm.boards_command("add", farm.one.address, farm.name_of(farm.two)).stdout
    assert said.count(": no change; ") == said.count("self-test passed on the CPU") == 2
    assert (disk_state(farm.one), worker_pid(farm.one), password_attempts(farm.one)) == before


def test_the_cluster_reforms_after_reboots_and_a_power_cut_and_its_job_ends(farm):
    job, boards = HeldJob(farm), (farm.one, farm.two)
    for disturb, masters_place in ((reboot_in_turn, 1), (cut_power, 2)):
        disturb(farm, boards, masters_place)
        job.wait_for_every_board()
    assert job.ends_right()
    assert sorted(each.name for each in farm.client.boards()) == list(NAMES)


def test_a_repair_waits_for_the_boards_tasks(farm):
    name = farm.name_of(farm.one)
    farm.gate.unlink()
    job = farm.submit_gated(parts=1, board=name)
    eventually(lambda: farm.board(name).presence.running_tasks)
    farm.one.run(f"echo '# edited' >>{layout.WORKER_SETTINGS}")
    before = worker_pid(farm.one)
    run = farm.client.provisioning("additions", Run, Addition(boards=[NewBoard(host=name)]))
    eventually(lambda: "drain it" in farm.runs()[0].parts[0].log)
    assert (farm.board(name).state, worker_pid(farm.one)) == ("draining", before)
    farm.open_gate()
    assert farm.finished(run.id).changes == ["start the worker"]
    assert farm.output(job) == quiet_result(parts=1)
    assert not any("lost" in line for line in farm.job_log(job))
    assert farm.board(name).state == "active"


def test_a_changed_host_key_is_refused_until_it_is_confirmed(farm):
    private, public = new_key_pair()
    farm.two.write(layout.HOST_KEY.removesuffix(".pub"), private, 0o600)
    farm.two.write(layout.HOST_KEY, public)
    farm.two.run("systemctl restart ssh")
    for words in (("add", farm.two.address, "--accept-new"), ("upgrade", farm.name_of(farm.two))):
        (part,) = farm.boards_run(*words, status=1)
        assert "reinstalled" in part.outcome
    (part,) = farm.boards_run("add", farm.two.address, "--fingerprint", fingerprint(public))
    assert (part.state, part.changes) == ("done", [])


def test_a_release_that_fails_is_rolled_back_and_reaches_no_other_board(farm, tmp_path):
    edits = {"helixbox/console/worker.py": lambda text: text + "raise SystemExit('planted')\n"}
    farm.give_bundle(variant(bundle_file(), tmp_path / "broken.zip", edits=edits))
    before = farm.one.run(f"readlink {layout.CURRENT}")
    first, second = farm.boards_run("upgrade", status=1)
    assert (first.state, second.state, second.log) == ("failed", "skipped", [])
    assert "planted" in first.outcome
    assert "back on what it ran before" in first.outcome
    for board in (farm.one, farm.two):
        assert board.run(f"readlink {layout.CURRENT}") == before
    assert farm.align_on(first.board) == local_alignment()
    farm.give_bundle(bundle_file())


def test_an_older_board_is_updated_when_it_joins(farm, tmp_path):
    shelf = Shelf(tmp_path / "shelf", "0.0.1")
    shelf.put([variant(bundle_file(), tmp_path / "old.zip", version="0.0.1").read_bytes()])
    name, earlier = farm.name_of(farm.two), len(farm.runs())
    with connect(farm.two.address, Login(USER, PASSWORD), host_key=farm.two.host_key) as shell:
        report = install(shell, shelf, Wanted(name=name))
    assert report.changes[0].startswith("install Helixbox 0.0.1-")
    part = farm.finished(eventually(lambda: farm.runs()[earlier:] and farm.runs()[0].id))
    assert (part.state, part.board) == ("done", name), part
    assert farm.align_on(name) == local_alignment()
    assert "0.0.1" not in farm.two.run(f"ls {layout.RELEASES}")


def test_the_system_is_upgraded_through_the_master_with_a_reboot_and_read_back(farm, tmp_path):
    board, name = farm.one, farm.name_of(farm.one)
    dress_as_jetson(board)
    board.write("/etc/nv-oem-config.conf", "the owner's\n")
    boot = board.boot_id()
    with nvidia_repository(farm.server, tmp_path, own_platform().architecture):
        (part,) = farm.boards_run("upgrade", name, "--system", "--dry-run")
        assert part.changes == ["nvidia-l4t-core 36.4.4"]
        (part,) = farm.boards_run("upgrade", name, "--l4t", "36.9", status=1)
        assert "r36.4" in board.path(l4t.APT_SOURCES).read_text()
        assert board.boot_id() == boot
        (part,) = farm.boards_run("upgrade", name, "--l4t", "36.5")
    assert "L4T 36.5.0, JetPack 6" in part.outcome
    assert board.boot_id() != boot
    assert board.path("/etc/nv-oem-config.conf").read_text() == "the owner's\n"
    assert farm.connected()[name].state == "active"


def test_a_power_mode_is_set_and_read_back(farm):
    name, boot = farm.name_of(farm.one), farm.one.boot_id()
    outcomes = {part.board: part.outcome for part in farm.boards_run("power", status=1)}
    assert outcomes.pop(name).startswith("the power mode is 15W, of 15W (0), 25W (1)")
    assert "no Jetson" in outcomes.popitem()[1]
    assert "is MAXN_SUPER," in farm.boards_run("power", name, "--mode", "maxn_super")[0].outcome
    assert "did not take" in farm.boards_run("power", name, "--mode", "25W", status=1)[0].outcome
    assert farm.one.boot_id() == boot
    assert "is 7W," in farm.boards_run("power", name, "--mode", "3")[0].outcome
    assert farm.one.boot_id() != boot
    assert farm.connected()[name].state == "active"
