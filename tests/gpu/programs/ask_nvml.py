"""Prints what NVML says of the GPU whose UUID is given. gpu-check runs it without fairslice."""

import ctypes
import json
import sys

nvml = ctypes.CDLL("libnvidia-ml.so.1")


def call(name, *arguments):
    result = getattr(nvml, name)(*arguments)
    if result != 0:
        sys.exit(f"{name} returned {result}")


device = ctypes.c_void_p()
card, driver = ctypes.create_string_buffer(96), ctypes.create_string_buffer(96)
memory = (ctypes.c_ulonglong * 3)()  # total, free, used
call("nvmlInit_v2")
call("nvmlDeviceGetHandleByUUID", sys.argv[1].encode(), ctypes.byref(device))
call("nvmlDeviceGetName", device, card, len(card))
call("nvmlSystemGetDriverVersion", driver, len(driver))
call("nvmlDeviceGetMemoryInfo", device, memory)
print(json.dumps({"card": card.value.decode(), "driver": driver.value.decode(),
                  "used_bytes": memory[2]}))
