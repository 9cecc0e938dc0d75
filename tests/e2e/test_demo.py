"""fairslice demo: what it shows, which daemon it uses, and that it leaves nothing behind."""

import re
import signal

import pytest

from harness import ENDED, TIMEOUT_S, wait_until


def own_daemon(fs):
    """An environment in which no daemon is set up."""
    return {"FAIRSLICE_SOCKET": None, "TMPDIR": str(fs.work)}


def assert_nothing_is_left(fs):
    assert list(fs.work.iterdir()) == []
    wait_until(lambda: not fs.processes(), "the demo's processes to end")


def test_demo_shows_its_figures_and_says_that_they_are_emulated(sandbox):
    shown = sandbox.cli("demo", "--emulate", "v100:3", env=own_daemon(sandbox), timeout=110).stdout

    assert "emulated" in shown.lower()
    assert re.search(r"All done in [\d.]+ s instead of [\d.]+ s", shown)
    assert len(re.findall(r"(\w{16}) alone = \1 shared", shown)) == 4
    shares = re.findall(r"--weight \d .* ([\d.]+)% of the work", shown)
    assert sum(map(float, shares)) == pytest.approx(100, abs=0.11)
    assert re.search(r"--gpu-limit 25 .* [\d.]+% of the time", shown)
    assert "a card of 2 GiB" in shown and "CUDA_ERROR_OUT_OF_MEMORY" in shown
    assert "\033" not in shown
    assert_nothing_is_left(sandbox)


def test_demo_emulates_where_there_is_no_gpu_and_cleans_up_on_ctrl_c(sandbox):
    # An empty file is found ahead of any real driver, and cannot be loaded.
    (sandbox.home / "libnvidia-ml.so.1").touch()
    demo = sandbox.popen("demo", env={**own_daemon(sandbox), "LD_LIBRARY_PATH": str(sandbox.home)})
    wait_until(lambda: sandbox.processes("train") or demo.poll() is not None, "a job to start")
    demo.send_signal(signal.SIGINT)

    shown, errors = demo.communicate(timeout=TIMEOUT_S)
    assert (demo.returncode, errors) == (130, "")
    assert "there are no GPUs" in shown and "emulated" in shown.lower()
    assert_nothing_is_left(sandbox)


def test_demo_uses_the_daemon_that_is_set_up_and_cancels_only_its_own_jobs(daemon):
    fs = daemon("t4:2")
    other = fs.submit("--", *fs.gate().command)
    fs.wait_for_state(other, "running")
    demo = fs.popen("demo")
    wait_until(lambda: len(fs.ps()) > 2 or demo.poll() is not None, "the demo's jobs")
    demo.terminate()

    shown, errors = demo.communicate(timeout=TIMEOUT_S)
    assert demo.returncode == 128 + signal.SIGTERM, errors
    assert "GPU 1: t4" in shown and "emulated" in shown.lower()
    assert [job["id"] for job in fs.ps("--all") if job["state"] not in ENDED] == [other]


def test_demo_refuses_a_machine_with_no_idle_gpu(daemon):
    fs = daemon("t4:1")
    fs.wait_for_state(fs.submit("--", *fs.gate().command), "running")
    assert "needs an idle GPU" in fs.cli("demo", status=1).stderr


def test_demo_starts_no_second_daemon_when_the_one_set_up_is_down(sandbox):
    assert str(sandbox.socket) in sandbox.cli("demo", status=1).stderr


def test_demo_refuses_an_unknown_gpu_type(sandbox):
    refused = sandbox.cli("demo", "--emulate", "z80", env=own_daemon(sandbox), status=2)
    assert "z80" in refused.stderr
    assert_nothing_is_left(sandbox)
