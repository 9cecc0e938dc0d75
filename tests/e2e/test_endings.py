"""Warnings before the time limit, the memory limit, retries, and the commands that follow a job."""

import os
import signal
import sys

import pytest

from harness import TIMEOUT_S, wait_until

# Fills `size` MiB, forks `n_children` that share them, and sleeps for `then` seconds.
FILL = """
import os, sys, time
size, n_children, then = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
data = b"x" * (size << 20)
for _ in range(n_children):
    if os.fork() == 0:
        break
time.sleep(then)
"""
CHECKPOINTS = """
import os, signal, time
def save(number, frame):
    print("saved by", role, flush=True)
    os._exit(0)
role = "parent"
signal.signal(signal.SIGUSR1, save)
if os.fork() == 0:
    role = "worker"
os.write(1, b"ready\\n")
time.sleep(600)
"""


@pytest.fixture
def fs(daemon):
    return daemon("v100:1")


def lines_of(path, count):
    """Waits until the file has that many."""
    wait_until(lambda: path.exists() and path.read_text().count("\n") >= count)
    return path.read_text().splitlines()


def test_the_warning_gets_past_a_shell_and_spares_the_workers(fs):
    job = fs.submit("-t", "1h", "--signal", "USR1@600", "sh", "-c", '"$@"; echo shell went on',
                    "sh", sys.executable, "-S", "-c", CHECKPOINTS)
    fs.wait_for_output(job, "ready\nready")
    fs.cli("update", job, "-t", "600.1s")
    assert fs.wait(job)["state"] == "completed"
    assert fs.logs(job).splitlines()[2:] == ["saved by parent", "shell went on"]


def test_the_warning_comes_before_the_limit_without_the_daemon(fs):
    job = fs.submit("-t", "600.5s", "--signal", "SIGUSR2@600", "sleep", 600)
    fs.show(job)  # By this answer, the keeper has been started.
    fs.stop_daemon(signal.SIGKILL)
    wait_until(lambda: not fs.processes("fairslice-keeper"))
    fs.resume_daemon()
    assert fs.show(job)["exit_code"] == 128 + signal.SIGUSR2
    assert "-t" in fs.cli("submit", "--signal", "USR1", "true", status=2).stderr
    assert "USR1@60" in fs.cli("submit", "--signal", "SOON", "true", status=2).stderr


def test_a_job_past_its_memory_is_stopped_but_shared_pages_count_once(fs):
    fill = [sys.executable, "-S", "-c", FILL]
    sharing = fs.submit("-G", 0, "--mem", "100M", *fill, 50, 4, 1.2)
    greedy = fs.submit("-G", 0, "--mem", "100M", "--retries", 1, "sh", "-c",
                       '"$@" & "$@" & "$@"', "sh", *fill, 50, 0, 600)
    assert "over its --mem of 100 MiB" in fs.cli("wait", greedy, status=137).stderr
    assert fs.show(greedy)["restarts"] == 0
    fs.cli("wait", sharing)


@pytest.mark.parametrize("output", [[], ["-o", "out"]])
def test_a_failed_job_is_tried_again_and_keeps_its_output(fs, output):
    script = "echo try $FAIRSLICE_RESTART_COUNT; exit $((2 - FAIRSLICE_RESTART_COUNT))"
    enough = fs.submit("--retries", 5, *output, "--wrap", script)
    after = fs.submit("-d", f"afterok:{enough}", "true")
    too_few = fs.submit("--retries", 1, "--wrap", script)
    fs.cli("wait", enough, after)
    assert fs.logs(enough) == "try 0\ntry 1\ntry 2\n"
    assert "2 times; the last cause: exited with status 1" in fs.show(enough)["warnings"][0]
    fs.cli("wait", too_few, status=1)
    assert fs.logs(too_few) == "try 0\ntry 1\n"


