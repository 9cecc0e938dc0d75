"""Reservations of GPUs for a user, and of the machine for maintenance."""

import json
import time

import pytest

from harness import ALICE, BOB, needs_root
from moving import Stage

pytestmark = needs_root

FOR_ALICE = ["reserve", "--user", "61001"]


def reservations(fs):
    return json.loads(fs.cli("reserve", "--json").stdout)


def test_others_backfill_before_a_reservation_and_only_its_user_runs_in_it(public):
    fs = public.start_daemon("v100:1")
    fs.cli(*FOR_ALICE, "--start", "+1h", "--for", "1d", "--reason", "deadline")
    endless, too_long = fs.submit("true", **BOB), fs.submit("-t", "61", "true", **BOB)
    assert fs.wait(fs.submit("-t", "50", "true", **BOB))["state"] == "completed"
    assert fs.wait(fs.submit("true", **ALICE))["state"] == "completed"
    for job in (endless, too_long):
        assert "reserved for 61001 from" in fs.show(job)["reason"]
    why = json.loads(fs.cli("why", "--json", endless).stdout)
    assert why["predicted_start_s"] == pytest.approx(25 * 3600, abs=120)
    fs.cli("update", endless, *why["sooner"][0]["options"].split())
    assert fs.wait(endless)["state"] == "completed"

    assert "another's" in fs.cli("reserve", "--cancel", 1, status=1, **BOB).stderr
    fs.cli("reserve", "--cancel", 1, **ALICE)
    assert fs.wait(too_long)["state"] == "completed"


def test_the_reason_names_the_reservation_that_leaves_no_gpu(public):
    fs = public.start_daemon("v100:2")
    fs.cli(*FOR_ALICE, "-G1", "--for", "1h")
    fs.cli("reserve", "--maintenance", "--start", "+2h", "--for", "1h")
    assert "maintenance" in fs.show(fs.submit("true", **BOB))["reason"]


def test_a_job_starts_when_the_reservation_ends_even_after_a_restart(public):
    fs = public.start_daemon("v100:1")
    fs.cli("reserve", "--maintenance", "--for", "4s")
    ends_at = reservations(fs)[0]["ends_at"]
    jobs = [fs.submit("-G0", "true"), fs.submit("-t", "1s", "true")]
    assert "maintenance" in fs.show(jobs[0])["reason"]
    fs.stop_daemon()
    fs.resume_daemon()
    for job in jobs:
        assert fs.wait(job)["started_at"] >= ends_at - 0.01
    assert reservations(fs) == []


def test_a_movable_job_makes_way_and_comes_back(public):
    stage = Stage(public, "v100:1", moves="trusted")
    stage.findings()
    job, puppet = stage.submit(**BOB)
    stage.fs.cli(*FOR_ALICE, "--start", "+2s", "--for", "1h")
    assert "reserved" in stage.at_rest(job, "suspended")["reason"]
    assert stage.fs.wait(stage.fs.submit("true", **ALICE))["state"] == "completed"
    assert stage.job(job)["state"] == "suspended"
    stage.fs.cli("reserve", "--cancel", 1)
    stage.expect_on(job, puppet, 0)


def test_a_job_that_cannot_leave_is_named_and_never_killed(public):
    fs = public.start_daemon("v100:2")
    job = fs.submit("sleep", 600, **BOB)
    fs.wait_for_state(job, "running")
    fs.cli(*FOR_ALICE, "--for", "1h")
    assert "jobs in the way" in fs.cli(*FOR_ALICE, "--for", "1h").stderr
    assert sorted((each["gpus"], each["in_the_way"]) for each in reservations(fs)) == \
        [([0], [job]), ([1], [])]
    time.sleep(1.5)
    assert fs.show(job)["state"] == "running"


def test_what_cannot_be_reserved_is_refused_with_the_cause(public):
    fs = public.start_daemon("v100:2")
    fs.cli(*FOR_ALICE, "--on", "1", "--start", "+1h", "--for", "2h", "--reason", "a\x1b[2Jb")
    assert "\x1b" not in fs.cli("reserve", **BOB).stdout
    for words, cause in [
            ("--user 61002 --on 1 --start +2h --for 2h", "overlaps reservation 1"),
            ("--user 61002 -G2 --for 2h", "overlaps reservation 1"),
            ("--maintenance --start +170m --for 1h", "overlaps reservation 1"),
            ("--user 61002 -G3 --for 1m", "not 3 such GPUs"), ("--user 61002 --on 7 --for 1m", "7"),
            ("--user no-such-person --for 1h", "no user"), ("--maintenance", "--for"),
            ("--maintenance --start 2001-01-01 --for 1h", "ended already"),
            ("--maintenance --start 2031-02-30 --for 1h", "2031-02-30"),
            ("--cancel 9", "no reservation 9")]:
        refused = fs.cli("reserve", *words.split(), status=None)
        assert refused.returncode and cause in refused.stderr, words
    assert "only root" in fs.cli(*FOR_ALICE, "--for", "1m", status=1, **ALICE).stderr
    fs.cli("reserve", "--maintenance", "--start", "+181m", "--for", "1h")
    assert [each["id"] for each in reservations(fs)] == [1, 2]
