"""Programs that check their own memory cap. Run one as `memory.py NAME [ARG...]`, with 1 GiB."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from ctypes import byref, c_uint64, create_string_buffer

from allocators import ALLOCATORS, ON_DEVICE, free_async, plain
from driver import MIB, OUT_OF_MEMORY, Driver, MemoryProperties, Nvml, error_of

CAP = 1024 * MIB
CONTEXT = 300 * MIB


def started():
    cuda = Driver()
    cuda.start()
    return cuda


def used_mib(cuda):
    return cuda.memory()[0] // MIB


def child(*arguments, before=()):
    """Starts another of these programs, and waits for its first line."""
    process = subprocess.Popen([*before, sys.executable, __file__, *arguments],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "ready\n"
    return process


def hold(mib):
    plain(started(), int(mib) * MIB)
    print("ready", flush=True)
    sys.stdin.read()


def every_allocator_stops_at_the_cap(route, stream):
    cuda, nvml = Driver(route, stream == "per-thread"), Nvml()
    cuda.start()
    for name, allocate in ALLOCATORS.items():
        assert cuda.memory() == (CONTEXT, CAP), name
        assert error_of(allocate, cuda, 2 * CAP) == OUT_OF_MEMORY, name
        free = allocate(cuda, 448 * MIB)
        assert used_mib(cuda) == 748, name
        assert error_of(allocate, cuda, 320 * MIB) == OUT_OF_MEMORY, name
        assert error_of(plain, cuda, 320 * MIB) == OUT_OF_MEMORY, name
        assert nvml.held()[os.getpid()] <= 748 * MIB, name
        free()
        allocate(cuda, 704 * MIB)()


def cap_can_be_reached_exactly():
    cuda = started()
    plain(cuda, CAP - CONTEXT)
    assert cuda.memory() == (CAP, CAP)
    assert error_of(plain, cuda, 1) == error_of(plain, cuda, 2**64 - 1) == OUT_OF_MEMORY
    cuda.launch(cuda.kernel(b"spin_ns"), 0, 1000)
    cuda.cuCtxSynchronize()


def small_allocations_count_by_the_page():
    cuda, nvml, addresses = started(), Nvml(), []
    while not error_of(lambda: addresses.append(cuda.make("cuMemAlloc_v2", 684 << 10))):
        pass
    assert nvml.held()[os.getpid()] == cuda.memory()[0] == CAP
    for address in addresses[::2]:
        cuda.cuMemFree_v2(address)
    assert error_of(plain, cuda, 10 * MIB) == OUT_OF_MEMORY
    plain(cuda, 1000)()
    for address in addresses[1::2]:
        cuda.cuMemFree_v2(address)
    assert nvml.held()[os.getpid()] == cuda.memory()[0] == CONTEXT


def refusal_does_not_wait_for_a_kernel_that_waits_for_the_host():
    cuda = started()
    values, words = cuda.host_words(2)
    cuda.launch(cuda.kernel(b"meet_peer"), 0, words, words + 4, 1)
    for size in (100 * CAP, 800 * MIB):
        assert error_of(cuda.make, "cuMemAllocAsync", size, 0) == OUT_OF_MEMORY
    values[1] = 1
    cuda.cuCtxSynchronize()


def asking_about_memory_leaves_a_capture_alone():
    cuda, nvml = started(), Nvml()
    cuda.make("cuMemAllocAsync", 64 * MIB, 0)
    stream = cuda.make("cuStreamCreate", 1)
    cuda.cuStreamBeginCapture_v2(stream, 0)
    assert used_mib(cuda) == nvml.memory()[2] // MIB == 364
    cuda.cuStreamEndCapture(stream, byref(c_uint64()))


def cuda_and_nvml_show_the_cap():
    nvml = Nvml()
    assert nvml.memory() == (CAP, CAP, 0)
    cuda = started()
    plain(cuda, 100 * MIB)
    assert cuda.make("cuDeviceTotalMem_v2", 0) == cuda.make("cuDeviceTotalMem", 0) == CAP
    assert nvml.memory() == (CAP, 624 * MIB, 400 * MIB)
    assert nvml.memory_v2() == (CAP, 0, 624 * MIB, 400 * MIB)
    assert Nvml(1).memory()[0] == 16 << 30


def random_calls_end_at_the_baseline():
    cuda, nvml, chance = started(), Nvml(), random.Random(1)
    held, errors = [], set()
    for _ in range(600):
        if held and chance.random() < 0.45:
            held.pop(chance.randrange(len(held)))()
            continue
        allocate = chance.choice(list(ALLOCATORS.values()))
        size = chance.randint(1, 100) * 2 * MIB
        errors.add(error_of(lambda: held.append(allocate(cuda, size))))
        assert nvml.held()[os.getpid()] <= cuda.memory()[0] <= CAP
    for free in held:
        free()
    assert errors == {0, OUT_OF_MEMORY}
    assert used_mib(cuda) == 300


def host_memory_is_not_charged():
    cuda = Driver()
    cuda.cuInit(0)
    on_host = MemoryProperties(type=1, location_type=3)
    handle = cuda.make("cuMemCreate", 2 * CAP, byref(on_host), 0)
    cuda.start()
    assert used_mib(cuda) == 300
    cuda.cuMemRelease(handle)
    assert used_mib(cuda) == 300


def bad_calls_get_the_drivers_answer():
    cuda = started()
    address = cuda.make("cuMemAlloc_v2", 100 * MIB)
    cuda.cuMemFree_v2(0)
    assert error_of(cuda.cuMemFree_v2, address + 512) == 1
    assert error_of(cuda.cuMemAlloc_v2, None, 100 * MIB) == 1
    assert error_of(cuda.cuArray3DCreate_v2, byref(c_uint64()), None) == 1
    assert used_mib(cuda) == 400
    free_async(cuda, address)
    assert error_of(cuda.cuMemFree_v2, address) == 1
    cuda.cuMemFree_v2(cuda.make("cuMemAllocAsync", 100 * MIB, 0))
    cuda.cuCtxSynchronize()
    assert used_mib(cuda) == 300


def mapped_memory_is_charged_until_its_last_reference():
    cuda, size = started(), 200 * MIB
    handle = cuda.make("cuMemCreate", size, byref(ON_DEVICE), 0)
    address = cuda.make("cuMemAddressReserve", 2 * size, 0, 0, 0)
    cuda.cuMemMap(address, size, 0, handle, 0)
    cuda.cuMemMap(address + size, size, 0, handle, 0)
    cuda.cuMemRelease(handle)
    retained = cuda.make("cuMemRetainAllocationHandle", address + size)
    cuda.cuMemUnmap(address, 2 * size)
    assert used_mib(cuda) == 500
    cuda.cuMemRelease(retained)
    assert used_mib(cuda) == 300


def pool_gives_back_its_spare_memory_at_the_cap():
    cuda = started()
    pool = cuda.make("cuDeviceGetDefaultMemPool", 0)
    cuda.cuMemPoolSetAttribute(pool, 4, byref(c_uint64(2**64 - 1)))
    free_async(cuda, cuda.make("cuMemAllocAsync", 640 * MIB, 0))
    assert used_mib(cuda) == 940
    free_async(cuda, cuda.make("cuMemAllocAsync", 640 * MIB, 0))
    plain(cuda, 700 * MIB)
    # The pool grows by more than is asked for, and that would not fit.
    assert error_of(cuda.make, "cuMemAllocAsync", 2 * MIB, 0) == OUT_OF_MEMORY
    assert Nvml().held()[os.getpid()] == cuda.memory()[0] == 1000 * MIB


def contexts_count_and_take_their_memory_with_them():
    cuda = started()
    plain(cuda, 50 * MIB)
    other = cuda.make("cuCtxCreate_v2", 0, 0)
    plain(cuda, 100 * MIB)
    cuda.launch(cuda.kernel(b"spin_ns"), 0, 1000)
    assert used_mib(cuda) == 750
    assert error_of(cuda.make, "cuCtxCreate_v2", 0, 0) == OUT_OF_MEMORY
    cuda.cuCtxDestroy_v2(other)
    cuda.start()
    assert used_mib(cuda) == 350
    cuda.cuDevicePrimaryCtxRelease_v2(0)
    assert used_mib(cuda) == 350
    cuda.cuDevicePrimaryCtxRelease_v2(0)
    assert Nvml().memory() == (CAP, CAP, 0)


def memory_that_no_allocation_shows_counts():
    cuda, heap = started(), 2
    cuda.cuCtxSetLimit(heap, 400 * MIB)
    assert cuda.memory()[0] == Nvml().held()[os.getpid()] > 650 * MIB
    assert error_of(plain, cuda, 400 * MIB) == OUT_OF_MEMORY
    assert error_of(cuda.cuCtxSetLimit, heap, 2 * CAP) == OUT_OF_MEMORY
    assert cuda.make("cuCtxGetLimit", heap) == 400 * MIB


def processes_share_one_cap():
    cuda = started()
    first, second = child("hold", "20"), child("hold", "40")
    assert used_mib(cuda) == 960
    assert error_of(plain, cuda, 100 * MIB) == OUT_OF_MEMORY
    first.kill()
    first.wait()
    plain(cuda, 100 * MIB)
    assert used_mib(cuda) == 740
    second.communicate()
    for _ in range(3):
        follower = child("hold", "300")
        assert used_mib(cuda) == 1000
        follower.communicate()
    assert used_mib(cuda) == 400


def process_in_a_pid_namespace_shares_the_cap():
    cuda = started()
    inside = child("hold", "200", before=["unshare", "--pid", "--fork"])
    assert used_mib(cuda) == 800
    inside.communicate()
    assert used_mib(cuda) == 300


def forked_child_leaves_the_books_alone():
    cuda = started()
    address = cuda.make("cuMemAlloc_v2", 100 * MIB)
    kernel = cuda.kernel(b"spin_ns")
    cuda.launch(kernel, 0, 1000)
    if (pid := os.fork()) == 0:
        sys.exit(not (error_of(cuda.cuMemFree_v2, address) and error_of(cuda.launch, kernel, 0, 1)))
    assert os.waitpid(pid, 0)[1] == 0
    other = child("hold", "2")
    assert used_mib(cuda) == 702
    other.communicate()


def fill_in_threads():
    cuda, context, addresses = started(), c_uint64(), []
    cuda.cuCtxGetCurrent(byref(context))

    def fill():
        cuda.cuCtxSetCurrent(context)
        while not error_of(lambda: addresses.append(cuda.make("cuMemAlloc_v2", 2 * MIB))):
            pass

    print("ready", flush=True)
    sys.stdin.readline()
    threads = [threading.Thread(target=fill) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(2 * len(addresses), flush=True)
    sys.stdin.read()


def racing_processes_fill_the_cap_and_no_more():
    racers = [child("fill_in_threads") for _ in range(2)]
    for racer in racers:
        print(file=racer.stdin, flush=True)
    assert sum(int(racer.stdout.readline()) for racer in racers) == 1024 - 600
    assert sum(Nvml().held().values()) == CAP


def churn():
    cuda = started()
    kernel = cuda.kernel(b"spin_ns")
    print("ready", flush=True)
    while True:
        plain(cuda, 20 * MIB)()
        cuda.launch(kernel, 0, 1000)


def stopped_and_killed_processes_block_nobody():
    cuda, chance = started(), random.Random(1)
    kernel = cuda.kernel(b"spin_ns")
    for _ in range(5):
        victim = child("churn")
        for _ in range(10):
            victim.send_signal(signal.SIGCONT)
            time.sleep(chance.random() / 200)
            victim.send_signal(signal.SIGSTOP)
            cuda.launch(kernel, 0, 1000)
            plain(cuda, 300 * MIB)()
            cuda.cuCtxSynchronize()
        victim.kill()
        victim.wait()
        assert used_mib(cuda) == 300


def print_gpus_under_mask(mask):
    os.environ["CUDA_VISIBLE_DEVICES"] = mask
    cuda = Driver()
    if not error_of(cuda.cuInit, 0):
        for ordinal in range(cuda.make("cuDeviceGetCount")):
            uuid = create_string_buffer(16)
            cuda.cuDeviceGetUuid(uuid, ordinal)
            print(uuid.raw.hex())
    assert subprocess.check_output(["printenv", "CUDA_VISIBLE_DEVICES"], text=True) == mask + "\n"


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
