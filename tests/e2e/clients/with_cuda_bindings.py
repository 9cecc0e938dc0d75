"""Uses NVIDIA's cuda-bindings, which finds every function through cuGetProcAddress."""

import ctypes
import json

from cuda.bindings import driver as cu

PTX = b""".version 6.0
.target sm_50
.address_size 64
.visible .entry spin_ns(.param .u64 ns) { ret; }
\0"""
BLOCK_BYTES = 64 << 20


def must(answer):
    result, *values = answer
    assert result == cu.CUresult.CUDA_SUCCESS, result
    return values[0] if len(values) == 1 else values


must(cu.cuInit(0))
device = must(cu.cuDeviceGet(0))
must(cu.cuCtxSetCurrent(must(cu.cuDevicePrimaryCtxRetain(device))))
kernel = must(cu.cuModuleGetFunction(must(cu.cuModuleLoadData(PTX)), b"spin_ns"))

blocks = []
while True:
    refusal, block = cu.cuMemAlloc(BLOCK_BYTES)
    if refusal != cu.CUresult.CUDA_SUCCESS:
        break
    blocks.append(block)

sent, received = bytes(range(256)), bytearray(256)
must(cu.cuMemcpyHtoD(blocks[-1], sent, len(sent)))
for _ in range(100):
    must(cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, ((1_000_000,), (ctypes.c_uint64,)), 0))
must(cu.cuMemcpyDtoH(received, blocks[-1], len(received)))

print(json.dumps({"card_bytes": must(cu.cuMemGetInfo())[1], "got_bytes": len(blocks) * BLOCK_BYTES,
                  "out_of_memory": refusal == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY,
                  "copied": sent == received}))
