"""The driver API through ctypes. It runs on the emulator too, and so keeps the protocol tested."""

from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p, create_string_buffer

from protocol import BLOCK_BYTES, digest, driver_call, driver_card_bytes, report


def allocate(size=BLOCK_BYTES):
    block = c_uint64()
    driver_call("cuMemAlloc_v2", byref(block), c_size_t(size))
    return block


def release(blocks):
    while blocks:
        driver_call("cuMemFree_v2", blocks.pop())


def compute():
    size = 1 << 20
    source, copy, result = allocate(size), allocate(size), create_string_buffer(size)
    for value in range(1, 9):
        driver_call("cuMemsetD8_v2", source, value, c_size_t(size // value))
    driver_call("cuMemcpyDtoD_v2", copy, source, c_size_t(size))
    driver_call("cuMemcpyDtoH_v2", result, copy, c_size_t(size))
    release([source, copy])
    return digest(result.raw)


if __name__ == "__main__":
    context, version = c_void_p(), c_int()
    driver_call("cuInit", 0)
    driver_call("cuDriverGetVersion", byref(version))
    driver_call("cuDevicePrimaryCtxRetain", byref(context), 0)
    driver_call("cuCtxSetCurrent", context)
    report(f"CUDA {version.value // 1000}.{version.value % 1000 // 10}", compute, allocate, release,
           driver_card_bytes)
