"""Every way to take GPU memory. Each takes `size` bytes and returns a function that frees them."""

from ctypes import byref, c_uint64

from driver import MIB, ArrayShape, DriverError, MemoryProperties

ON_DEVICE = MemoryProperties(type=1, location_type=1)


def plain(cuda, size):
    address = cuda.make("cuMemAlloc_v2", size)
    return lambda: cuda.cuMemFree_v2(address)


def pitched(cuda, size):
    address = cuda.make("cuMemAllocPitch_v2", byref(c_uint64()), 4096 - 100, size // 4096, 4)
    return lambda: cuda.cuMemFree_v2(address)


def managed(cuda, size):
    address = cuda.make("cuMemAllocManaged", size, 1)
    return lambda: cuda.cuMemFree_v2(address)


def free_async(cuda, address):
    cuda.cuMemFreeAsync(address, 0)
    cuda.cuStreamSynchronize(0)


def default_pool(cuda, size):
    address = cuda.make("cuMemAllocAsync", size, 0)
    return lambda: free_async(cuda, address)


def own_pool(cuda, size):
    pool = cuda.make("cuMemPoolCreate", byref(ON_DEVICE))
    address = cuda.make("cuMemAllocFromPoolAsync", size, pool, 0)
    return lambda: (free_async(cuda, address), cuda.cuMemPoolDestroy(pool))


def virtual(cuda, size):
    handle = cuda.make("cuMemCreate", size, byref(ON_DEVICE), 0)
    address = cuda.make("cuMemAddressReserve", size, 0, 0, 0)
    cuda.cuMemMap(address, size, 0, handle, 0)
    cuda.cuMemRelease(handle)
    return lambda: (cuda.cuMemUnmap(address, size), cuda.cuMemAddressFree(address, size))


def shape_of(size):
    return ArrayShape(width=MIB // 16 // 64, height=size // MIB * 64, format=0x20, n_channels=4)


def array(cuda, size):
    handle = cuda.make("cuArray3DCreate_v2", byref(shape_of(size)))
    return lambda: cuda.cuArrayDestroy(handle)


def mipmapped_array(cuda, size):
    handle = cuda.make("cuMipmappedArrayCreate", byref(shape_of(size)), 1)
    return lambda: cuda.cuMipmappedArrayDestroy(handle)


def graph(cuda, size):
    stream = cuda.make("cuStreamCreate", 1)
    cuda.cuStreamBeginCapture_v2(stream, 0)
    address = cuda.make("cuMemAllocAsync", size, stream)
    captured = c_uint64()
    cuda.cuStreamEndCapture(stream, byref(captured))
    instance = cuda.make("cuGraphInstantiateWithFlags", captured, 0)

    def destroy():
        cuda.cuGraphExecDestroy(instance)
        cuda.cuGraphDestroy(captured)
        cuda.cuStreamDestroy_v2(stream)

    try:
        cuda.cuGraphLaunch(instance, stream)
    except DriverError:
        destroy()
        raise
    cuda.cuStreamSynchronize(stream)
    return lambda: (free_async(cuda, address), destroy(), cuda.cuDeviceGraphMemTrim(0))


ALLOCATORS = {allocator.__name__: allocator for allocator in [
    plain, pitched, managed, default_pool, own_pool, virtual, array, mipmapped_array, graph]}
