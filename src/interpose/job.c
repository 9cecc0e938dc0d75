/* Finding the job's page and keeping a slot in it. */
#include "interpose/job.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    /* Over opening the file too: closing any descriptor of it would drop the slot's lock. */
    pthread_mutex_t lock;
    char path[PATH_MAX];
    atomic_bool has_looked;
    Page *_Atomic page;
    PageSlot *_Atomic slot;
    int fd; /* holds the slot's lock */
    bool is_forked;
} job = {.lock = PTHREAD_MUTEX_INITIALIZER};

void job_warn(const char *format, ...)
{
    char line[512] = "fairslice: ";
    size_t length = strlen(line);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';
    (void)!write(STDERR_FILENO, line, length);
}

/* Programs rewrite their environment, so keep a copy from the start. */
__attribute__((constructor)) static void remember_path(void)
{
    const char *path = getenv(PAGE_ENV);

    if (path && !job.path[0] && strlen(path) < sizeof job.path)
        memcpy(job.path, path, strlen(path) + 1);
}

static void on_fork_in_child(void)
{
    job.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (job.slot) {
        close(job.fd);
        job.slot = NULL;
        job.is_forked = true;
    }
}

static int open_page(void)
{
    return open(job.path, O_RDWR | O_CLOEXEC);
}

/* Returns NULL, or why the page cannot be used. */
static const char *map_page(int fd)
{
    if (lseek(fd, 0, SEEK_END) < (off_t)sizeof(Page))
        return "it is too short";

    Page *page = mmap(NULL, sizeof(Page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (page == MAP_FAILED)
        return strerror(errno);
    if (page->magic != PAGE_MAGIC || page->version != PAGE_VERSION ||
        page->n_devices > PAGE_MAX_DEVICES) {
        munmap(page, sizeof(Page));
        return "it is damaged, or from another version of fairslice";
    }
    pthread_atfork(NULL, NULL, on_fork_in_child);
    job.page = page;
    return NULL;
}

static void look_for_page(void)
{
    remember_path();
    if (!job.path[0])
        return;

    int fd = open_page();
    const char *problem = fd < 0 ? strerror(errno) : map_page(fd);

    if (fd >= 0)
        close(fd);
    if (problem)
        job_warn("cannot use %s: %s; this process is not held to the job's limits", job.path,
                 problem);
}

Page *job_page(void)
{
    if (!job.has_looked) {
        pthread_mutex_lock(&job.lock);
        if (!job.has_looked)
            look_for_page();
        job.has_looked = true;
        pthread_mutex_unlock(&job.lock);
    }
    return job.page;
}

static bool lock_slot(int fd, unsigned index, short type)
{
    struct flock lock = page_slot_lock(index, type);

    return fcntl(fd, F_SETLK, &lock) == 0;
}

static void clear_slot(PageSlot *slot)
{
    slot->seen_ns = 0;
    slot->busy_mask = 0;
    slot->active_mask = 0;
    slot->n_waiting = 0;
    slot->stalled_since_ns = 0;
    for (unsigned i = 0; i < PAGE_MAX_DEVICES; i++)
        slot->mem_bytes[i] = 0;
    slot->in_use = false;
}

/* Returns 0, or an errno value: EAGAIN when every slot is taken. */
static int take_slot(Page *page, int fd)
{
    for (unsigned i = 0; i < PAGE_MAX_SLOTS; i++) {
        if (!lock_slot(fd, i, F_WRLCK)) {
            if (errno != EAGAIN && errno != EACCES)
                return errno;
            continue;
        }

        uint32_t n_slots = page->n_slots;

        while (n_slots <= i && !atomic_compare_exchange_weak(&page->n_slots, &n_slots, i + 1))
            continue;
        clear_slot(&page->slots[i]);
        page->slots[i].in_use = true;
        job.fd = fd;
        job.slot = &page->slots[i];
        return 0;
    }
    return EAGAIN;
}

bool job_join(void)
{
    Page *page = job_page();
    int code = 0;

    if (!page || job.slot || job.is_forked)
        return true;
    pthread_mutex_lock(&job.lock);
    if (!job.slot) {
        int fd = open_page();

        code = fd < 0 ? errno : take_slot(page, fd);
        if (code != 0 && fd >= 0)
            close(fd);
    }
    pthread_mutex_unlock(&job.lock);
    if (code == EAGAIN)
        job_warn("a job can have at most %d CUDA processes at one time", PAGE_MAX_SLOTS);
    else if (code != 0)
        job_warn("cannot lock %s: %s", job.path, strerror(code));
    return code == 0;
}

PageSlot *job_slot(void)
{
    return job.slot;
}

void job_reap(void)
{
    Page *page = job_page();

    if (!page)
        return;
    pthread_mutex_lock(&job.lock);

    int fd = job.slot ? job.fd : open_page();

    for (unsigned i = 0; fd >= 0 && i < page_n_slots(page); i++) {
        PageSlot *slot = &page->slots[i];

        if (slot != job.slot && slot->in_use && lock_slot(fd, i, F_WRLCK)) {
            clear_slot(slot);
            lock_slot(fd, i, F_UNLCK);
        }
    }
    if (fd >= 0 && !job.slot)
        close(fd);
    pthread_mutex_unlock(&job.lock);
}
