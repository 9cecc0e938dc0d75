"""Stopped helpers and failing disks, one by one, and a short run of the trial that mixes them."""

import contextlib
import errno
import os
import re
import signal
import struct
from pathlib import Path

from fault_trial import Trial
from harness import ALICE, TIMEOUT_S, needs_root, process_fields, wait_until
from moving import Stage
from spoiler import Spoiler


def stop_only(fs, name):
    (pid,) = wait_until(lambda: fs.processes(name))
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: process_fields(pid)[0] == "T")


def start_sleeper(fs, *options, prelude=""):
    job = fs.submit(*options, "--wrap", f"{prelude}echo ready; sleep 600")
    fs.wait_for_output(job, "ready")
    return job


@needs_root
def test_a_few_faults_of_the_long_trial(public):
    trial = Trial(public, seed=1)
    trial.run(8)
    assert trial.audit()["acknowledged"] >= 8


def test_a_job_is_cancelled_though_its_keeper_is_stopped_and_its_fifo_full(daemon):
    fs = daemon("v100:1")
    job = start_sleeper(fs)
    stop_only(fs, "fairslice-keeper")
    fifo = os.open(fs.state / "keepers" / f"{job}.fifo", os.O_WRONLY | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(fifo, struct.pack("IIq", 3, 0, 0))  # no time limit
    os.close(fifo)
    fs.cli("cancel", job, timeout=20)
    assert fs.show(job)["state"] == "cancelled"


def test_a_keeper_that_is_not_stopped_is_not_sent_sigcont(sandbox):
    """It would hang the leak check at the keeper's exit, and the job would never end."""
    spoiler = Spoiler(sandbox)
    fs, gate = sandbox.start_daemon("v100:1", env=spoiler.env), sandbox.gate()
    job = fs.submit("--wrap", f"echo ran; {gate.shell}")
    fs.wait_for_output(job, "ran")
    (keeper,) = fs.processes("fairslice-keeper")
    # While it waits to write its result, it leaves every signal pending.
    with spoiler.failing(write=errno.EIO, under="keepers") as count_failures:
        gate.open()
        wait_until(count_failures)
        fs.cli("update", job, "-t", "1h")
        pending = re.search(r"ShdPnd:\s*(\w+)", Path(f"/proc/{keeper}/status").read_text())[1]
    assert not int(pending, 16) >> (signal.SIGCONT - 1) & 1


def test_a_cancel_continues_those_of_a_jobs_processes_that_are_stopped_and_no_others(daemon):
    fs = daemon("v100:1", config="kill_grace = 10m")
    job = fs.submit("--wrap", "trap '' TERM; trap 'echo parent continued' CONT; "
                              "sh -c 'echo $$; kill -STOP $$; echo child continued'; true")
    child = int(fs.wait_for_output(job, "\n"))
    wait_until(lambda: process_fields(child)[0] == "T")
    fs.cli("cancel", job)
    assert fs.logs(job) == f"{child}\nchild continued\n"


def test_a_result_waits_for_a_failing_disk_and_the_job_is_not_tried_again(sandbox):
    spoiler = Spoiler(sandbox)
    fs, gate = sandbox.start_daemon("v100:1", env=spoiler.env), sandbox.gate()
    job = fs.submit("--retries", 1, "--wrap", f"echo ran; {gate.shell}")
    fs.wait_for_output(job, "ran")
    with spoiler.failing(write=errno.EIO, under="keepers") as count_failures:
        gate.open()
        wait_until(count_failures)
    assert (fs.wait(job)["state"], fs.logs(job)) == ("completed", "ran\n")


def test_the_cancel_of_a_restartable_job_is_flushed_before_the_reply(sandbox):
    spoiler = Spoiler(sandbox)
    fs = sandbox.start_daemon("v100:1", config="kill_grace = 10m", env=spoiler.env)
    job = start_sleeper(fs, "--restartable", prelude="trap '' TERM; ")
    with spoiler.failing(sync=errno.EIO, under="keepers") as count_flushes:
        fs.api(f"jobs/{job}/cancel", {})
        assert count_flushes() == 1


def test_a_stopped_checkpoint_helper_does_not_keep_a_job_locked(sandbox):
    stage = Stage(sandbox, "v100:1", config="driver_timeout = 0.5s")
    job, puppet = stage.submit()
    stage.inject("call", "state", "hang")
    suspend = sandbox.popen("suspend", job)

    def find_helper_with_lock():
        holders = re.findall(r"FLOCK +ADVISORY +WRITE (\d+)", Path("/proc/locks").read_text())
        return [pid for pid in sandbox.processes("fairslice-checkpoint") if str(pid) in holders]

    # Each helper in turn takes the process's lock and hangs, so this cannot miss them all.
    os.kill(wait_until(find_helper_with_lock)[0], signal.SIGSTOP)
    stage.inject("call", "state", "work")
    suspend.wait(TIMEOUT_S)
    sandbox.cli("resume", job, status=None)
    stage.expect_on(job, puppet, 0)


def test_run_says_once_that_the_keepers_program_is_missing(sandbox):
    sandbox.copy_prefix()
    fs, keeper = sandbox.start_daemon("v100:1"), sandbox.private / "fairslice-keeper"
    keeper.rename(fs.root / "keeper")
    run = fs.popen("run", "true")
    assert "cannot start" in run.stderr.readline()
    count = fs.state / "jobs.db-count"
    n_commits = int(count.read_text())
    wait_until(lambda: int(count.read_text()) > n_commits + 3, "further tries")
    (fs.root / "keeper").rename(keeper)
    assert run.stderr.read() == "fairslice: job 1 has started\n" and run.wait(TIMEOUT_S) == 0


@needs_root
def test_run_never_meets_a_log_that_is_not_yet_its_users(public):
    spoiler = Spoiler(public)
    fs = public.start_daemon("v100:1", env=spoiler.env)
    run = fs.popen("run", "--hold", "-G", 0, "echo", "hi", **ALICE)
    assert "held" in run.stderr.readline()
    spoiler.control.chown_delay_us = 150_000
    fs.cli("release", 1)
    assert run.communicate(timeout=TIMEOUT_S)[0] == "hi\n" and run.returncode == 0
