"""Holding, updating, listing and cleaning up jobs, and who may do so."""

import json
import os
import signal

import pytest

from harness import ALICE, BOB, GIB, needs_root, wait_until

ADMIN = {"user": 61003, "group": 61003, "extra_groups": [61200]}


@pytest.fixture
def fs(daemon):
    return daemon("v100:1", config="host_cpus = 4\nhost_mem = 8G")


def ids(jobs):
    return [job["id"] for job in jobs]


def charged_s(fs):
    return json.loads(fs.cli("usage", "--json").stdout)["users"][0]["charged_gpu_s"]


def test_a_held_job_stays_held_until_it_is_released(fs):
    running = fs.submit("sleep", 600)
    jobs = [fs.submit("true"), fs.submit("--hold", "true")]
    fs.cli("hold", jobs[0])
    assert "already started" in fs.cli("hold", running, status=1).stderr
    fs.cli("cancel", running)
    fs.stop_daemon(signal.SIGKILL)
    fs.resume_daemon()
    fs.run("true")
    assert [job["state"] for job in fs.ps()] == ["held", "held"]
    fs.cli("release", *jobs)
    fs.cli("wait", *jobs)


def test_priority_orders_a_users_jobs(fs):
    blocker = fs.submit("sleep", 600)
    jobs = [fs.submit("--priority", priority, "--wrap", f"echo {name} >> order")
            for name, priority in zip("abcd", (0, 5, -1, -2))]
    fs.cli("update", jobs[3], "--priority", 9)
    fs.cli("cancel", blocker)
    fs.cli("wait", *jobs)
    assert (fs.work / "order").read_text().split() == list("dbac")


def test_an_update_of_a_waiting_job_is_whole_and_lasts(fs):
    fs.submit("--gpu-mem", "10G", "sleep", 600)
    job = fs.submit("--gpu-mem", "90%", "pwd")
    (fs.work / "there").mkdir()
    for options, cause in [(["-G", 2], "not 2"), (["-c", 5], "4"), (["--mem", "9G"], "8 GiB")]:
        assert cause in fs.cli("update", job, "-J", "lost", *options, status=2).stderr
        assert cause in fs.cli("submit", *options, "true", status=2).stderr
    assert "say what" in fs.cli("update", job, status=2).stderr
    assert fs.show(job)["name"] == "pwd"

    fs.cli("update", job, "-J", "new", "-D", "there", "-o", "%x.out", "-c", 2)
    fs.stop_daemon(signal.SIGKILL)
    fs.resume_daemon()
    fs.cli("update", job, "--gpu-mem", "1G")
    ended = fs.wait(job)
    assert (ended["gpu_mem_bytes"], ended["n_cpus"]) == (GIB, 2)
    assert (fs.work / "there/new.out").read_text() == f"{fs.work}/there\n"
    assert "has ended" in fs.cli("update", job, "-J", "late", status=1).stderr


def test_a_running_job_can_change_its_name_and_time_limit(fs):
    job = fs.submit("-t", "1h", "-J", "old", "-o", "%x.out", "--wrap", "echo ready; sleep 600")
    assert "is running" in fs.cli("update", job, "-G", "0", status=1).stderr
    fs.cli("update", job, "-J", "new")
    fs.wait_for_output(job, "ready")
    fs.cli("update", job, "-t", "0.2s")
    ended = fs.wait(job)
    assert (ended["name"], ended["state"]) == ("new", "timeout")


def test_a_time_limit_can_be_lifted(fs):
    lifted = fs.submit("-G", 0, "-t", "2s", "sleep", 600)
    fs.cli("update", lifted, "-t", 0)
    fs.run("-G", 0, "-t", "2s", "sleep", 600, status=143)
    assert fs.show(lifted)["state"] == "running"


def test_ps_filters(fs):
    failed = fs.submit("false")
    fs.wait(failed)
    running, held = fs.submit("-J", "a b&c", "sleep", 600), fs.submit("--hold", "true")
    assert ids(fs.ps("--state", "failed,HELD")) == [failed, held]
    assert ids(fs.ps("--name", "a b&c", "--me")) == [running]
    assert ids(fs.ps("--user", f"daemon,{fs.show(held)['user']}")) == [running, held]
    assert fs.ps("--user", "daemon", "--all") == []
    assert ids(fs.ps("-t", "running", "-t", "held", "-u", os.geteuid(), "-u", 1)) == [running, held]
    assert fs.cli("ps", "-u", "daemon,61001,no-such-person", "-u", "root").stderr == (
        "fairslice: there is no user 'no-such-person' here\n")
    assert "not a state" in fs.cli("ps", "--state", "gone", status=2).stderr
    for option in ("-t", "-u", "-n"):
        assert "is empty" in fs.cli("ps", option, "", status=2).stderr
    for option in ("-n", "--array"):
        assert "only once" in fs.cli("ps", option, 1, option, 2, status=2).stderr


