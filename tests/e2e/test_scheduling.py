"""Backfilling, the host's CPUs and RAM, and what `why` says about them."""

import json
import shlex

import pytest

from harness import wait_until

LONG = ["sleep", 600]


def why(fs, job, **options):
    return json.loads(fs.cli("why", "--json", job, **options).stdout)


def advice(fs, job):
    return {entry["options"]: entry["predicted_start_s"] for entry in why(fs, job)["sooner"]}


def state(fs, job):
    return fs.show(job)["state"]


def test_a_short_job_fills_the_gap_before_a_gang(daemon):
    fs = daemon("v100:2")
    first = fs.submit("-t", 60, *LONG)
    gang = fs.submit("-G", 2, "-t", 30, *LONG)
    too_long = fs.submit("-t", 90, *LONG)
    assert f"behind job {gang}" in fs.show(too_long)["reason"]
    short = fs.submit("-t", 20, *LONG)
    assert [state(fs, job) for job in (gang, too_long, short)] == ["pending", "pending", "running"]

    answer = why(fs, gang)
    assert answer["reserved_gpus"] == [0, 1] and answer["ahead"] == []
    assert [job["id"] for job in answer["in_the_way"]] == [short, first]
    assert answer["predicted_start_s"] == pytest.approx(3600, abs=120)
    wait_until(lambda: fs.show(too_long)["predicted_start_s"] == pytest.approx(5400, abs=120))

    fs.cli("cancel", first, short)
    assert fs.wait_for_state(gang, "running")["gpus"] == [0, 1]
    assert state(fs, too_long) == "pending"


@pytest.mark.parametrize("spec, running, waiting, expected", [
    ("v100:2", [["-t", 60], ["-G", 2]], [], "-t 5"),
    ("v100:1", [["--gpu-mem", "10G"]], ["--gpu-mem", "8G"], "--gpu-mem 5.75G"),
    ("v100:4", [[]], ["-G", 4], "-G 3"),
    ("v100:1,t4:1", [["-G", "v100:1"]], ["-G", "v100:1"], "-G t4:1"),
    ("v100:1", [["-G", 0, "-c", 5]], ["-c", 6], "-c 3"),
], ids=["time", "memory", "count", "type", "cpus"])
def test_following_the_advice_starts_the_job(daemon, spec, running, waiting, expected):
    fs = daemon(spec, "[daemon]\nhost_cpus = 8\n")
    for options in running:
        fs.submit(*options, *LONG)
    job = fs.submit(*waiting, *LONG)
    at_once = [options for options, start in advice(fs, job).items()
               if start == 0 and options.startswith(expected)]
    assert len(at_once) == 1 and state(fs, job) == "pending"
    assert f"fairslice update {job} {expected}" in fs.cli("why", job).stdout
    fs.cli("update", job, *shlex.split(at_once[0]))
    assert state(fs, job) == "running"


def test_no_limit_within_the_warnings_lead_is_advised(daemon):
    fs = daemon("v100:2")
    for options in (["-t", 60], ["-G", 2]):
        fs.submit(*options, *LONG)
    for lead_s, is_advised in ((600, True), (3600, False)):
        job = fs.submit("-t", "5h", "--signal", f"USR1@{lead_s}", *LONG)
        assert any(options.startswith("-t") for options in advice(fs, job)) == is_advised
        fs.cli("cancel", job)


def test_cpus_and_ram_are_booked_without_gpus_too(daemon):
    fs = daemon("v100:1", "[daemon]\nhost_cpus = 4\nhost_mem = 8G\n")
    first = fs.submit("-G", 0, "-c", 3, "--mem", "6G", *LONG)
    waiting = [fs.submit("-G", 0, "-c", 2, "true"), fs.submit("--mem", "4G", "true")]
    assert [fs.show(job)["reason"] for job in waiting] == \
        ["waiting for 2 CPUs", "waiting for 4 GiB of RAM"]
    fs.run("-G", 0, "true")
    assert "can book 4 CPUs" in fs.cli("submit", "-c", 5, "true", status=2).stderr
    assert "can book 8 GiB" in fs.cli("submit", "--mem", "9G", "true", status=2).stderr
    fs.cli("cancel", first)
    fs.cli("wait", *waiting)


def test_a_small_job_is_found_behind_thousands_of_large_ones(daemon):
    fs = daemon("v100:1")
    fs.submit("--gpu-mem", "10G", *LONG)
    array = fs.submit("--gpu-mem", "10G", "-a", "1-5000", *LONG)
    fs.run("--gpu-mem", "2G", "true")
    assert fs.show(array + 5000)["reason"] == "waiting for 10 GiB of memory on one GPU"
    last = why(fs, array + 5000)
    assert (last["n_own_ahead"], last["has_more_ahead"], last["predicted_start_s"]) == \
        (4999, True, None)
    assert why(fs, array)["id"] == array + 1


def test_jobs_that_book_nothing_all_start_and_keep_to_the_quota(daemon):
    fs = daemon("v100:1", "[default]\nmax_running = 40\n")
    array = fs.submit("-G", 0, "-a", "1-43", *LONG)
    last = fs.submit("-G", 0, *LONG)
    wait_until(lambda: "quota of 40 running jobs" in fs.show(last)["reason"])
    assert [job["state"] for job in fs.ps()].count("running") == 40
    fs.cli("cancel", array)
    fs.wait_for_state(last, "running")


def test_priority_orders_a_users_own_jobs(daemon):
    fs = daemon("v100:1")
    first = fs.submit("-t", 60, *LONG)
    old, new = fs.submit("-t", 60, *LONG), fs.submit("-t", 60, *LONG)
    assert [job["because"] for job in why(fs, new)["ahead"]] == ["same user, submitted earlier"]
    assert advice(fs, new)["--priority 1"] == pytest.approx(3600, abs=120)
    fs.cli("update", new, "--priority", 1)
    fs.cli("cancel", first)
    fs.wait_for_state(new, "running")
    assert state(fs, old) == "pending"


def test_why_answers_for_a_job_in_any_state(daemon):
    fs = daemon("v100:1")
    failed = fs.submit("false")
    fs.wait(failed)
    running = fs.submit("-t", 60, "-J", "a\x1b[2Jb", *LONG)
    expected = {
        failed: "failed: exited with status 1",
        running: "running, on GPU 0",
        fs.submit("--hold", "true"): "fairslice release",
        fs.submit("-d", f"afterok:{running}", "true"): f"job {running}",
        fs.submit("true"): "It should start in about",
    }
    for job, words in expected.items():
        text = fs.cli("why", job).stdout
        assert words in text and "\x1b" not in text
    assert "no job 99" in fs.cli("why", 99, status=1).stderr
