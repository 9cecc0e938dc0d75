"""Setting up a machine, and which of its GPUs a process sees."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from emulated import environment, run, set_up

LIST_GPUS = """
import ctypes, json, uuid
cuda, nvml = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnvidia-ml.so.1")
seen = {"results": [cuda.cuInit(0), nvml.nvmlInit_v2()], "cuda": [], "nvml": []}
text, gpu = ctypes.create_string_buffer(96), ctypes.c_void_p()
while cuda.cuDeviceGetUuid_v2(text, len(seen["cuda"])) == 0:
    seen["cuda"].append(f"GPU-{uuid.UUID(bytes=text.raw[:16])}")
while nvml.nvmlDeviceGetHandleByIndex_v2(len(seen["nvml"]), ctypes.byref(gpu)) == 0:
    nvml.nvmlDeviceGetUUID(gpu, text, 96)
    seen["nvml"].append(text.value.decode())
print(json.dumps(seen), flush=True)
"""
NO_DEVICE, DRIVER_NOT_LOADED = 100, 9


def look(state, **variables):
    return json.loads(run(state, sys.executable, "-c", LIST_GPUS, **variables))


def test_without_state_there_is_no_driver(tmp_path):
    assert look(tmp_path)["results"] == [NO_DEVICE, DRIVER_NOT_LOADED]


@pytest.mark.parametrize("spec", ["", "v200", "v100:0", "v100:", "v100:-1", "v100:2x", "v100,",
                                  "v100:64,t4", "t4:99999999999999999999", "driver=570",
                                  "t4,driver=57", "t4,forks=", "t4,move-cost=-1", "t4,cost=1",
                                  "t4,move-cost=4294967297"])
def test_bad_spec_is_refused_with_the_list_of_types(spec, tmp_path):
    refusal = set_up(spec, tmp_path / "state")
    assert refusal.returncode == 2
    assert "rtx3090" in refusal.stderr
    assert not (tmp_path / "state").exists()


def test_folder_that_cannot_be_made_is_named(tmp_path):
    refusal = set_up("t4", tmp_path / "no" / "state")
    assert refusal.returncode == 1
    assert str(tmp_path / "no" / "state") in refusal.stderr


def test_machine_is_kept_while_in_use_and_replaced_afterwards(tmp_path):
    set_up("v100:2", tmp_path).check_returncode()
    assert (tmp_path / "machine").stat().st_mode & 0o777 == 0o666
    with subprocess.Popen([sys.executable, "-c", LIST_GPUS + "import sys; sys.stdin.read()"],
                          env=environment(tmp_path),
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as user:
        before = json.loads(user.stdout.readline())
        assert set_up("V100,v100:1", tmp_path).returncode == 0
        assert "in use" in set_up("t4:16", tmp_path).stderr
        assert look(tmp_path) == before
    assert set_up("t4:16", tmp_path).returncode == 0
    assert len(set(look(tmp_path)["cuda"])) == 16


def test_after_a_reboot_setup_revives_the_same_gpus(tmp_path):
    set_up("a100", tmp_path).check_returncode()
    before = look(tmp_path)
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    with open(tmp_path / "machine", "r+b") as machine:
        machine.seek(machine.read(4096).index(boot_id))
        machine.write(b"another")
    assert look(tmp_path)["results"] == [NO_DEVICE, DRIVER_NOT_LOADED]
    set_up("a100", tmp_path).check_returncode()
    assert look(tmp_path) == before


def test_damaged_state_is_replaced(tmp_path):
    (tmp_path / "machine").write_text("not a machine")
    assert look(tmp_path)["results"] == [NO_DEVICE, DRIVER_NOT_LOADED]
    set_up("h100", tmp_path).check_returncode()
    assert look(tmp_path)["results"] == [0, 0]


@pytest.mark.parametrize("order, visible, expected", [
    (None, None, [1, 2, 0]),
    ("PCI_BUS_ID", None, [0, 1, 2]),
    (None, "2,0", [0, 1]),
    ("PCI_BUS_ID", "2,0", [2, 0]),
    ("PCI_BUS_ID", "1,7,0", [1]),
    (None, "{2},{0:.16}", [2, 0]),
    (None, "GPU-", []),
    (None, "0,0", []),
    (None, "", []),
])
def test_environment_selects_cuda_devices_but_not_nvml_ones(order, visible, expected, tmp_path):
    set_up("k80,a100,v100", tmp_path).check_returncode()
    uuids = look(tmp_path)["nvml"]
    variables = {"CUDA_DEVICE_ORDER": order} if order else {}
    if visible is not None:
        variables["CUDA_VISIBLE_DEVICES"] = visible.format(*uuids)
    seen = look(tmp_path, **variables)
    assert seen["results"] == [0 if expected else NO_DEVICE, 0]
    assert seen["cuda"] == [uuids[index] for index in expected]
    assert seen["nvml"] == uuids


def test_dereferencing_a_device_pointer_crashes(tmp_path):
    set_up("t4", tmp_path).check_returncode()
    script = """
import ctypes, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
cuda, pointer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(pointer), 0, 0) == 0
assert cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(1)) == 0
ctypes.string_at(pointer, 1)
"""
    crashed = subprocess.run([sys.executable, "-c", script], env=environment(tmp_path))
    assert crashed.returncode == -signal.SIGSEGV
