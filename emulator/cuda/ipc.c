/*
 * Legacy IPC. Giving out a handle moves an allocation's pages to a file in memory, which the other
 * process opens through /proc. The memory stays on the account of the process that allocated it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "cuda/checkpoint.h"
#include "cuda/memory.h"
#include "util/fd.h"

#define HOST_PAGE_BYTES 4096

typedef struct {
    pid_t pid;
    int fd;
    ino_t inode; /* tells the file from a later one with the same descriptor */
    size_t offset, bytes;
} Ticket;

_Static_assert(sizeof(Ticket) <= sizeof(CUipcMemHandle), "a ticket fits in a handle");

typedef struct {
    Region region;
    void *pages;
    size_t mapped_bytes;
} Opened;

int pages_file(size_t bytes)
{
    auto_fd int fd = memfd_create("device-memory", MFD_CLOEXEC);

    return fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 ? fd_steal(&fd) : -1;
}

int pages_share(char *pages, size_t bytes)
{
    static const char zeros[HOST_PAGE_BYTES];
    auto_fd int fd = pages_file(bytes);

    for (size_t at = 0; fd >= 0 && at < bytes; at += sizeof zeros) {
        if (memcmp(pages + at, zeros, sizeof zeros) != 0 &&
            pwrite(fd, pages + at, sizeof zeros, (off_t)at) != sizeof zeros)
            return -1;
    }
    if (fd < 0 ||
        mmap(pages, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
        return -1;
    return fd_steal(&fd);
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    Ticket ticket = {.pid = getpid()};
    struct stat status;

    ENTER();
    REQUIRE(handle, INVALID_VALUE);
    TRY(buffer_share(address, &ticket.fd, &ticket.offset, &ticket.bytes));
    REQUIRE(fstat(ticket.fd, &status) == 0, OPERATING_SYSTEM);
    ticket.inode = status.st_ino;
    *handle = (CUipcMemHandle){0};
    memcpy(handle, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

static void opened_free(Region *region)
{
    Opened *opened = (Opened *)region;

    region_remove(region);
    pages_unmap(opened->pages, opened->mapped_bytes);
    hazard_count(HAZARD_IPC, -1);
    free(opened);
}

static CUresult map_ticket(const Ticket *ticket, Opened *opened)
{
    struct stat status;
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket->pid, ticket->fd);
    REQUIRE(stat(path, &status) == 0 && status.st_ino == ticket->inode, INVALID_HANDLE);
    opened->mapped_bytes = (size_t)status.st_size;
    REQUIRE(ticket->bytes <= opened->mapped_bytes &&
                ticket->offset <= opened->mapped_bytes - ticket->bytes,
            INVALID_HANDLE);

    auto_fd int fd = open(path, O_RDWR | O_CLOEXEC);

    opened->pages = mmap(NULL, opened->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(opened->pages != MAP_FAILED, INVALID_HANDLE);
    opened->region.address = ((uintptr_t)opened->pages + ticket->offset) | DEVICE_ADDRESS_BIT;
    opened->region.bytes = ticket->bytes;

    CUresult result = region_insert(&opened->region);

    if (result != CUDA_SUCCESS)
        munmap(opened->pages, opened->mapped_bytes);
    return result;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    Context *context;
    Ticket ticket;

    ENTER();
    TRY(context_current(&context));
    REQUIRE(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, INVALID_VALUE);
    memcpy(&ticket, &handle, sizeof ticket);
    REQUIRE(ticket.pid != getpid(), INVALID_CONTEXT);

    Opened *opened = calloc(1, sizeof *opened);

    REQUIRE(opened, OUT_OF_MEMORY);
    opened->region = (Region){
        .kind = REGION_OPENED, .device = context->device, .owner = context, .free = opened_free};

    CUresult result = map_ticket(&ticket, opened);

    if (result != CUDA_SUCCESS) {
        free(opened);
        return result;
    }
    hazard_count(HAZARD_IPC, 1);
    *address = opened->region.address;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    return cuIpcOpenMemHandle_v2(address, handle, flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    Region *region;

    ENTER();
    TRY(region_find_idle(address, &region));
    REQUIRE(region->kind == REGION_OPENED, INVALID_VALUE);
    opened_free(region);
    return CUDA_SUCCESS;
}
