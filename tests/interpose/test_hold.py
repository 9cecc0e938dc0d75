"""Every driver call of a held job waits, asks for the job to be woken, and then goes on."""

import re
import subprocess

import pytest

ROUTES = ["linked", "dlsym", "cuGetProcAddress", "cuGetProcAddress_v2"]


def put_to_sleep(job):
    """As the daemon suspends a job that it has found idle."""
    job.page("idle")
    job.page("hold")
    job.page("sleep")
    assert job.page("wanted") == "0"


@pytest.mark.parametrize("route", ROUTES)
def test_a_call_waits_for_the_release_and_keeps_its_arguments(job, route):
    job.place([1])
    process = job.process()
    process(f"globals().update(calls=sample_calls({route!r}))")
    unheld = process("{kind: call() for kind, call in calls.items()}")
    assert unheld == {"plain": [0, 13020], "guarded": [0, 7], "wrapped": [0] * 5 + ["AAAA"]}

    for kind, result in unheld.items():
        put_to_sleep(job)
        job.wait_until_held(process, [process(f"in_thread({kind!r}, calls[{kind!r}])")])
        assert job.page("wanted") == "1"
        job.page("release")
        job.wait_until(lambda: process("returned"))
        assert process(f"returned.pop({kind!r})") == result


@pytest.mark.parametrize("route", ["linked", "dlsym"])
def test_every_function_of_the_real_driver_waits(job, conda_env, route):
    folder = conda_env("cuda13") / "cuda-compat"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", folder / "libcuda.so.1"])
    names = re.findall(r" (cu[A-Z]\w+)$", symbols.decode(), re.M)
    job.place([1])
    process = job.process(LD_LIBRARY_PATH=str(folder))
    put_to_sleep(job)

    # They are never released, so they need no arguments.
    threads = process(f"[in_thread(name, find(name, {route!r})) for name in {names}]")

    assert len(threads) > 600
    job.wait_until_held(process, threads)


def test_a_driver_call_counts_as_use_and_an_nvml_call_does_not(job):
    job.place([1])
    process = job.process()
    process("start()")
    job.page("idle")
    idle_s = float(job.page("idle"))
    process("nvml_cards()")
    assert float(job.page("idle")) > idle_s > 0
    process("cuda.cuDriverGetVersion(byref(c_int()))")
    assert float(job.page("idle")) == 0

    put_to_sleep(job)
    assert len(process("nvml_cards()")) == 4 and job.page("wanted") == "0"


def test_a_process_cannot_join_a_held_job(job):
    job.place([1])
    process = job.process()
    job.page("hold")
    job.wait_until_held(process, [process("in_thread('gpus', cuda_uuids)")])
    assert job.hazards() == []
    job.page(" ".join(["retarget", *job.name_gpus([3])]))
    job.page("release")
    job.wait_until(lambda: process("returned") == {"gpus": [job.cards[3]["uuid"]]})


def test_a_hold_lapses_without_the_daemon_but_a_sleep_does_not(job, tmp_path):
    waiting = {}
    for hold in ("sleep", "hold"):
        job.path = tmp_path / hold
        job.place([1])
        process = waiting[hold] = job.process()
        process("start()")
        job.page(hold)
        job.wait_until_held(process, [process("in_thread('gpus', cuda_uuids)")])
        job.page.end()

    job.wait_until(lambda: waiting["hold"]("returned"))
    assert waiting["sleep"]("returned") == {}
