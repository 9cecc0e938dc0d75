"""CuPy: cuBLAS, and kernels compiled as it goes. Small whole numbers keep the bits fixed."""

import cupy
import numpy

from protocol import BLOCK_BYTES, digest, report


def compute():
    random = numpy.random.default_rng(1)
    state, weights = (cupy.asarray(random.integers(7, size=(1024, 1024)).astype(numpy.float32))
                      for _ in range(2))
    for _ in range(500):
        state = ((state @ weights).astype(cupy.int32) % 7).astype(cupy.float32)
    return digest(cupy.asnumpy(state).tobytes())


def release(blocks):
    blocks.clear()
    cupy.get_default_memory_pool().free_all_blocks()


if __name__ == "__main__":
    report(f"CuPy {cupy.__version__}", compute, lambda: cupy.zeros(BLOCK_BYTES, dtype=cupy.uint8),
           release, lambda: cupy.cuda.runtime.memGetInfo()[1], cupy.cuda.memory.OutOfMemoryError)
