"""A job's progress is found, its end is predicted, and the prediction is recorded."""

import os
import signal
import subprocess
import sys

import pytest

from harness import wait_until

TQDM = """
import os, sys, time
from tqdm import tqdm
def stop():
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.02)
    os._exit(0)
def bar(n, until=None, **options):
    for i in tqdm(range(n), mininterval=0, miniters=1, **options):
        if i == until:
            stop()
"""
TQDM_JOBS = {
    "bar(9, unit='B', unit_scale=True); bar(2000, 500, unit_scale=True)": ("tqdm", 0.25),
    "print('Epoch 1/4'); bar(10); bar(5, desc='val'); print('Epoch 2/4'); bar(10, 5)":
        ("epochs", 0.375),
    "[bar(10, 5 if e == 2 else None, leave=False) for e in tqdm(range(4), mininterval=0)]":
        ("tqdm", 0.625),
}


@pytest.fixture
def fs(daemon):
    return daemon("v100:1")


def wait_for_progress(fs, job, fraction):
    return fs.wait_for(job, lambda now: now["progress"] == pytest.approx(fraction))


def test_real_tqdm_bars_are_followed_in_logs_and_in_named_files(fs):
    gate = fs.gate()
    jobs = {fs.submit("-G", 0, *options, "--", sys.executable, "-c", TQDM + body, gate.path,
                      env={"LC_ALL": "C.UTF-8"}): expected
            for options in ([], ["-o", "%j.out"]) for body, expected in TQDM_JOBS.items()}
    for job, (source, fraction) in jobs.items():
        assert wait_for_progress(fs, job, fraction)["progress_source"] == source
    assert " 25% " in fs.cli("ps").stdout and "25%, from tqdm" in fs.cli("show", 1).stdout
    gate.open()
    assert [fs.wait(job)["progress"] for job in jobs] == [1] * len(jobs)
    wait_until(lambda: not fs.processes("fairslice-reader"))


def test_the_progress_file_may_be_appended_to_or_overwritten_and_outranks_output(fs):
    first, second = fs.gate(), fs.gate()
    job = fs.submit("--wrap", f"""
        echo step 9/10; echo 1/10 >> $FAIRSLICE_PROGRESS; echo 2/10 >> $FAIRSLICE_PROGRESS
        {first.shell}; echo 50% > $FAIRSLICE_PROGRESS; {second.shell}; exit 1""")
    assert wait_for_progress(fs, job, 0.2)["progress_source"] == "file"
    first.open()
    wait_for_progress(fs, job, 0.5)
    second.open()
    ended = fs.wait(job)
    assert (ended["progress"], ended["prediction_error_s"]) == (0.5, None)


def test_the_header_reports_progress_and_is_harmless_outside_a_job(fs):
    source = """#include <fairslice.h>
        int main(void) { fairslice_progress(1, 8); fairslice_progress(3, 8);
                         fairslice_progress(1, 0); return errno; }"""
    subprocess.run(["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-xc", "-",
                    f"-I{fs.prefix}/include", "-o", fs.work / "job"],
                   input=source, text=True, check=True)
    for env in ({}, {"FAIRSLICE_PROGRESS": str(fs.work / "missing")}):
        assert fs.spawn([fs.work / "job"], env=env).wait() == 0
    assert not (fs.work / "missing").exists()
    wait_for_progress(fs, fs.submit("--wrap", "./job; sleep 600"), 0.375)


def test_steady_steps_are_predicted_and_the_error_is_recorded(fs):
    # Its count follows the clock, so a loaded machine does not change its pace.
    job = fs.submit("--", sys.executable, "-S", "-c", """
import time
start = time.time()
while (step := int(1000 * (time.time() - start))) < 4000:
    print(f"step {step}/4000")
    time.sleep(0.01)
""")
    now = fs.wait_for(job, lambda now: now["prediction_basis"] == "progress")
    assert now["predicted_remaining_s"] == \
        pytest.approx(now["predicted_run_time_s"] - now["run_time_s"], abs=0.5)
    fs.wait(job)
    fs.stop_daemon()
    fs.resume_daemon()
    ended = fs.show(job)
    assert (ended["prediction_basis"], ended["predicted_remaining_s"]) == ("progress", None)
    assert ended["predicted_run_time_s"] == pytest.approx(4, rel=0.5)
    assert ended["prediction_error_s"] == \
        pytest.approx(ended["predicted_run_time_s"] - ended["run_time_s"], abs=1e-3)
    assert "the error was" in fs.cli("show", job).stdout


def test_history_survives_a_crash_and_outliving_it_is_harmless(fs):
    first = fs.submit("-t", 10, "true")
    assert fs.wait(first)["predicted_run_time_s"] == 600
    times = [fs.wait(job)["run_time_s"] for job in (first, fs.submit("sleep", 0.1))]
    fs.run("false", status=1)
    fs.run("-G", 0, "true")
    fs.stop_daemon(signal.SIGKILL)
    fs.resume_daemon()

    gate = fs.gate()
    running, waiting = fs.submit("-t", 10, *gate.command), fs.submit("-t", 10, "true")
    assert fs.show(waiting)["predicted_run_time_s"] == pytest.approx(sum(times) / 2, abs=1e-3)
    assert fs.wait_for(running, lambda now: now["prediction_basis"] == "time_limit")[
        "predicted_run_time_s"] == 600
    gate.open()
    ended = fs.wait(running)
    assert (ended["state"], ended["prediction_basis"]) == ("completed", "history")


def test_progress_is_picked_up_after_a_restart_and_after_a_flood(fs):
    gate = fs.gate()
    job = fs.submit("--wrap", f"echo step 1/4; {gate.shell}; head -c 30000000 /dev/urandom; "
                    "printf '\\nstep 3/4\\n'; sleep 600")
    wait_for_progress(fs, job, 0.25)
    fs.stop_daemon(signal.SIGKILL)
    wait_until(lambda: not fs.processes("fairslice-reader"))
    fs.resume_daemon()
    wait_for_progress(fs, job, 0.25)
    gate.open()
    wait_for_progress(fs, job, 0.75)


def test_output_to_a_pipe_is_left_to_its_reader(fs):
    os.mkfifo(fs.work / "pipe")
    with open(os.open(fs.work / "pipe", os.O_RDWR)) as pipe:
        job = fs.submit("-o", "pipe", "--wrap",
                        "echo step 1/4; sleep 0.5; echo 1/2 > $FAIRSLICE_PROGRESS; sleep 600")
        wait_for_progress(fs, job, 0.5)
        assert pipe.readline() == "step 1/4\n"


def test_a_count_that_is_long_finished_is_not_the_jobs_progress(fs):
    gate = fs.gate()
    job = fs.submit("--wrap", f"echo step 3/4; {gate.shell}; echo step 4/4; sleep 600")
    wait_for_progress(fs, job, 0.75)
    gate.open()
    assert fs.wait_for(job, lambda now: now["progress"] is None)["predicted_remaining_s"] is None
