"""The examples: train learns the same weights however it is run, and spin counts truly."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import GIB, MIB, TIMEOUT_S, wait_until

SOURCES = Path(__file__).resolve().parents[2] / "examples"


def example(fs, name, *arguments):
    return [fs.private / "examples" / name, *arguments]


def run_bare(fs, command):
    process = fs.spawn(command, env=fs.emulator_env)
    output, errors = process.communicate(timeout=TIMEOUT_S)
    assert process.returncode == 0, errors
    return output


def value_of(key, output):
    return re.search(rf"^{key} (\S+)$", output, re.MULTILINE)[1]


def start_spinning(fs, *arguments, n_processes=1):
    """Starts spin without fairslice, and returns it and its CUDA processes once they are set up."""
    start = fs.work / "start"
    start.write_text("1\n")
    process = fs.spawn(example(fs, "spin", "--start-file", start, *arguments), env=fs.emulator_env)
    wait_until(lambda: len(list(fs.work.glob("start.*"))) == n_processes, "spin to set itself up")
    return process, [int(path.suffix[1:]) for path in fs.work.glob("start.*")]


@pytest.fixture(scope="module")
def ptxas(conda_env):
    return conda_env("ptxas") / "bin" / "ptxas"


@pytest.mark.parametrize("name", ["spin", "train"])
def test_ptx_assembles_for_old_and_new_cards(ptxas, name, tmp_path):
    for card in ("sm_50", "sm_70", "sm_90", "sm_120"):
        subprocess.run([ptxas, "-arch", card, "-o", tmp_path / "out.cubin",
                        SOURCES / name / "kernels.ptx"], check=True)


def test_installed_examples_do_not_choose_the_emulator_by_themselves(sandbox):
    for name in ("spin", "train"):
        libraries, _ = sandbox.spawn(["ldd", *example(sandbox, name)]).communicate()
        assert "libcuda.so.1" in libraries
        assert "emulator" not in libraries


def test_trainer_learns(daemon):
    fs = daemon("v100:1")
    untrained = run_bare(fs, example(fs, "train", "--steps", 0))
    trained = run_bare(fs, example(fs, "train", "--steps", 1000))

    losses = [float(loss) for loss in re.findall(r"step \d+/1000 loss (\S+)", trained)]
    assert len(losses) == 50
    assert losses[-1] < 0.6 * losses[0]
    assert float(value_of("accuracy", untrained)) < 0.4
    assert float(value_of("accuracy", trained)) > 0.8


def test_checksum_follows_seed_and_steps(daemon):
    fs = daemon("v100:1")
    checksums = {value_of("checksum", run_bare(fs, example(fs, "train", "--steps", steps,
                                                           "--seed", seed)))
                 for steps, seed in ((50, 1), (51, 1), (50, 2))}
    assert len(checksums) == 3


def test_sharing_limits_and_weights_never_change_the_checksum(daemon):
    fs = daemon("v100:1")
    train = example(fs, "train", "--steps", 200)
    expected = value_of("checksum", run_bare(fs, train))
    assert value_of("checksum", fs.run("--", *train).stdout) == expected

    rival = fs.submit("--gpu-mem", "1G", "--", *example(fs, "spin"))
    fs.wait_for(rival, lambda job: job["gpu_time_s"] > 0)
    jobs = [fs.submit("--gpu-mem", "1G", *options, "--", *train, *more) for options, more in (
        (["--weight", 7], []), (["--nice", 5], ["--hold-mib", 512]),
        (["--gpu-limit", 10], ["--pause-us", 500]))]
    for job in jobs:
        assert fs.wait(job)["state"] == "completed"
        assert value_of("checksum", fs.logs(job)) == expected
    assert fs.show(rival)["state"] == "running"


def test_trainer_that_does_not_fit_its_cap_says_so(daemon):
    fs = daemon("v100:1")
    failed = fs.run("--gpu-mem", "1G", "--", *example(fs, "train", "--hold-mib", 1024), status=1)
    assert "CUDA_ERROR_OUT_OF_MEMORY" in failed.stderr


@pytest.mark.parametrize("arguments", [
    "--launch plain --stream legacy --batch 1 --queue 1",
    "--launch ex --stream per-thread",
    "--launch cooperative",
    "--launch graph --stream per-thread",
    "--gpus 2 --collective",
    "--gpus 2 --collective --ranks --launch graph",
])
def test_spin_takes_at_least_as_long_as_the_work_it_reports(daemon, arguments):
    fs = daemon("v100:2")
    report = json.loads(fs.run("--gpus", 2, "--gpu-mem", "1G", "--",
                               *example(fs, "spin", "--kernels", 60, *arguments.split())).stdout)
    assert (report["kernels"], report["work_s"]) == (60, 0.06)
    assert report["elapsed_s"] >= report["work_s"]


def test_spin_leaves_the_warm_up_out_of_its_window(daemon):
    fs = daemon("v100:1")
    report = json.loads(run_bare(fs, example(fs, "spin", "--warm-up", 0.3, "--seconds", 0.2)))
    assert report["window_s"] == 0.2
    assert report["window_kernels"] < report["kernels"]
    assert report["window_work_s"] <= 0.2 + 0.016, "no more than the window and one full queue"


def test_spin_fills_its_cap_and_carries_on(daemon):
    fs = daemon("v100:1")
    report = json.loads(fs.run("--gpu-mem", "1G", "--",
                               *example(fs, "spin", "--fill", "--kernels", 4)).stdout)
    assert report["mem_total_bytes"] == GIB
    assert report["filled_bytes"] == GIB - 300 * MIB
    assert (report["refusal"], report["kernels"]) == ("CUDA_ERROR_OUT_OF_MEMORY", 4)


@pytest.mark.parametrize("victim, how, status", [("parent", signal.SIGTERM, 0),
                                                 ("rank", signal.SIGKILL, 1)])
def test_no_rank_is_left_waiting_in_a_collective(daemon, victim, how, status):
    fs = daemon("v100:2")
    parent, ranks = start_spinning(fs, "--gpus", 2, "--ranks", "--collective", n_processes=2)
    os.kill(parent.pid if victim == "parent" else ranks[0], how)
    assert parent.wait(TIMEOUT_S) == status


@pytest.mark.parametrize("arguments", ["--batch 0", "--seconds 1s", "--launch fast", "--collective",
                                       "--launch graph --stream legacy"])
def test_spin_refuses_a_wrong_call(daemon, arguments):
    fs = daemon("v100:1")
    assert "spin: " in fs.run("--", *example(fs, "spin", *arguments.split()), status=2).stderr


def test_spin_has_the_declared_speed_on_its_model_and_shows_progress(daemon):
    fs = daemon("rtx3090:1")
    # With the wrong factor the kernels would outlast the test.
    lines = run_bare(fs, example(fs, "spin", "--kernel-us", 50_000_000, "--kernels", 4, "--batch",
                                 2, "--progress", "--speed", "rtx30=1", "--speed", "v100=1",
                                 "--speed", "rtx3090=1000")).splitlines()

    assert lines[:2] == ["step 2/4", "step 4/4"]
    assert json.loads(lines[2])["work_s"] == 200
    assert json.loads(lines[2])["elapsed_s"] >= 0.2
