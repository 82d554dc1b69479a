"""Stories of bursting, with the real SDKs, container machines and SSH tunnels."""

import pytest

from tests.daemon.cloud.bursting import CloudJobs
from tests.daemon.sample_analyses import quiet_result
from tests.rig.bursting.lab import CloudLab


def on(*accounts):
    return {"machines": [{"account": account, "count": 1} for account in accounts]}


def test_overflow_bursts_shares_the_job_with_a_board_and_ends(tmp_path):
    with CloudLab(tmp_path, "azure", max_machines=1, wait_minutes=5) as lab:
        lab.add_workers("board", SAMPLE_SLOWNESS="200")
        job = CloudJobs.burst(lab, {}, parts=200, seconds=0.1, trace="")
        assert lab.result(job) == quiet_result(parts=200)
        assert lab.lines(job, "which is over the threshold of 5 min")
        # A first machine gives way to a larger one if it was rented before any task had ended.
        assert lab.client.job(job.id).usage.boards == ["board", lab.clouds["azure"].launches[-1]]
        lab.wait_until_empty()


@pytest.mark.parametrize(
    ("on_loss", "then"),
    [("wait", ("aws", True)), ("on-demand", ("aws", False)), ("move", ("google", True))],
)
def test_a_spot_loss_is_recovered_from_and_no_finished_task_is_redone(tmp_path, on_loss, then):
    with CloudLab(tmp_path, "aws", "google", max_machines=1) as lab:
        aws = lab.clouds["aws"]
        job = lab.burst(on("aws") | {"on_loss": on_loss}, parts=3, gated_from=2)
        lab.until(lambda: len(lab.lines(job, "done in")) == 2 and 2 in lab.starts())
        aws.refuse("capacity", spot=True)
        aws.give_notice(first := aws.launches[0])
        lab.until(lambda: lab.lines(job, "the provider is taking it back"))
        aws.reclaim(first)
        if on_loss == "wait":
            lab.until(lambda: lab.lines(job, "Another zone, type or cloud will be tried"))
            aws.relent()
        (second,) = lab.until(
            lambda: [
                it
                for it in lab.cloud.status().machines
                if it.state == "working" and it.name != first
            ]
        )
        lab.gate.touch()
        assert lab.result(job) == quiet_result(parts=3)
        assert (second.account, second.spot) == then
        assert lab.starts() == [0, 1, 2, 2]
        lab.wait_until_empty()
