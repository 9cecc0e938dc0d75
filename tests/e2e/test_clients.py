"""Other people's CUDA programs run unmodified as jobs, and are held to the cap."""

import json
from pathlib import Path

import pytest

from harness import GIB, MIB, cuda_program

CLIENTS = Path(__file__).resolve().parent / "clients"
CONTEXT_BYTES = 300 * MIB


@pytest.fixture(scope="module")
def clients(conda_env):
    return conda_env("clients") / "bin"


def ffmpeg(filters, size="320x240"):
    return ["ffmpeg", "-nostdin", "-v", "error", "-f", "lavfi", "-i", f"testsrc=size={size}",
            "-frames:v", 10, "-vf", f"format=yuv420p,{filters},format=yuv420p", "-f", "md5", "-"]


def test_ffmpeg_gives_the_same_frames_through_the_gpu_as_without(daemon):
    fs = daemon("t4:1")
    on_cpu, _ = fs.spawn(ffmpeg("null")).communicate()
    assert on_cpu.startswith("MD5=")

    assert fs.run("--gpu-mem", "1G", "--", *ffmpeg("hwupload_cuda,hwdownload")).stdout == on_cpu
    job, = fs.ps("--all")
    assert job["gpu_mem_peak_bytes"] > CONTEXT_BYTES
    assert job["warnings"] == []


def test_ffmpeg_loads_and_launches_its_scaler_under_a_gpu_limit(daemon):
    fs = daemon("t4:1")
    job = fs.wait(fs.submit("--gpu-mem", "1G", "--gpu-limit", 50, "--",
                            *ffmpeg("hwupload_cuda,scale_cuda=160:120,hwdownload")))
    assert job["state"] == "completed", fs.logs(job["id"])
    assert fs.logs(job["id"]).startswith("MD5=")
    assert job["warnings"] == []


def test_ffmpeg_is_refused_frames_beyond_its_cap(daemon):
    fs = daemon("t4:1")
    large = ffmpeg("hwupload_cuda,hwdownload", size="4096x2160")
    fs.run("--gpu-mem", "1G", "--", *large)

    refused = fs.run("--gpu-mem", "304M", "--", *large, status=1)
    assert "CUDA_ERROR_OUT_OF_MEMORY" in refused.stderr


@pytest.mark.parametrize("client", ["with_cuda_bindings.py", "with_pycuda.py"])
def test_python_client_sees_its_cap_is_refused_there_and_goes_on(clients, daemon, client):
    fs = daemon("a100:1")
    seen = json.loads(fs.run("--gpu-mem", "2G", "--", clients / "python", CLIENTS / client).stdout)

    block = 64 * MIB
    assert seen == {"card_bytes": 2 * GIB, "got_bytes": (2 * GIB - CONTEXT_BYTES) // block * block,
                    "out_of_memory": True, "copied": True}
    job, = fs.ps("--all")
    assert job["gpu_time_s"] >= 0.05, "it ran 100 kernels of 1 ms"


def test_gpustat_shows_the_cap_and_not_the_neighbours_memory(clients, daemon):
    fs = daemon("a100:1")
    neighbour = fs.submit("--gpu-mem", "8G", "--", *cuda_program(f"alloc({4 * GIB}); hold()"))
    fs.wait_for_output(neighbour, "ready")
    gpustat = [clients / "gpustat", "--json"]

    outside, = json.loads(fs.spawn(gpustat, env=fs.emulator_env).communicate()[0])["gpus"]
    assert outside["memory.total"] == 40 * 1024
    assert outside["memory.used"] >= 4 * 1024

    inside, = json.loads(fs.run("--gpu-mem", "3G", "--", *gpustat).stdout)["gpus"]
    assert (inside["memory.total"], inside["memory.used"]) == (3 * 1024, 0)
