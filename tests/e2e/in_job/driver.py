"""The driver API through ctypes, for the programs that tests run as jobs."""

import ctypes
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

MIB = 1 << 20
OUT_OF_MEMORY = 2
NOT_READY = 600
PTX = b""".version 6.0
.target sm_50
.address_size 64
.visible .entry spin_ns(.param .u64 ns) { ret; }
.visible .entry meet_peer(.param .u64 mine, .param .u64 theirs, .param .u32 value) { ret; }
"""


class DriverError(Exception):
    def __init__(self, name, code):
        super().__init__(f"{name} returned {code}")
        self.code = code


class Driver:
    """Calls functions by their exported names, raising on failure. Integers pass as 64 bits.

    `route` says how they are found: by dlsym, or by either form of cuGetProcAddress.
    """

    def __init__(self, route="dlsym", per_thread=False):
        self.library = ctypes.CDLL("libcuda.so.1")
        self.route = route
        self.per_thread = per_thread

    def find(self, name):
        if self.route == "dlsym":
            has_form = self.per_thread and hasattr(self.library, name + "_ptsz")
            return getattr(self.library, name + "_ptsz" if has_form else name)
        address = c_void_p()
        arguments = [name.split("_")[0].encode(), byref(address), 12000,
                     c_uint64(2 if self.per_thread else 0)]
        if self.route == "cuGetProcAddress_v2":
            arguments.append(None)
        assert getattr(self.library, self.route)(*arguments) == 0 and address, name
        return ctypes.CDLL(None)._FuncPtr(address.value)

    def __getattr__(self, name):
        function = self.find(name)

        def call(*arguments):
            code = function(*(c_uint64(a) if isinstance(a, int) else a for a in arguments))
            if code:
                raise DriverError(name, code)

        setattr(self, name, call)
        return call

    def make(self, name, *arguments):
        """Calls a function whose first parameter receives a handle or a number, and returns it."""
        made = c_uint64()
        getattr(self, name)(byref(made), *arguments)
        return made.value

    def start(self, ordinal=0):
        """Makes the device's primary context current, and returns it."""
        self.cuInit(0)
        context = self.make("cuDevicePrimaryCtxRetain", ordinal)
        self.cuCtxSetCurrent(context)
        return context

    def memory(self):
        """Returns the bytes used and the card's size, as CUDA shows them."""
        free, total = c_size_t(), c_size_t()
        self.cuMemGetInfo_v2(byref(free), byref(total))
        return total.value - free.value, total.value

    def kernel(self, name):
        return self.make("cuModuleGetFunction", self.make("cuModuleLoadData", PTX), c_char_p(name))

    def launch(self, kernel, stream, *values):
        boxes = [c_uint64(value) for value in values]
        params = (c_void_p * len(boxes))(*map(ctypes.addressof, boxes))
        self.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, params, None)

    def host_words(self, n_words):
        """Returns zeroed words that the host and every GPU can reach, and their address."""
        address = self.make("cuMemHostAlloc", 4 * n_words, 3)
        ctypes.memset(address, 0, 4 * n_words)
        return ctypes.cast(address, POINTER(c_uint)), address


def error_of(action, *arguments):
    """Returns the driver's error from the action, or 0."""
    try:
        action(*arguments)
    except DriverError as error:
        return error.code
    return 0


class MemoryProperties(Structure):
    """CUmemAllocationProp and CUmemPoolProps, which begin alike."""

    _fields_ = [("type", c_int), ("handle_types", c_int), ("location_type", c_int),
                ("location_id", c_int), ("rest", ctypes.c_char * 72)]


class ArrayShape(Structure):
    _fields_ = [("width", c_size_t), ("height", c_size_t), ("depth", c_size_t),
                ("format", c_int), ("n_channels", c_uint), ("flags", c_uint)]


class NvmlProcess(Structure):
    _fields_ = [("pid", c_uint), ("bytes", c_uint64), ("instances", c_uint * 2)]


class Nvml:
    def __init__(self, index=0):
        self.library = ctypes.CDLL("libnvidia-ml.so.1")
        self.gpu = c_void_p()
        assert self.library.nvmlInit_v2() == 0
        assert self.library.nvmlDeviceGetHandleByIndex_v2(index, byref(self.gpu)) == 0

    def memory(self):
        """Returns total, free and used."""
        memory = (c_uint64 * 3)()
        assert self.library.nvmlDeviceGetMemoryInfo(self.gpu, memory) == 0
        return tuple(memory)

    def memory_v2(self):
        """Returns total, reserved, free and used."""
        memory = (c_uint64 * 5)(40 | 2 << 24)
        assert self.library.nvmlDeviceGetMemoryInfo_v2(self.gpu, memory) == 0
        return tuple(memory)[1:]

    def held(self):
        """Returns the bytes that each process really holds, which the interposer leaves alone."""
        count, processes = c_uint(512), (NvmlProcess * 512)()
        assert self.library.nvmlDeviceGetComputeRunningProcesses_v3(
            self.gpu, byref(count), processes) == 0
        return {process.pid: process.bytes for process in processes[:count.value]}
