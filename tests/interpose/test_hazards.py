"""What would make a checkpoint fail is on the page before the daemon could try one."""

import pytest

CALLS = {
    "uses managed memory": ["allocate('cuMemAllocManaged')"],
    "shares GPU memory between processes (IPC)": [
        "cuda.cuIpcGetMemHandle(ctypes.create_string_buffer(64), allocate())"],
    "has exported or imported GPU memory": [
        "cuda.cuMemExportToShareableHandle(byref(c_int()), create(1), 1, c_uint64(0))"],
    "uses multicast memory": [
        "cuda.cuMulticastCreate(byref(c_uint64()), (c_uint64 * 4)(2, 2 << 20))"],
    "uses peer access between GPUs": [
        "cuda.cuCtxEnablePeerAccess(c_void_p([start(1), start(0)][0]), 0)", "map_for(1)"],
}


@pytest.fixture
def process(job):
    job.place([1, 2])
    started = job.process()
    started("start()")
    return started


@pytest.mark.parametrize("hazard, call", [(text, call) for text in CALLS for call in CALLS[text]])
def test_a_hazard_is_reported_and_ends_with_its_process(job, process, hazard, call):
    assert job.hazards() == []
    process(call)
    assert job.hazards() == [hazard]
    process.end()
    job.process()("start()")
    assert job.hazards() == []


def test_ordinary_work_on_two_gpus_is_no_hazard(job, process):
    assert process("[map_for(0), cuda.cuDeviceCanAccessPeer(byref(c_int()), 0, 1)]") == [0, 0]
    process("[create(1), start(1), allocate(), os.system('true')]")
    assert job.hazards() == []


def test_nccl_is_a_hazard_once_it_is_used_and_not_when_it_is_loaded(job, process):
    process(f"globals().update(nccl=ctypes.CDLL('{job.programs}/libnccl.so'))")
    assert process("cuda.cuInit(0)") == 0 and job.hazards() == []
    assert process("nccl.start()") == 0 and job.hazards() == ["uses NCCL"]


def test_a_forked_child_is_a_hazard_while_it_lives(job, process):
    descriptor = process("fork()")
    assert job.hazards() == ["has a child that was forked after CUDA started"]
    process(f"[os.close({descriptor}), os.wait()]")
    assert job.hazards() == []


def test_no_hazard_appears_while_the_job_is_held(job, process):
    job.page("hold")
    thread = process("in_thread('managed', lambda: cuda.cuMemAllocManaged(None, 0, 0))")
    job.wait_until_held(process, [thread])
    assert job.hazards() == []
    job.page("release")
    job.wait_until(lambda: process("returned"))
    assert job.hazards() == ["uses managed memory"]
