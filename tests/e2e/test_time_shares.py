"""GPU time goes by weight, under a ceiling, and to everyone whatever a kernel waits for.

The margins are wide, so that these hold on a loaded machine. `./dev bench` has the real figures.
"""

import json
import signal
import time

import pytest

import in_job
from harness import wait_until

SATURATING = ["--kernel-us", 2000]


def submit_spin(fs, options, *load):
    return fs.submit("--gpu-mem", "1G", *options, "--", fs.private / "examples/spin", *load)


def start_rival(fs, *options):
    """Starts a saturating job, and waits until it has run."""
    rival = submit_spin(fs, options, *SATURATING)
    fs.wait_for(rival, lambda now: now["gpu_time_s"] > 0.3)
    return rival


def report_of(fs, job):
    assert fs.wait(job)["state"] == "completed", fs.logs(job)
    return json.loads(fs.logs(job))


def start_together(fs, jobs, seconds=2):
    """Takes (options, load) pairs, and gives them one measuring window."""
    start = fs.work / "start"
    ids = [submit_spin(fs, options, *load, "--start-file", start, "--warm-up", 0.5,
                       "--seconds", seconds) for options, load in jobs]
    n_processes = sum(2 if "--ranks" in load else 1 for _, load in jobs)
    wait_until(lambda: len(list(fs.work.glob("start.*"))) == n_processes, "the jobs to be ready")
    start.write_text(f"{time.monotonic_ns() + 100_000_000}\n")
    return ids


def work_of(fs, jobs, seconds=2):
    """Returns the share of the window that each job's finished work took."""
    return [report_of(fs, job)["window_work_s"] / seconds
            for job in start_together(fs, jobs, seconds)]


@pytest.mark.parametrize("light", [
    SATURATING,
    ["--kernel-us", 25_000, "--batch", 1],
    [*SATURATING, "--launch", "graph"],
    [*SATURATING, "--launch", "cooperative", "--stream", "per-thread"],
    [*SATURATING, "--launch", "ex", "--stream", "legacy"],
], ids=["equal", "50_times_longer", "graphs", "cooperative_per_thread", "ex_legacy"])
def test_weights_divide_the_gpu(daemon, light):
    heavy = ["--kernel-us", 500, "--batch", 16]
    heavy_work, light_work = work_of(
        daemon("v100:1"), [(["--weight", 7], heavy), (["--weight", 3], light)], seconds=3)
    assert 0.62 < heavy_work / (heavy_work + light_work) < 0.78


def test_nice_values_divide_the_gpu_as_the_kernels_do(daemon):
    work = work_of(daemon("v100:1"), [(["--nice", nice], SATURATING) for nice in (-5, 0, 5)])
    assert [share / sum(work) for share in work] == pytest.approx([0.70, 0.23, 0.07], abs=0.06)


def test_job_that_synchronises_after_every_kernel_gets_its_turn(daemon):
    syncing = ["--kernel-us", 500, "--batch", 1, "--queue", 1]
    work = work_of(daemon("v100:1"), [(["--weight", 7], syncing), (["--weight", 3], SATURATING)])
    # Left to the driver, the other job gets four times as much.
    assert work[0] > 0.8 * work[1]


@pytest.mark.parametrize("launch", ["plain", "graph"])
def test_ceiling_holds_on_an_idle_gpu(daemon, launch):
    [work] = work_of(daemon("v100:1"), [(["--gpu-limit", 30], [*SATURATING, "--launch", launch])])
    assert 0.2 < work < 0.35


def test_ceiling_covers_all_processes_of_a_job_with_its_own_gpu(daemon):
    fs = daemon("v100:1")
    done = fs.run("--gpu-limit", 30, "--", "sh", "-c", '"$@" & "$@"; wait', "sh",
                  fs.private / "examples/spin", *SATURATING, "--seconds", 2)
    assert 0.15 < sum(json.loads(line)["work_s"] for line in done.stdout.splitlines()) / 2 < 0.38


