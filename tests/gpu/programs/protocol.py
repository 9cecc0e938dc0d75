"""How the programs in this folder talk to gpu-check.

Each computes something that gives the same bits on every run, and prints one JSON object. Given
`--hold FILE` it also allocates until refused, creates FILE, holds the memory until gpu-check has
measured it and removed FILE, frees it, and computes again. Given `--repeat FILE` it creates FILE,
and computes again and again until gpu-check has removed it, and then once more.
"""

import argparse
import ctypes
import hashlib
import json
import time
from pathlib import Path

BLOCK_BYTES = 128 << 20
# Should the cap not hold, the program stops here rather than take the whole card.
MOST_BLOCKS = 64


def parse_arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("mode", nargs="?")
    parser.add_argument("--hold", type=Path)
    parser.add_argument("--repeat", type=Path)
    return parser.parse_args()


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def driver_call(name, *arguments):
    result = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    if result == 2:
        raise MemoryError(name)
    if result != 0:
        raise RuntimeError(f"{name} returned {result}")


def driver_card_bytes():
    total = ctypes.c_size_t()
    driver_call("cuDeviceTotalMem_v2", ctypes.byref(total), 0)
    return total.value


def driver_used_bytes():
    """What CUDA says is in use. In a job, that is the interposer's own account."""
    context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    driver_call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    driver_call("cuCtxPushCurrent_v2", context)
    driver_call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    driver_call("cuCtxPopCurrent_v2", ctypes.byref(context))
    return total.value - free.value


def report(version, compute, allocate=None, release=None, card_bytes=None, refusal=MemoryError):
    """`allocate` returns a block or raises `refusal`; `release` empties a list of blocks."""
    hold, repeat = parse_arguments().hold, parse_arguments().repeat
    result = {"version": version, "checksum": compute()}
    if hold:
        blocks = []
        try:
            while len(blocks) < MOST_BLOCKS:
                blocks.append(allocate())
        except refusal as error:
            result["refusal"] = f"{type(error).__name__}: {error}".splitlines()[0][:120]
        result.update(filled_bytes=len(blocks) * BLOCK_BYTES, card_bytes=card_bytes(),
                      used_bytes=driver_used_bytes())
        hold.touch()
        while hold.exists():
            time.sleep(0.05)
        release(blocks)
        result["checksum_after"] = compute()
    if repeat:
        checksums = set()
        repeat.touch()
        while repeat.exists():
            checksums.add(compute())
        result["checksums_after"] = sorted(checksums | {compute()})
    print(json.dumps(result), flush=True)
