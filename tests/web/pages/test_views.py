"""What pages say of a state that the test sets up."""

import html
import io
import zipfile

import segno

from helixbox.daemon.front_door import FrontDoor
from helixbox.daemon.history import POINTS, WHOLE_CLUSTER
from helixbox.daemon.protocol.models import JobProgress
from helixbox.daemon.settings import load_settings
from helixbox.web.pages.charts import charts_of
from helixbox.web.pages.previews import MAX_ROW_CHARACTERS, read_table


def test_a_waiting_job_has_its_place_and_its_reason(site, visit):
    site.submit(site.other)
    first, urgent = site.submit(site.owner), site.submit(site.owner, priority=1)
    site.cluster.progress_of[first.id] = JobProgress(waiting="the boards are busy")
    assert site.jobs.places([first, urgent]) == {urgent.id: 1, first.id: 2}
    page = visit("owner").get(f"/jobs/{first.id}").text
    assert "Place 2 " in page
    assert "The boards are busy." in page


def test_odd_file_names_stay_text_in_pages_headers_and_archives(site, visit):
    name = '../<script>\r\nSet-Cookie: a="é.fa'
    job = site.submit(site.owner, inputs=[site.upload(site.owner, b"in", name)])
    job.state, job.finished_at, job.outputs = "done", 1.0, {"a": job.input, "b/c": job.input}
    site.book.start(site.jobs.get(site.owner, job.id))
    assert site.book.finish(job)
    owner = visit("owner")
    for path in ("/jobs", f"/jobs/{job.id}"):
        assert "../&lt;script&gt;" in owner.get(path).text
        assert "<script>" not in owner.get(path).text
    saved = owner.get(f"/jobs/{job.id}/save/b/c")
    assert (saved.data, "Set-Cookie" in saved.headers) == (b"in", False)
    with zipfile.ZipFile(io.BytesIO(owner.get(f"/jobs/results.zip?job={job.id}").data)) as archive:
        assert [each.count("/") for each in set(archive.namelist())] == [1, 1]


def test_a_card_shows_the_readings_that_a_board_has(site, visit):
    site.add_board("hot", celsius=71.4, watts=9.25, gpu_percent=83)
    page = visit("owner").get("/cluster").text
    assert all(words in page for words in ("71 °C", "9.2 W", "83%", "No reading"))
    assert "Drain" not in page


def test_an_admin_bans_renames_and_removes_a_board(site, visit):
    board, admin = site.add_board("orin", load=1.0), visit("admin")
    place = f"/cluster/boards/{board.id}"
    assert "cannot be called" in admin.post(f"{place}/rename", name="a b").text
    admin.post(f"{place}/rename", name="bench")
    admin.post(f"{place}/ban")
    assert [(each.name, each.state) for each in site.boards.all()] == [("bench", "banned")]
    admin.post(f"{place}/remove")
    assert site.boards.all() == []


def test_a_board_is_still_shown_as_connected_when_its_new_name_is_refused(site, visit):
    board = site.add_board("orin", celsius=71.4)
    page = visit("admin").post(f"/cluster/boards/{board.id}/rename", name="a b").text
    assert all(words in page for words in ("cannot be called", "Working", "71 °C"))
    assert "Remove" not in page


def test_history_takes_means_sums_power_and_leaves_gaps(site):
    history, one = site.services.history, site.add_board("one", watts=5.0, celsius=40)
    site.add_board("two", watts=7.0, celsius=60)
    for now in (0, 5, 20):
        history.record(site.cluster.present, now)
        site.cluster.present[one.id].readings.watts += 3
    last = POINTS - 1
    whole = history.series(WHOLE_CLUSTER, 600, 20)
    assert whole["watts"] == {last - 4: 12, last - 3: 15, last: 18}
    assert whole["celsius"][last] == 60
    assert history.series(one.id, 3600, 20)["watts"] == {last: 8}
    assert history.series(one.id, 600, 621) == {}
    power = charts_of(whole)[-1]
    assert (power.top, power.line) == (20, "M115,40.0 116,25.0h0M119,10.0h0")


def test_a_table_may_lack_a_header_and_have_comments_and_endless_rows(tmp_path):
    path = tmp_path / "table.tsv"
    path.write_text(f"# made today\nq\t99.5\t1e-9\r\n\n{'x' * 3 * MAX_ROW_CHARACTERS}\nz\t1\t2")
    table = read_table(path)
    assert (table.header, [row[0][0] for row in table.rows]) == ([], ["q", "x", "z"])
    path.write_text("#CHROM\tPOS\nchr1\t5\n")
    assert (read_table(path).header, read_table(path).rows) == (["CHROM", "POS"], [["chr1", "5"]])


def test_saved_settings_load_and_keep_the_rest_of_the_file(site, visit):
    original = "# our lab\nboard_port = 9000\nown_worker_cores = 2\n"
    site.state.settings.write_text(original)
    admin = visit("admin")
    refused = admin.post("/admin/settings", default_quota_bytes="plenty", mdns_name="a b")
    assert (refused.status_code, site.state.settings.read_text()) == (422, original)
    assert "must be a size" in refused.text
    admin.post("/admin/settings", default_quota_bytes="20GB", retention_days="0.5", mdns_name="7")
    saved = load_settings(site.state.path)
    assert (saved.default_quota_bytes, saved.retention_days, saved.mdns_name) == (2e10, 0.5, "7")
    assert (saved.board_port, saved.own_worker_cores) == (9000, None)
    assert site.state.settings.read_text().startswith("# our lab\n")


def test_the_last_admin_stays_one_and_a_bad_quota_is_explained(site, visit):
    admin, form = visit("admin"), {"password": "", "quota_jobs": "", "quota_bytes": ""}
    assert "last admin" in admin.post("/admin/users/admin", **form).text
    for quota in ("much", "inf", "nan", "-1"):
        assert admin.post("/admin/users/owner", **form | {"quota_bytes": quota}).status_code == 422
    admin.post("/admin/users/owner/delete")
    assert [each.name for each in site.accounts.users()] == ["admin", "other"]


def test_the_ways_in_name_the_address_with_its_qr_code_and_fingerprint(site, visit):
    door = FrontDoor(load_settings(site.state.path, listen="192.168.7.2:8780"))
    site.app.extensions["door"] = door
    page = html.unescape(visit("owner").get("/connect").text)
    code = segno.make_qr("http://192.168.7.2:8780").svg_data_uri(light="white", omitsize=True)
    assert all(each in page for each in (code, "https://helixbox.local:8780"))
    assert f"--fingerprint {door.authority.fingerprint}" in page


def test_resuming_a_board_on_the_page_calls_off_its_reboot_too(site, visit):
    board = site.add_board("orin", celsius=40)
    for move in ("drain", "reboot"):
        site.api("POST", f"/boards/orin/{move}", by="admin")
    assert visit("admin").post(f"/cluster/boards/{board.id}/resume").status_code == 303
    now = site.api("GET", "/boards/orin")
    assert (now["state"], now["presence"]["leaving"]) == ("active", None)
