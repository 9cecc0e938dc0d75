"""Prints, as a line of JSON several times a second, each GPU's processes and energy by NVML."""

import ctypes
import json
import time
from typing import Any, Dict

INTERVAL_S = 0.25
MAX_PROCESSES = 256


class ProcessInfo(ctypes.Structure):
    _fields_ = [("pid", ctypes.c_uint), ("bytes", ctypes.c_ulonglong),
                ("gpu_instance", ctypes.c_uint), ("compute_instance", ctypes.c_uint)]


def must(status: int) -> None:
    if status != 0:
        raise SystemExit(f"NVML failed with status {status}")


def read(nvml: ctypes.CDLL, index: int) -> Dict[str, Any]:
    device, millijoules = ctypes.c_void_p(), ctypes.c_ulonglong()
    count, processes = ctypes.c_uint(MAX_PROCESSES), (ProcessInfo * MAX_PROCESSES)()
    must(nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device)))
    must(nvml.nvmlDeviceGetTotalEnergyConsumption(device, ctypes.byref(millijoules)))
    must(nvml.nvmlDeviceGetComputeRunningProcesses_v3(device, ctypes.byref(count), processes))
    return {"energy_j": millijoules.value / 1000,
            "pids": [process.pid for process in processes[:count.value]]}


def main() -> None:
    nvml, count = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_uint()
    must(nvml.nvmlInit_v2())
    must(nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)))
    while True:
        gpus = [read(nvml, index) for index in range(count.value)]
        print(json.dumps({"at_s": time.monotonic(), "gpus": gpus}), flush=True)
        time.sleep(INTERVAL_S)


if __name__ == "__main__":
    main()
