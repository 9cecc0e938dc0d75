"""A CUDA process to be moved. It runs each line of its input as Python, and prints the value."""

import ctypes
import json
import os
import sys
import uuid
from ctypes import byref, c_size_t, c_uint64, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")


def context(device=0):
    made = c_void_p()
    assert cuda.cuCtxCreate_v2(byref(made), 0, device) == 0
    return made


def hold(mib):
    assert cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(mib << 20)) == 0


def where(device=0):
    raw = ctypes.create_string_buffer(16)
    return cuda.cuDeviceGetUuid_v2(raw, device) or f"GPU-{uuid.UUID(bytes=raw.raw)}"


def fork():
    """The child ends when the returned descriptor is closed."""
    read_end, write_end = os.pipe()
    if os.fork() == 0:
        os.close(write_end)
        os.read(read_end, 1)
        os._exit(0)
    return write_end


def export():
    properties, handle, fd = (ctypes.c_int * 8)(1, 1, 1, 0), c_uint64(), ctypes.c_int()
    assert cuda.cuMemCreate(byref(handle), c_size_t(2 << 20), properties, c_uint64(0)) == 0
    assert cuda.cuMemExportToShareableHandle(byref(fd), handle, 1, c_uint64(0)) == 0


def multicast():
    handle = c_uint64()
    assert cuda.cuMulticastCreate(byref(handle), (c_uint64 * 4)(2, 2 << 20)) == 0
    assert cuda.cuMulticastAddDevice(handle, 0) == 0


def peer_access():
    peer = context(1)
    context(0)
    assert cuda.cuCtxEnablePeerAccess(peer, 0) == 0


assert cuda.cuInit(0) == 0
context()
for line in sys.stdin:
    print(json.dumps(eval(line)), flush=True)
