"""--gpu-mem auto, and idle jobs that make way for those that wait."""

import signal

import pytest

from harness import GIB, wait_until
from moving import Stage

AUTO = ("--gpu-mem", "auto")
QUICK = "settle = 0.3s\nbalance = off\ngather = off\nrotate = off\n"
OUT_OF_MEMORY = 2


def grow(mib):
    return f"error_of(cuda.make, 'cuMemAlloc_v2', {mib} * MIB)"


def settled(stage, job):
    return stage.until(job, lambda now: 0 < (now["gpu_mem_bytes"] or 0) < 15 * GIB)


def causes(stage, job):
    return [(move["way"], move["cause"], move["failure"]) for move in stage.job(job)["moves"]]


def test_it_starts_with_the_whole_gpu_and_then_shares_the_rest(sandbox):
    stage = Stage(sandbox, "v100:1", "trusted", QUICK)
    job, puppet = stage.submit(*AUTO, first="None")
    assert stage.job(job)["gpu_mem_bytes"] > 15 * GIB
    puppet("start(4000)")
    assert 4 * GIB < settled(stage, job)["gpu_mem_bytes"] < 6 * GIB
    assert "for now (auto)" in stage.fs.cli("show", job).stdout
    neighbour, _ = stage.submit("--gpu-mem", "8G")
    stage.expect_books([job, neighbour])
    assert not puppet(grow(2000)) and puppet("is_intact()")
    assert not causes(stage, neighbour)


def test_the_next_such_job_starts_with_the_peak_even_under_a_new_daemon(sandbox):
    stage = Stage(sandbox, "v100:1", "trusted", QUICK)
    first, _ = stage.submit(*AUTO, first="start(4000)")
    cap_bytes = settled(stage, first)["gpu_mem_bytes"]
    stage.fs.stop_daemon(signal.SIGTERM)
    stage.fs.resume_daemon()
    second, _ = stage.submit(*AUTO, first="None")
    assert stage.job(second)["gpu_mem_bytes"] == cap_bytes
    unlike = stage.fs.submit(*AUTO, "sleep", 600)
    assert stage.job(unlike)["gpu_mem_bytes"] is None
    regained = int(stage.fs.cli("rerun", second, "-H", "-G", 0).stdout)
    stage.fs.cli("update", regained, "-G", 1, *AUTO)
    assert stage.job(regained)["gpu_mem_bytes"] == cap_bytes


def test_a_job_with_another_number_of_gpus_does_not_start_with_the_peak(sandbox):
    stage = Stage(sandbox, "v100:2", "trusted", QUICK)
    first, _ = stage.submit(*AUTO, first="start(4000)")
    cap_bytes = settled(stage, first)["gpu_mem_bytes"]
    jobs = [int(stage.fs.cli("rerun", first, "-H", "-G", n, *AUTO).stdout) for n in (1, 2)]
    assert [stage.job(job)["gpu_mem_bytes"] for job in jobs] == [cap_bytes, None]


@pytest.mark.parametrize("spec, way", [("v100:1", "suspend"), ("v100:2", "migrate")])
def test_a_neighbour_makes_way_when_it_grows(sandbox, spec, way):
    stage = Stage(sandbox, spec, "trusted", QUICK)
    stage.findings()
    if way == "migrate":
        stage.fs.cli("drain", 1)
    job, puppet = stage.submit(*AUTO, first="start(2000)")
    settled(stage, job)
    neighbour, other = stage.submit("--gpu-mem", "10G", first="start(9000)")
    if way == "migrate":
        stage.fs.cli("undrain", 1)
    assert not puppet(grow(8000))
    assert causes(stage, neighbour) == [(way, "memory", None)]
    stage.fs.cli("cancel", job)
    assert other("is_intact()")


def test_it_shares_only_with_jobs_that_can_be_moved(sandbox):
    stage = Stage(sandbox, "v100:1", "trusted", QUICK + "preempt = off\n")
    job, _ = stage.submit(*AUTO)
    settled(stage, job)
    fixture = stage.fs.submit("--gpu-mem", "1G", "--no-move", "true")
    stage.until(fixture, lambda now: "only with jobs that can be moved" in now["reason"])
    stage.fs.cli("cancel", job)
    assert stage.fs.wait(fixture)["state"] == "completed"