def test_run_shows_every_try_and_a_stopped_job_is_not_tried_again(fs):
    assert fs.run("--retries", 2, "--wrap", "echo x; exit 3", status=3).stdout == "x\n" * 3
    cancelled = fs.submit("--retries", 9, "sleep", 600)
    fs.cli("cancel", cancelled)
    late = fs.submit("--retries", 9, "-t", "0.1s", "sleep", 600)
    assert [(job["state"], job["restarts"]) for job in (fs.show(cancelled), fs.wait(late))] == \
        [("cancelled", 0), ("timeout", 0)]


@pytest.mark.parametrize("program",
                         [["sleep", 600], ["--wrap", "trap 'exit 138' USR1; sleep 9 & wait"]])
def test_death_by_the_warning_is_a_timeout_and_only_a_restartable_job_is_retried(fs, program):
    cases = ((["--retries", 2], 0), (["--restartable"], 0), (["--restartable", "--retries", 2], 2))
    jobs = [fs.submit("-G", 0, "-t", "600.3s", "--signal", "USR1@600", *options, *program)
            for options, _ in cases]
    for job, (_, n_restarts) in zip(map(fs.wait, jobs), cases):
        assert (job["state"], job["exit_code"], job["restarts"]) == ("timeout", 138, n_restarts)
        assert "--signal" in job["reason"]


def test_a_restartable_job_with_retries_goes_on_after_its_time_limit(fs):
    job = fs.wait(fs.submit("-t", "1s", "--restartable", "--retries", 5, "--wrap",
                            'test "$FAIRSLICE_RESTART_COUNT" -ge 1 || sleep 600'))
    assert job["state"] == "completed" and "its time limit" in job["warnings"][0]


def test_at_a_shutdown_a_restartable_job_has_longer_than_kill_grace_to_save(daemon):
    fs = daemon("v100:1", "kill_grace = 0.1s")
    job = fs.submit("--restartable", "--wrap", "test -e saved && exit; "
                    "trap 'sleep 1; touch saved; exit 1' TERM; echo ready; sleep 20 & wait")
    fs.wait_for_output(job, "ready")
    (keeper,) = fs.processes("fairslice-keeper")
    os.kill(keeper, signal.SIGTERM)
    assert fs.wait(job)["restarts"] == 1 and (fs.work / "saved").exists()


def test_a_rerun_keeps_the_earlier_output_unless_it_is_told_to_truncate(fs):
    def run(*args):
        job = int(fs.cli(*args).stdout)
        fs.cli("wait", job)
        return (fs.work / "out").read_text().split()

    submit = ("submit", "-o", "out", "--wrap", "echo $FAIRSLICE_JOB_ID")
    assert run(*submit) == ["1"]
    assert run("rerun", 1) == ["1", "2"]
    assert run(*submit, "--open-mode=append") == ["1", "2", "3"]
    assert run("rerun", 3, "--open-mode=truncate") == ["4"]
    assert run(*submit) == ["5"]
    assert "append or truncate" in fs.cli(*submit, "--open-mode=add", status=2).stderr


def test_the_warnings_signal_from_elsewhere_is_a_failure(fs):
    job = fs.wait(fs.submit("-t", "1h", "--signal", "USR1", "--retries", 1, "--wrap",
                            "kill -USR1 $$"))
    assert (job["state"], job["restarts"]) == ("failed", 1)


def test_a_cancel_after_the_program_has_failed_outlasts_the_daemon(fs):
    gate = fs.gate()
    job = fs.submit("--retries", 3, "--wrap",
                    f"(trap 'echo straggling' TERM; touch up; {gate.shell}) & "
                    "until [ -e up ]; do sleep 0.01; done; exit 1")
    fs.wait_for_output(job, "straggling")
    (keeper,) = fs.processes("fairslice-keeper")
    os.kill(keeper, signal.SIGSTOP)
    record = fs.state / "keepers" / f"{job}.record"
    before = record.read_bytes()
    fs.popen("cancel", job)
    wait_until(lambda: record.read_bytes() != before, "the cancel to be recorded")
    fs.stop_daemon(signal.SIGKILL)
    gate.open()
    os.kill(keeper, signal.SIGCONT)
    wait_until(lambda: not fs.processes("fairslice-keeper"))
    fs.resume_daemon()
    ended = fs.wait(job)
    assert (ended["state"], ended["restarts"]) == ("cancelled", 0)