def test_gate_opens_and_the_ceiling_holds_when_the_daemon_dies(daemon):
    fs = daemon("v100:1")
    jobs = start_together(fs, [(["--weight", 100, "--gpu-limit", 25], SATURATING),
                               (["--weight", 0.1], SATURATING)], seconds=4)
    fs.wait_for(jobs[0], lambda now: now["gpu_time_s"] > 0.1)
    fs.stop_daemon(signal.SIGKILL)
    wait_until(lambda: not fs.processes("spin"), "the jobs to end")
    fs.resume_daemon()
    limited, other = (report_of(fs, job)["window_work_s"] / 4 for job in jobs)
    assert 0.08 < limited < 0.3 and other > 0.4


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL])
def test_holder_that_is_stopped_or_killed_loses_its_turn(daemon, how):
    fs = daemon("v100:1")
    holder = fs.submit("--gpu-mem", "1G", "--weight", 1000, "--", "sh", "-c",
                       '"$@" & echo $!; sleep 600', "sh", fs.private / "examples/spin")
    fs.wait_for(holder, lambda now: now["gpu_time_s"] > 0.3)
    other = submit_spin(fs, [], *SATURATING, "--kernels", 500)
    fs.wait_for(other, lambda now: now["gpu_time_s"] > 0)
    fs.spawn(["kill", f"-{how.value}", fs.logs(holder).strip()]).wait()
    assert report_of(fs, other)["elapsed_s"] < 10


@pytest.mark.parametrize("route, stream", in_job.ROUTES)
def test_gpu_time_is_recorded(daemon, route, stream):
    fs = daemon("v100:1")
    job = fs.wait(fs.submit("--", *in_job.command("launches", "known_work", route, stream)))
    assert (job["exit_code"], job["gpu_time_s"]) == (0, pytest.approx(0.5, abs=0.1))


def test_gpu_time_counts_work_left_in_destroyed_streams(daemon):
    fs = daemon("v100:1")
    job = fs.wait(fs.submit("--", *in_job.command("launches", "stream_for_each_launch")))
    assert (job["exit_code"], job["gpu_time_s"]) == (0, pytest.approx(0.5, abs=0.12))


def test_gpu_time_leaves_out_the_time_of_others(daemon):
    fs = daemon("v100:1")
    jobs = start_together(fs, [(["--weight", 3], SATURATING), ([], SATURATING)])
    for job in jobs:
        work_s = report_of(fs, job)["work_s"]
        assert fs.show(job)["gpu_time_s"] == pytest.approx(work_s, rel=0.1, abs=0.1)


@pytest.mark.parametrize("mode", ["global", "thread-local", "per-thread"])
@pytest.mark.parametrize("company", ["alone", "contended"])
def test_captures_are_never_disturbed(daemon, mode, company):
    fs = daemon("v100:1")
    if company == "contended":
        start_rival(fs)
    fs.run("--gpu-mem", "1G", "--", *in_job.command("launches", "captures_survive", mode))


@pytest.mark.parametrize("terms", [["--weight", 0.2], ["--gpu-limit", 20]], ids=["weight", "limit"])
@pytest.mark.parametrize("program", ["persistent_kernel", "contexts_come_and_go",
                                     "launches_behind_a_kernel_that_waits_for_the_host"])
def test_awkward_job_finishes_and_its_rival_runs_on(daemon, program, terms):
    fs = daemon("v100:1")
    rival = start_rival(fs)
    before_s, started_s = fs.show(rival)["gpu_time_s"], time.monotonic()
    fs.run("--gpu-mem", "1G", *terms, "--", *in_job.command("launches", program))
    elapsed_s = time.monotonic() - started_s
    assert fs.show(rival)["gpu_time_s"] - before_s > 0.25 * elapsed_s


@pytest.mark.parametrize("shape", [["--ranks"], []], ids=["ranks", "one_thread"])
def test_two_collective_jobs_share_the_same_two_gpus(daemon, shape):
    load = [*SATURATING, "--gpus", 2, "--collective", *shape]
    work = work_of(daemon("v100:2"), [(["-G", 2, "--weight", weight], load) for weight in (7, 3)])
    assert work[0] > work[1] > 0.1


def test_collective_under_a_ceiling_does_not_deadlock(daemon):
    load = [*SATURATING, "--gpus", 2, "--collective", "--ranks"]
    [work] = work_of(daemon("v100:2"), [(["-G", 2, "--gpu-limit", 40], load)])
    assert 0.1 < work < 0.46


def test_one_thread_that_fills_one_gpu_before_its_peer_finishes(daemon):
    fs = daemon("v100:2")
    rival = submit_spin(fs, ["-G", 2], *SATURATING, "--gpus", 2, "--collective")
    fs.wait_for(rival, lambda now: now["gpu_time_s"] > 0.5)
    fs.run("-G", 2, "--gpu-mem", "1G", "--", *in_job.command("launches", "one_gpu_then_the_other"),
           timeout=30)
    assert fs.show(rival)["state"] == "running"
