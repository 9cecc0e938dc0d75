"""Arrays, and jobs that wait for others."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from harness import ALICE, needs_root, process_fields, wait_until
from test_api import request

NO_GPU = ["-G", 0]
# Runs until finish() gives it a status.
GATED = ["--wrap", "f=end-$FAIRSLICE_JOB_NAME-$FAIRSLICE_ARRAY_TASK_ID; "
                   "until [ -s $f ]; do sleep 0.03; done; exit $(cat $f)"]


@pytest.fixture
def fs(daemon):
    return daemon("v100:1")


def states(fs, array):
    return [task["state"] for task in fs.ps("--array", array)]


def finish(fs, name, index="", status=0):
    (fs.work / f"end-{name}-{index}").write_text(str(status))


def test_each_task_has_its_index_and_its_own_output(fs):
    array = fs.submit(*NO_GPU, "-a", "7,0-4:2", "-o", "%A-%3a.out", "--wrap",
                      "echo $FAIRSLICE_ARRAY_JOB_ID $FAIRSLICE_ARRAY_TASK_ID $SLURM_ARRAY_TASK_ID "
                      "$FAIRSLICE_ARRAY_TASK_COUNT $FAIRSLICE_ARRAY_TASK_MAX")
    assert fs.wait(array)["array"]["states"]["completed"] == 4
    for index in (0, 2, 4, 7):
        expected = f"{array} {index} {index} 4 7\n"
        assert (fs.work / f"{array}-{index:03}.out").read_text() == expected
        assert fs.logs(f"{array}_{index}") == expected
    assert "has no task 1" in fs.cli("show", f"{array}_1", status=1).stderr
    assert fs.logs(array) == "".join(fs.logs(f"{array}_{index}") for index in (0, 2, 4, 7))


def test_tasks_that_share_a_file_lose_no_output(fs):
    done = fs.cli("submit", *NO_GPU, "-a", "1-3%1", "-o", "all", "--wrap", "echo x")
    fs.cli("wait", done.stdout.strip())
    assert "%a" in done.stderr and (fs.work / "all").read_text() == "x\n" * 3


def test_the_limit_holds_over_a_restart_and_can_be_raised(fs):
    array = fs.submit(*NO_GPU, "-J", "a", "-a", "0-5%2", *GATED)
    assert states(fs, array) == ["running"] * 2 + ["pending"] * 4
    assert f"{array}_[2-5]" in (table := fs.cli("ps").stdout) and "at most 2 tasks" in table
    finish(fs, "a", 1, status=4)
    fs.cli("wait", f"{array}_1", status=4)
    fs.stop_daemon(signal.SIGKILL)
    fs.resume_daemon()
    assert states(fs, array) == ["running", "failed", "running"] + ["pending"] * 3
    fs.cli("update", array, "-a", "%3")
    assert states(fs, array) == ["running", "failed", "running", "running", "pending", "pending"]

    for index in (0, 2, 3, 4, 5):
        finish(fs, "a", index, status=9 if index == 5 else 0)
    assert f"2 of its 6 tasks did not complete; the first is {array}_1" in \
        fs.cli("wait", array, status=4).stderr


def test_a_range_of_tasks_is_taken_as_ps_prints_it(fs):
    array = fs.submit("-H", "-a", "0-20:4", "true")
    fs.cli("cancel", f"{array}_[3-12]")
    assert [task["array_index"] for task in fs.ps()] == [0, 16, 20]
    assert "no task from 5 to 7" in fs.cli("cancel", f"{array}_[5-7]", status=1).stderr
    assert "one job" in fs.cli("show", f"{array}_[0-4]", status=2).stderr
    for tasks in ("[]", "[4]", "[8-4]", "[-4]", "[0-4", "[0-4-8]"):
        assert "not a job id" in fs.cli("cancel", f"{array}_{tasks}", status=2).stderr


@needs_root
def test_cancel_me_stops_all_of_ones_own_jobs_and_no_others(public):
    fs = public.start_daemon("v100:1")
    others = fs.submit("-H", "true", **ALICE)
    fs.submit("-a", "1-5", "sleep", 600)
    fs.submit("-G", 0, "sleep", 600)
    assert "not both" in fs.cli("cancel", "--me", others, status=2).stderr
    for _ in range(2):
        assert fs.cli("cancel", "--me").stderr == ""
        assert [job["id"] for job in fs.ps()] == [others]


def test_an_arrays_id_stands_for_all_its_tasks(fs):
    array = fs.submit("-a", "0-3", "sleep", 600)
    fs.cli("cancel", f"{array}_2")
    fs.cli("hold", array)
    assert states(fs, array) == ["running", "held", "cancelled", "held"]
    fs.cli("release", f"{array}_3")
    fs.cli("update", array, "--gpu-mem", "2G", "--weight", 5)
    assert [(task["state"], task["gpu_mem_bytes"], task["weight"]) for task in fs.ps()] == \
        [("running", None, 5), ("held", 2 << 30, 5), ("pending", 2 << 30, 5)]
    assert fs.cli("cancel", array).stderr == ""
    assert states(fs, array) == ["cancelled"] * 4 and fs.show(array)["state"] == "cancelled"


@pytest.mark.parametrize("spec, cause", [
    ("0-100000", "the most is 100000"), ("0-99999999999999999999", "too large"),
    ("5-1", "does not rise"), ("0-9:0", "does not rise"), ("1,1", "twice"),
    ("1-3%", "not an array"), ("a", "not an array"), ("%4", "not an array"),
    ("3000000000", "exceed"),
])
def test_a_bad_array_is_refused(fs, spec, cause):
    assert cause in fs.cli("submit", "-a", spec, "true", status=2).stderr
    assert fs.ps("--all") == []


@pytest.mark.parametrize("status, runs", [(0, "afterok"), (1, "afternotok")])
def test_a_dependency_frees_or_cancels_its_jobs_even_after_a_restart(fs, status, runs):
    first = fs.submit(*NO_GPU, "-J", "first", "--hold", *GATED)
    jobs = {kind: fs.submit(*NO_GPU, "-d", f"{kind}:{first}", "true")
            for kind in ("after", "afterany", "afterok", "afternotok")}
    doomed = jobs["afterok" if status else "afternotok"]
    chained = fs.submit(*NO_GPU, "-d", f"afterok:{doomed}", "--hold", "true")
    assert fs.show(jobs["after"])["reason"] == f"waiting for job {first} to start"
    fs.cli("release", first)
    fs.cli("wait", jobs["after"])
    fs.stop_daemon(signal.SIGKILL)
    fs.resume_daemon()
    assert fs.show(jobs["afterany"])["state"] == "pending"

    finish(fs, "first", status=status)
    fs.cli("wait", jobs["afterany"], jobs[runs])
    assert f"can never be met: job {first} did not" in fs.cli("wait", doomed, status=1).stderr
    assert fs.wait(chained)["state"] == "cancelled"
    late = fs.submit(*NO_GPU, "-d", f"afterok:{doomed}", "true")
    assert fs.wait(late)["state"] == "cancelled"


def test_all_or_any_of_several(fs):
    held, done = fs.submit("--hold", "true"), fs.submit("true")
    needs_all = fs.submit("-d", f"afterok:{held}:{done}", "true")
    fs.cli("wait", fs.submit("-d", f"afterok:{held}?afterok:{done}", "true"))
    assert fs.show(needs_all)["reason"] == f"waiting for job {held} to complete"


def test_a_job_can_wait_for_an_array_a_task_or_its_twin(fs):
    first = fs.submit(*NO_GPU, "-J", "a", "-a", "1-3", *GATED)
    twins = fs.submit(*NO_GPU, "-a", "1-4", "-d", f"aftercorr:{first}", "true")
    on_task = fs.submit(*NO_GPU, "-d", f"afterok:{first}_2", "true")
    on_all = fs.submit(*NO_GPU, "-d", f"afterany:{first}", "true")
    finish(fs, "a", 2)
    finish(fs, "a", 3, status=1)
    fs.cli("wait", on_task)
    wait_until(lambda: states(fs, twins) == ["pending", "completed", "cancelled", "pending"])
    assert fs.show(on_all)["state"] == "pending"
    finish(fs, "a", 1)
    fs.cli("wait", on_all, f"{twins}_1")
    assert fs.wait(f"{twins}_4")["state"] == "cancelled"


def test_singletons_run_one_after_the_other(fs):
    jobs = [fs.submit(*NO_GPU, "-J", name, "-d", "singleton", "sleep", 600) for name in "aaba"]
    assert [job["state"] for job in fs.ps()] == ["running", "pending", "running", "pending"]
    fs.cli("cancel", jobs[1])
    assert f"job {jobs[0]}, of the same name" in fs.show(jobs[3])["reason"]
    fs.cli("cancel", jobs[0])
    fs.wait_for_state(jobs[3], "running")


def test_a_cycle_is_refused_and_changes_nothing(fs):
    first = fs.submit("--hold", "-J", "first", "true")
    array = fs.submit("-a", "1-2", "-d", f"afterok:{first}", "true")
    last = fs.submit("-d", f"afterok:{array}_2", "true")
    singleton = fs.submit("-J", "first", "-d", "singleton", "true")
    for target in (first, last, f"{array}_1", singleton):
        refusal = fs.cli("update", first, "-J", "first", "-d", f"afterany:{target}", status=2)
        assert "cycle" in refusal.stderr
    assert fs.show(first)["dependency"] is None
    fs.cli("update", last, "-d", "")
    fs.cli("wait", last)
    assert "never" in fs.cli("update", first, "-d", f"afternotok:{last}", status=1).stderr
    fs.cli("release", first)
    fs.cli("wait", array, singleton)


def test_a_bad_dependency_is_refused(fs):
    job = fs.submit("true")
    for text, cause in [("afterok:99", "no job 99"), ("afterok", "not a dependency"),
                        ("before:1", "not a dependency"), ("afterok:", "not a job id"),
                        (f"afterok:{job}_1", "no task 1"), ("after:1+5", "delay"),
                        ("after:1,after:1?after:1", "either"), ("after:1,", "not a dependency")]:
        assert cause in fs.cli("submit", "-d", text, "true", status=2).stderr
    assert len(fs.ps("--all")) == 1


def test_run_and_logs_go_through_an_array_task_by_task(fs):
    backwards = ("i=$FAIRSLICE_ARRAY_TASK_ID; until [ $i = 2 -o -e done$((i + 1)) ]; do sleep 0.03;"
                 " done; echo out$i; echo err$i >&2; touch done$i; exit $((i * 3))")
    done = fs.run(*NO_GPU, "-a", "0-2", "--wrap", backwards, status=3)
    assert done.stdout == "out0\nout1\nout2\n" and "err0\nerr1\nerr2\n" in done.stderr
    assert fs.logs(1) == "out0\nerr0\nout1\nerr1\nout2\nerr2\n"
    shared = fs.submit(*NO_GPU, "-a", "0-2%1", "-o", "all", "printenv", "FAIRSLICE_ARRAY_TASK_ID")
    assert fs.cli("logs", "-f", shared).stdout == "0\n1\n2\n"


def test_ctrl_c_stops_all_of_an_array_that_is_run(fs):
    run = fs.popen("run", *NO_GPU, "-a", "0-3%2", "--wrap", "echo up; exec sleep 600")
    assert run.stdout.readline() == "up\n"
    run.send_signal(signal.SIGTERM)
    run.communicate(timeout=30)
    assert run.returncode != 0 and states(fs, 1) == ["cancelled"] * 4


def test_tasks_are_named_as_ps_shows_them(fs):
    array = fs.submit("-a", "5-6", "-J", "a", *GATED)
    fs.wait_for_state(array + 1, "running")
    why = fs.cli("why", f"{array}_6").stdout
    assert f"Job {array}_6 (" in why and f"job {array}_5 (" in why
    job = fs.submit(*NO_GPU, "-d", f"afterok:{array}_6", "true")
    assert fs.show(job)["reason"] == f"waiting for job {array}_6 to complete"
    assert f"job {array}_5: it has" in fs.cli("hold", array + 1, status=1).stderr
    fs.cli("cancel", array)
    assert fs.wait(job)["reason"].endswith(f"job {array}_6 did not complete")


def test_submit_warns_of_a_dependency_that_has_already_failed(fs):
    failed = fs.wait(fs.submit(*NO_GPU, "false"))["id"]
    for options in ([], ["-a", "0-1"]):
        done = fs.cli("submit", *NO_GPU, *options, "-d", f"afterok:{failed}", "true")
        assert "warning" in done.stderr and "can never be met" in done.stderr
    assert fs.cli("submit", *NO_GPU, "-d", f"afterany:{failed}", "true").stderr == ""


def test_many_conditions_are_counted_down_and_limited(fs):
    targets = fs.submit(*NO_GPU, "-H", "-a", "1-9000", "true")
    ids = ":".join(str(targets + i) for i in range(1, 9001))
    array = fs.submit(*NO_GPU, "-H", "-a", "1-2000", "-d", f"afterany:{ids}:{targets + 1}", "true")
    jobs = [fs.submit(*NO_GPU, "-d", f"afterany:{ids}", "true") for _ in range(26)]
    refused = fs.cli("submit", *NO_GPU, "-d", f"afterany:{ids}", "true", status=1).stderr
    assert "250000 ids in all and these have 243000" in refused
    fs.cli("update", jobs[0], "-d", f"after:{ids}")
    assert "no room" in fs.cli("submit", *NO_GPU, "-a", 1, "-d", f"aftercorr:{targets}", "true",
                               status=1).stderr
    fs.cli("cancel", targets + 2, targets + 1)
    assert fs.show(jobs[1])["reason"] == f"waiting for job {targets}_3 to end"
    fs.cli("cancel", targets)
    fs.cli("release", f"{array}_7")
    fs.cli("wait", *jobs, f"{array}_7")
    fs.run(*NO_GPU, "-d", f"afterany:{ids}", "true")


def test_a_long_list_comes_whole_though_in_pieces(fs):
    array = fs.submit(*NO_GPU, "-H", "-a", "1-3000", "true")
    ids = list(range(array + 1, array + 3001))
    assert [job["id"] for job in fs.ps()] == ids
    assert len(fs.cli("ps").stdout.splitlines()) == 2
    fs.cli("cancel", array)
    last = fs.submit(*NO_GPU, "-H", "-J", "last", "true")
    assert [job["id"] for job in fs.ps("--all")] == [*ids, last]
    assert [job["id"] for job in fs.ps("--array", array)] == ids
    assert [job["id"] for job in fs.ps("--all", "--name", "last")] == [last]
    with request(fs, "GET", "/v1/jobs?all=1") as stalled:
        assert stalled.getheader("Transfer-Encoding") == "chunked"
        assert fs.ps("--state", "suspended") == []
        assert len(json.load(stalled)) == 3001
    with request(fs, "GET", "/v1/jobs?all=1"):
        pass
    with request(fs, "GET", "/v1/jobs?all=1"):
        fs.stop_daemon()


def is_following(fs, pid):
    """Whether it still sleeps on one connection when the daemon has answered a later request."""
    def sockets():
        with contextlib.suppress(FileNotFoundError):
            links = [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
            return [link for link in links if link.startswith("socket:")]
    before = sockets()
    return before and fs.ps() and process_fields(pid)[0] == "S" and sockets() == before


def test_clean_does_not_break_a_wait(fs):
    first = fs.submit(*NO_GPU, "-J", "a", *GATED)
    array, job = fs.submit(*NO_GPU, "-J", "b", "-a", 1, *GATED), fs.submit(*NO_GPU, "-H", "true")
    waiting = fs.popen("wait", first, array, job, array)
    wait_until(lambda: is_following(fs, waiting.pid))
    finish(fs, "b", 1, status=4)
    fs.cli("release", job)
    fs.cli("wait", job, array, status=4)
    wait_until(lambda: fs.cli("clean") and len(fs.ps("--all")) == 1)
    finish(fs, "a")
    assert waiting.wait(30) == 4


def test_tasks_start_in_order_when_short_jobs_go_first(daemon):
    fs = daemon("v100:1,move-cost=0", "moves = trusted")
    array = fs.submit("-a", "1-12", "true")
    fs.wait(array)
    starts = [fs.show(array + task)["started_at"] for task in range(1, 13)]
    assert starts == sorted(starts)