def test_more_than_the_card_has_is_refused_and_the_job_lives(sandbox):
    stage = Stage(sandbox, "v100:1", "trusted", QUICK)
    job, puppet = stage.submit(*AUTO)
    settled(stage, job)
    assert puppet(grow(17000)) == OUT_OF_MEMORY and puppet("is_intact()")


def test_the_administrator_makes_it_the_default_and_users_can_opt_out(sandbox):
    stage = Stage(sandbox, "v100:2", "trusted", "default_gpu_mem = auto\n")
    jobs = [stage.fs.submit("--hold", *options, "true")
            for options in ([], ["--gpu-mem", "whole"], ["--gpu-mem", "2G"], ["-G", 0])]
    assert [stage.job(job)["gpu_mem_auto"] for job in jobs] == [True, False, False, False]
    stage.fs.cli("update", jobs[0], "--gpu-mem", "3G")
    stage.fs.cli("update", jobs[2], *AUTO)
    assert [(stage.job(job)["gpu_mem_auto"], stage.job(job)["gpu_mem_bytes"])
            for job in jobs[::2]] == [(False, 3 * GIB), (True, None)]


def test_a_job_that_gains_its_first_gpu_gets_the_default_cap(sandbox):
    fs = Stage(sandbox, "v100:2", "off", "default_gpu_mem = 4G\n").fs
    plain, whole, array = (fs.submit("-H", "-G", 0, *more, "true") for more in ([], [], ["-a", 1]))
    again = int(fs.cli("rerun", fs.submit("-G", 0, "true"), "-H", "-G", 1).stdout)
    fs.cli("update", plain, "-G", 1)
    fs.cli("update", array + 1, "-G", 1)
    fs.cli("update", whole, "-G", 1, "--gpu-mem", "whole")
    fs.cli("update", whole, "-G", 2)
    assert [fs.show(job)["gpu_mem_bytes"] for job in (plain, array + 1, again, whole)] == [
        4 * GIB, 4 * GIB, 4 * GIB, None]


def test_default_caps_that_suit_no_managed_gpu_are_named(sandbox):
    settings = "managed_gpus = 1\ndefault_gpu_mem = 30G\ninteractive_gpu_mem = 1M\n"
    fs = Stage(sandbox, "a100:1,t4:1", "off", settings).fs
    findings = fs.cli("doctor", status=1).stdout
    assert "default_gpu_mem suits no" in findings and "interactive_gpu_mem suits no" in findings
    assert "undrain" not in findings
    assert "warning: default_gpu_mem suits no" in fs.log.read_text()
    assert "default_gpu_mem suits no" in fs.cli("submit", "true", status=2).stderr
    fs.run("--gpu-mem", "whole", "-t", "forever", "true")


@pytest.mark.parametrize("call", ["is_intact()", "bool(cuda.make('cuDeviceGetCount'))"])
def test_an_idle_job_makes_way_and_returns_on_its_next_call(sandbox, call):
    stage = Stage(sandbox, "v100:1", "trusted", "idle = 1s\npreempt = off\n")
    notebook, puppet = stage.submit("--gpu-mem", "12G", first="start(9000)")
    gate = stage.fs.gate()
    waiter = stage.fs.submit("--gpu-mem", "12G", *gate.command)
    assert "next use of the GPU" in stage.at_rest(notebook, "suspended")["reason"]
    stage.at_rest(waiter)
    assert puppet("1 + 1") == 2
    gate.open()
    stage.fs.wait(waiter)
    assert stage.job(notebook)["state"] == "suspended"
    assert puppet(call) is True and puppet("is_intact()")
    wait_until(lambda: [way for way, _, _ in causes(stage, notebook)] == ["suspend", "resume"])
    assert causes(stage, notebook)[0][1] == "idle"
