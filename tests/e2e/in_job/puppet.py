"""Connects to the test's socket, and answers each line of Python with its value in JSON."""

import ctypes
import json
import os
import socket
import subprocess
import sys
import time
import uuid

from driver import MIB, Driver, MemoryProperties, Nvml, error_of  # noqa: F401

cuda = Driver()
buffers = []
children = []


def start(mib=64, ordinal=0):
    """Makes a context, and a buffer that is marked with the process's id."""
    context = cuda.start(ordinal)
    buffers.append((context, cuda.make("cuMemAlloc_v2", mib * MIB)))
    cuda.cuMemsetD32_v2(buffers[-1][1], os.getpid(), 1)
    return context


def is_intact():
    word = ctypes.c_uint()
    for context, address in buffers:
        cuda.cuCtxSetCurrent(context)
        cuda.cuMemcpyDtoH_v2(ctypes.byref(word), address, 4)
        if word.value != os.getpid():
            return False
        cuda.launch(cuda.kernel(b"spin_ns"), 0, 1000)
        cuda.cuCtxSynchronize()
    return bool(buffers)


def uuids():
    """Of the GPUs that CUDA shows."""
    cuda.cuInit(0)
    found = []
    for ordinal in range(cuda.make("cuDeviceGetCount")):
        raw = ctypes.create_string_buffer(16)
        cuda.cuDeviceGetUuid(raw, ordinal)
        found.append(f"GPU-{uuid.UUID(bytes=raw.raw)}")
    return found


def spawn(**variables):
    children.append(subprocess.Popen([sys.executable, "-S", "-B", *sys.argv],
                                     env={**os.environ, **variables}))


def fork():
    """Starts a child like a data loader's worker."""
    pid = os.fork()
    if pid == 0:
        time.sleep(600)
        os._exit(0)
    return pid


def main():
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(sys.argv[1])
        for line in link.makefile():
            link.sendall(json.dumps(eval(line), default=str).encode() + b"\n")


main()
