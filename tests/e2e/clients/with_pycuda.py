"""Uses pycuda, which is linked against the driver."""

import json

import numpy
from pycuda import driver as cu

PTX = b""".version 6.0
.target sm_50
.address_size 64
.visible .entry spin_ns(.param .u64 ns) { ret; }
\0"""
BLOCK_BYTES = 64 << 20

cu.init()
context = cu.Device(0).make_context()
kernel = cu.module_from_buffer(PTX).get_function("spin_ns")

blocks = []
try:
    while True:
        blocks.append(cu.mem_alloc(BLOCK_BYTES))
except cu.Error as error:
    refusal = error

sent, received = bytes(range(256)), bytearray(256)
cu.memcpy_htod(blocks[-1], sent)
for _ in range(100):
    kernel(numpy.uint64(1_000_000), block=(1, 1, 1), grid=(1, 1))
cu.memcpy_dtoh(received, blocks[-1])

print(json.dumps({"card_bytes": cu.mem_get_info()[1], "got_bytes": len(blocks) * BLOCK_BYTES,
                  "out_of_memory": isinstance(refusal, cu.MemoryError),
                  "copied": sent == received}))
context.pop()