@pytest.mark.parametrize("trap, grace, restarts",
                         [("''", "1h", 1), (":", "0.01s", 1), ("'exit 1'", "1h", 0)])
def test_only_an_interrupt_that_ends_the_job_stops_its_retries(daemon, trap, grace, restarts):
    fs = daemon("v100:1", config=f"kill_grace = {grace}")
    gate = fs.gate()
    witness = ("import signal as s, time; s.signal(2, lambda *_: print('got it') or exit()); "
               "print('up'); time.sleep(600)")
    run = fs.popen("run", "--retries", 1, "sh", "-c",
                   f'trap {trap} INT; [ -e {gate.path} ] || "$@"; {gate.shell}; sleep 0.1; exit 1',
                   "sh", sys.executable, "-S", "-c", "from sys import exit; " + witness)
    assert run.stdout.readline() == "up\n"
    run.send_signal(signal.SIGINT)
    assert run.stdout.readline() == "got it\n"
    gate.open()
    assert (run.wait(TIMEOUT_S), fs.show(1)["restarts"]) == (1, restarts)


def test_end_commands_get_the_result_once_for_a_job_or_an_array(daemon):
    fs = daemon("v100:1", config='on_job_end = echo "$FAIRSLICE_JOB_ID" >> site')
    report = ['--on-end', 'echo "$FAIRSLICE_JOB_NAME|$FAIRSLICE_JOB_STATE|$FAIRSLICE_JOB_EXIT_CODE|'
                          '$FAIRSLICE_JOB_REASON|$MINE" >> own']
    jobs = [fs.submit(*report, "-J", "$(x); y", "--retries", 1, "false", env={"MINE": "1"}),
            fs.submit(*report, "-a", "1-3", "true"), fs.submit(*report, "--hold", "true")]
    fs.cli("cancel", jobs[2])
    assert sorted(lines_of(fs.work / "own", 3)) == [
        "$(x); y|failed|1|exited with status 1|1", "true|cancelled||cancelled before it started|",
        "true|completed|0||"]
    assert sorted(map(int, lines_of(fs.work / "site", 3))) == jobs


def test_an_end_command_is_stopped_at_its_limit_and_holds_no_gpu(daemon):
    fs = daemon("v100:1", config="end_command_timeout = 0.3s")
    fs.run("--on-end", "sleep 600", "true")
    fs.run("true")
    wait_until(lambda: "stopped at end_command_timeout" in fs.log.read_text())
    assert not fs.processes("sleep")


def test_end_commands_that_had_to_wait_outlast_the_daemon(fs):
    gate = fs.gate()
    jobs = [fs.submit("--hold", "--on-end", f"echo $FAIRSLICE_JOB_ID >> ran; {gate.shell}", "true")
            for _ in range(6)]
    fs.cli("cancel", *jobs)
    assert len(lines_of(fs.work / "ran", 4)) == 4
    fs.stop_daemon()
    fs.resume_daemon()
    assert sorted(map(int, lines_of(fs.work / "ran", 6))) == jobs


def test_only_the_machines_end_command_runs_if_the_jobs_folder_has_gone(sandbox):
    fs = sandbox.start_daemon("v100:1", config=f"on_job_end = pwd > {sandbox.work}/where")
    (fs.work / "gone").mkdir()
    job = fs.submit("--hold", "-D", "gone", "--on-end", f"touch {fs.work}/own", "true")
    (fs.work / "gone").rmdir()
    fs.cli("release", job)
    assert "cannot enter the folder" in fs.cli("wait", job, status=126).stderr
    assert lines_of(fs.work / "where", 1) == ["/"]
    assert not (fs.work / "own").exists()
