"""Real programs, unmodified, on the emulator."""

import json
import shutil

import pytest

from emulated import run, set_up

CUDA_BINDINGS = """
import ctypes
from cuda.bindings import driver as cu
def ok(result):
    assert result[0] == cu.CUresult.CUDA_SUCCESS, result
    return result[-1]
ok(cu.cuInit(0))
ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(ok(cu.cuDeviceGet(0))))))
buffer, back = ok(cu.cuMemAlloc(5)), bytearray(5)
ok(cu.cuMemcpyHtoD(buffer, b"hello", 5))
module = ok(cu.cuModuleLoadData(b".visible .entry spin_ns(.param .u64 ns) { ret; }"))
spin = ok(cu.cuModuleGetFunction(module, b"spin_ns"))
ok(cu.cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, 0, ((1000,), (ctypes.c_uint64,)), 0))
ok(cu.cuMemcpyDtoH(back, buffer, 5))
print(back.decode(), ok(cu.cuMemGetInfo()) >> 30)
"""
PYCUDA = """
import numpy, pycuda.autoinit, pycuda.driver as cu
buffer = cu.to_device(numpy.arange(100))
module = cu.module_from_buffer(b".visible .entry spin_ns(.param .u64 ns) { ret; }")
start = cu.Event().record()
module.get_function("spin_ns")(numpy.uint64(5e6), block=(1, 1, 1))
end = cu.Event().record().synchronize()
print(cu.from_device(buffer, 100, int).sum(), end.time_since(start) >= 5)
"""


@pytest.fixture
def state(tmp_path):
    set_up("rtx3090", tmp_path).check_returncode()
    return tmp_path


def ffmpeg(state, filters, output_format):
    assert shutil.which("ffmpeg"), "install ffmpeg"
    return run(state, "ffmpeg", "-nostdin", "-v", "error", "-init_hw_device", "cuda", "-f", "lavfi",
               "-i", "testsrc=duration=0.2,format=yuv420p", "-vf", filters + ",format=yuv420p",
               "-f", output_format, "-")


def test_ffmpeg_gets_back_the_frames_that_it_uploads(state):
    assert ffmpeg(state, "hwupload_cuda,hwdownload", "md5") == ffmpeg(state, "null", "md5")


def test_ffmpeg_launches_its_scaling_kernels(state):
    assert "64x48" in ffmpeg(state, "hwupload_cuda,scale_cuda=64:48,hwdownload", "framemd5")


def test_cuda_bindings(state, conda_env):
    assert run(state, conda_env("clients") / "bin" / "python", "-c", CUDA_BINDINGS) == "hello 24\n"


def test_pycuda(state, conda_env):
    assert run(state, conda_env("clients") / "bin" / "python", "-c", PYCUDA) == "4950 True\n"


def test_gpustat(state, conda_env):
    gpu, = json.loads(run(state, conda_env("clients") / "bin" / "gpustat", "--json"))["gpus"]
    assert (gpu["name"], gpu["memory.total"], gpu["power.draw"], gpu["processes"]) == (
        "NVIDIA GeForce RTX 3090", 24576, 70, [])