def test_the_table_agrees_with_the_json(fs):
    fs.submit("-J", "a", "--hold", "true")
    fs.submit("-J", "b", "sleep", 600)
    for options in (["-J", "a", "--hold"], ["-J", "a"], ["-J", "b"], ["-J", "b", "-d", "1"]):
        fs.submit(*options, "true")
    rows = fs.cli("ps").stdout.splitlines()[1:]
    assert len(rows) == 6
    for row, job in zip(rows, fs.ps()):
        assert row.split()[:4] == [str(job["id"]), job["name"], job["user"], job["state"]]
        assert (job["reason"] or "") in row


def test_clean_leaves_what_is_still_needed(fs):
    old, needed = fs.submit("-o", "mine", "true"), fs.submit("echo", "needed")
    done_array = fs.submit("-G", 0, "-a", "1-2", "true")
    fs.cli("wait", old, needed, done_array)
    waiting = fs.submit("--hold", "-d", f"afterok:{needed}", "true")
    live_array = fs.submit("-G", 0, "-a", "1-2", "--hold", "true")
    fs.cli("release", f"{live_array}_1")
    fs.cli("wait", f"{live_array}_1")

    before = charged_s(fs)
    assert "0 jobs" in fs.cli("clean", "--older-than", "1h").stdout
    assert "write 30d for days" in fs.cli("clean", "--older-than", "30", status=2).stderr
    assert "4 jobs and 2 logs" in fs.cli("clean").stdout
    assert ids(fs.ps("--all")) == [needed, waiting, live_array + 1, live_array + 2]
    assert (fs.work / "mine").exists() and fs.logs(needed) == "needed\n"
    assert charged_s(fs) == before > 0
    assert "0 jobs and 1 log" in fs.cli("clean", "--logs").stdout
    assert "it was removed" in fs.cli("logs", needed).stderr

    fs.stop_daemon()
    fs.resume_daemon()
    fs.cli("release", waiting, live_array)
    fs.cli("wait", waiting, live_array)


def test_the_config_removes_old_logs_and_then_old_jobs(fs):
    job = fs.submit("echo", "old")
    fs.wait(job)
    fs.stop_daemon()
    fs.start_daemon("v100:1", config="keep_logs = 0.001s")
    wait_until(lambda: not list((fs.state / "logs").iterdir()))
    assert ids(fs.ps("--all")) == [job]
    fs.stop_daemon()
    fs.start_daemon("v100:1", config="keep_jobs = 0.001s")
    wait_until(lambda: not fs.ps("--all"))
    assert fs.submit("true") == job + 1


@needs_root
def test_only_the_owner_and_administrators_steer(public):
    fs = public.start_daemon("v100:1", config="admin_group = 61200\n[default]\nmax_queued = 3")
    job = fs.submit("--hold", "--on-end", "echo secret; id -u > ended", "true", **ALICE)
    for call in (["hold"], ["release"], ["update", "-J", "mine"]):
        assert "belongs to" in fs.cli(*call, job, status=1, **BOB).stderr
    assert "secret" not in fs.cli("show", "--json", job, **BOB).stdout
    assert "max_queued" in fs.cli("submit", "-a", "1-3", "true", status=1, **ALICE).stderr

    for call in (["submit", "--priority", 1001, "true"], ["update", job, "--priority", 1001],
                 ["clean", "--all-users"]):
        assert "administrator" in fs.cli(*call, status=1, **ALICE).stderr
    fs.cli("update", job, "--priority", 1001, **ADMIN)
    assert "owner" in fs.cli("update", job, "--on-end", "true", status=1, **ADMIN).stderr
    fs.cli("hold", job, **ADMIN)
    assert "administrator" in fs.cli("release", job, status=1, **ALICE).stderr
    fs.cli("release", job, **ADMIN)

    ended = fs.work / "ended"
    assert wait_until(lambda: ended.exists() and ended.read_text()) == "61001\n"
    assert ids(fs.ps("--all", "--me", **BOB)) == [] and "0 jobs" in fs.cli("clean", **BOB).stdout
    wait_until(lambda: "1 job " in fs.cli("clean", "--all-users", **ADMIN).stdout)
