"""A process of a job. It runs each line of its input as Python, and prints the value."""

import ctypes
import json
import os
import sys
import threading
import uuid
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

cuda = ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
returned = {}


def find(name, route):
    if route == "dlsym":
        return getattr(cuda, name)
    if route == "linked":
        # The address that the dynamic linker binds a call to.
        return getattr(ctypes.CDLL(None), name)
    address = c_void_p()
    assert getattr(cuda, route)(name.split("_")[0].encode(), byref(address), 12000, c_uint64(0),
                                None) == 0
    return cuda._FuncPtr(address.value)


def start(ordinal=0):
    context = c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(byref(context), ordinal) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    return context.value


def in_thread(label, action):
    """Returns the thread's id. The action's value appears in `returned`."""
    thread = threading.Thread(target=lambda: returned.update({label: action()}), daemon=True)
    thread.start()
    return thread.native_id


def sample_calls(route):
    """Calls of each kind: passed straight on, guarded, and wrapped."""
    context = start()
    version, attribute, set_current, allocate, fill, fetch, wait = (
        find(name, route) for name in (
            "cuDriverGetVersion", "cuDeviceGetAttribute", "cuCtxSetCurrent", "cuMemAlloc_v2",
            "cuMemsetD8_v2", "cuMemcpyDtoH_v2", "cuCtxSynchronize"))

    def number(function, *arguments):
        value = c_int()
        return [function(byref(value), *arguments), value.value]

    def round_trip():
        address, data = c_uint64(), ctypes.create_string_buffer(4)
        return [set_current(c_void_p(context)), allocate(byref(address), c_size_t(4)),
                fill(address, 65, c_size_t(4)), wait(), fetch(data, address, c_size_t(4)),
                data.raw.decode()]

    return {"plain": lambda: number(version), "guarded": lambda: number(attribute, 75, 0),
            "wrapped": round_trip}


def fork():
    """Returns a descriptor. The child ends when that is closed."""
    read_end, write_end = os.pipe()
    if os.fork() == 0:
        os.close(write_end)
        os.read(read_end, 1)
        os._exit(0)
    return write_end


def allocate(name="cuMemAlloc_v2"):
    address = c_uint64()
    assert getattr(cuda, name)(byref(address), c_size_t(2 << 20), 1) == 0
    return address


def create(exportable=0):
    handle = c_uint64()
    assert cuda.cuMemCreate(byref(handle), c_size_t(2 << 20), (c_int * 8)(1, exportable, 1, 0),
                            c_uint64(0)) == 0
    return handle


def map_for(ordinal):
    """Maps memory of device 0, and lets the device `ordinal` use it."""
    address, size, zero = c_uint64(), c_size_t(2 << 20), c_uint64(0)
    assert cuda.cuMemAddressReserve(byref(address), size, zero, zero, zero) == 0
    assert cuda.cuMemMap(address, size, zero, create(), zero) == 0
    return cuda.cuMemSetAccess(address, size, (c_int * 3)(1, ordinal, 3), c_size_t(1))


def cuda_uuids():
    count, raw = c_int(), ctypes.create_string_buffer(16)
    assert cuda.cuInit(0) == 0 and cuda.cuDeviceGetCount(byref(count)) == 0
    return [cuda.cuDeviceGetUuid_v2(raw, ordinal) or f"GPU-{uuid.UUID(bytes=raw.raw)}"
            for ordinal in range(count.value)]


def nvml_cards():
    """Returns the UUID, PCI address and own index of the card at each of NVML's indices."""
    nvml, count, cards = ctypes.CDLL("libnvidia-ml.so.1"), c_uint(), []
    assert nvml.nvmlInit_v2() == 0 and nvml.nvmlDeviceGetCount_v2(byref(count)) == 0
    for index in range(count.value):
        card, again, own_index = c_void_p(), c_void_p(), c_uint()
        name, pci = ctypes.create_string_buffer(96), ctypes.create_string_buffer(128)
        assert nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(card)) == 0
        assert nvml.nvmlDeviceGetUUID(card, name, 96) == 0
        assert nvml.nvmlDeviceGetPciInfo_v3(card, pci) == 0
        assert nvml.nvmlDeviceGetHandleByUUID(name, byref(again)) == 0
        assert nvml.nvmlDeviceGetIndex(again, byref(own_index)) == 0
        cards.append({"uuid": name.value.decode(), "pci": pci.value.decode(),
                      "index": own_index.value})
    return cards


def real_mask():
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    return getenv(b"CUDA_VISIBLE_DEVICES").decode()


for line in sys.stdin:
    print(json.dumps(eval(line), default=repr), flush=True)
