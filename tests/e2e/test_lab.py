"""The lab config that is shipped, and adopting fairslice on some cards."""

import json
import os
import signal

import pytest

from harness import ALICE, BOB, GIB, cuda_program, needs_root, wait_until
from terminal import Terminal

pytestmark = needs_root


@pytest.fixture
def lab(public):
    config = (public.prefix / "share" / "fairslice" / "lab.conf").read_text()
    return public.start_daemon("v100:4,move-cost=0", config + "[daemon]\nmoves = earned\n")


def running(fs):
    return {job["id"]: job["gpus"] for job in fs.ps() if job["state"] == "running"}


def test_a_sweep_gets_its_share_and_leaves_room(lab):
    sweep = lab.submit("-a", "1-100", "sleep", 600, **ALICE)
    assert "beyond 61001's share of 2 GPUs" in lab.wait_for(sweep + 3, lambda job: job["reason"]
                                                            and "share" in job["reason"])["reason"]
    # By now they could be suspended, but this machine has not earned the trust to go on so.
    lab.wait_for(sweep + 2, lambda job: job["run_time_s"] > 2.5)
    assert [gpu["jobs"] for gpu in lab.gpus()] == [[sweep + 1], [sweep + 2], [], []]
    assert lab.show(sweep + 1)["time_limit_s"] == 24 * 3600

    movable = lab.submit("--restartable", "sleep", 600, **ALICE)
    assert lab.wait_for_state(movable, "running")["gpus"] == [2]
    assert "are kept for" in lab.show(lab.submit("true", **BOB))["reason"]
    assert lab.wait(lab.submit("-t", "10", "true", **BOB))["gpus"] == [3]


def test_a_sweep_of_short_jobs_leaves_room_for_a_notebook_once_it_shares(lab):
    lab.submit("-a", "1-20", "-t", "1h", "--gpu-mem", "8G", "sleep", 600, **ALICE)
    wait_until(lambda: all(gpu["jobs"] for gpu in lab.gpus()))
    assert len(lab.gpus()[3]["jobs"]) == 1
    lab.cli("shell", "--", *cuda_program(""), **BOB)
    assert lab.ps("--all")[-1]["time_limit_s"] == 12 * 3600


def test_time_limits_have_a_most(lab):
    job = lab.submit("--hold", "-t", "7d", "true", **ALICE)
    for words in (["submit", "-t", "8d", "true"], ["submit", "-t", "0", "true"],
                  ["update", job, "-t", "8d"], ["rerun", job, "-t", "8d"]):
        assert "7-00:00:00 at most" in lab.cli(*words, status=2, **ALICE).stderr


def test_only_managed_gpus_are_used_and_a_reload_adds_more(public):
    fs = public.start_daemon("v100:3", "[daemon]\nmanaged_gpus = 1\n")
    jobs = [fs.submit("sleep", 600) for _ in range(3)]
    assert running(fs) == {jobs[0]: [1]}
    assert "managed_gpus" in fs.cli("gpus").stdout
    fs.cli("submit", "-G2", "true", status=2)
    (fs.root / "fairslice.conf").write_text(
        f"[daemon]\nmoves = off\nmanaged_gpus = 1, {fs.gpus()[2]['uuid']}\n")
    fs.cli("reload")
    fs.wait_for_state(jobs[1], "running")
    assert running(fs) == {jobs[0]: [1], jobs[1]: [2]}


def test_a_process_that_skips_the_queue_is_charged_told_and_reported(public):
    report = public.work / "report"
    fs = public.start_daemon("v100:2", "[daemon]\nmanaged_gpus = 0\non_bypass = echo "
                             f"$FAIRSLICE_USER $FAIRSLICE_PID $FAIRSLICE_GPU >> {report}\n")
    hers = Terminal(fs, "run", "-G0", "sleep", 600, **ALICE)
    program = f"alloc({8 * GIB}); hold()"
    fs.spawn(cuda_program(program, device=1), fs.emulator_env, **BOB)
    skipper = fs.spawn(cuda_program(program), fs.emulator_env, stderr=hers.line, **ALICE)
    hers.expect(f"your process {skipper.pid} ")

    def used():
        users = json.loads(fs.cli("usage", "--json").stdout)["users"]
        return {user["user"]: user["charged_gpu_s"] for user in users if user["charged_gpu_s"]}
    assert list(wait_until(used)) == ["61001"]
    assert wait_until(lambda: report.exists() and report.read_text()) == f"61001 {skipper.pid} 0\n"
    assert skipper.poll() is None
    os.kill(skipper.pid, signal.SIGKILL)


def test_what_the_rules_would_never_start_or_would_keep_too_long_is_refused(lab):
    assert "3 GPUs at most" in lab.cli("submit", "-G4", "-t5h", "true", status=2, **BOB).stderr
    assert "interactive_time" in lab.cli("shell", "-t7d", "true", status=2, **BOB).stderr
    lab.cli("reserve", "--user", "61002", "-G4", "--for", "1d")
    assert lab.wait(lab.submit("-G4", "-t5h", "true", **BOB))["state"] == "completed"
    assert "not 5 such" in lab.cli("reserve", "--user", "61001", "-G5", "--for", "1h",
                                   status=2).stderr


def test_a_long_job_is_told_when_every_gpu_is_kept(public):
    fs = public.start_daemon("v100:2", "[daemon]\nkept_gpus = all\n")
    assert "every GPU is kept" in fs.cli("submit", "true", status=2, **BOB).stderr
    assert fs.wait(fs.submit("-t", "10", "true", **BOB))["state"] == "completed"


def test_reload_says_when_no_gpu_is_managed(daemon):
    fs = daemon("v100:2")
    (fs.root / "fairslice.conf").write_text("[daemon]\nmoves = off\nmanaged_gpus = 5\n")
    assert "names no GPU" in fs.cli("reload").stderr


def test_reload_says_when_kept_gpus_names_no_managed_gpu(daemon):
    fs = daemon("v100:2")
    for kept, is_slip in (("1", True), ("GPU-deadbeef", True), ("last", False), ("none", False)):
        (fs.root / "fairslice.conf").write_text(
            f"[daemon]\nmoves = off\nmanaged_gpus = 0\nkept_gpus = {kept}\n")
        assert ("kept_gpus names no" in fs.cli("reload").stderr) == is_slip
