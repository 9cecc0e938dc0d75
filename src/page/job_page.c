/* Making, adopting and reading a job's page. */
#include "page/job_page.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "page/mapping.h"

/* Above any card's size. It keeps sums of what a job claims from overflowing. */
#define MAX_BELIEVED_BYTES (UINT64_C(1) << 44)

struct JobPage {
    int fd;
    Page *shared;
    PageTerms terms; /* its UUIDs point into the array below */
    char uuids[PAGE_MAX_DEVICES][PAGE_UUID_SIZE];
};

static JobPage *job_page_new(int fd, const PageTerms *terms)
{
    JobPage *page = g_new0(JobPage, 1);

    g_assert(terms->n_gpus <= PAGE_MAX_DEVICES);
    page->fd = fd;
    page->terms = *terms;
    for (unsigned i = 0; i < terms->n_gpus; i++) {
        g_strlcpy(page->uuids[i], terms->gpus[i].uuid, PAGE_UUID_SIZE);
        page->terms.gpus[i].uuid = page->uuids[i];
    }
    return page;
}

void job_page_free(JobPage *page)
{
    if (!page)
        return;
    if (page->shared)
        mapping_close(page->shared);
    if (page->fd >= 0)
        close(page->fd);
    g_free(page);
}

static JobPage *fail(const char *action, const char *path, int code, GError **error)
{
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code),
                "cannot %s the job's page %s: %s", action, path, g_strerror(code));
    return NULL;
}

static void write_terms(const JobPage *page)
{
    Page *shared = page->shared;

    for (unsigned i = 0; i < page->terms.n_gpus; i++) {
        g_strlcpy(shared->devices[i].uuid, page->uuids[i], PAGE_UUID_SIZE);
        shared->devices[i].index = page->terms.gpus[i].index;
        shared->devices[i].cap_bytes = page->terms.gpus[i].cap_bytes;
    }
    shared->n_devices = page->terms.n_gpus;
    shared->gpu_limit = page->terms.gpu_limit < 1 ? page->terms.gpu_limit : 0;
    shared->version = PAGE_VERSION;
    shared->magic = PAGE_MAGIC;
}

/* Returns 0, or an errno value. */
static int fill_file(JobPage *page, uid_t owner)
{
    if (fchmod(page->fd, 0600) != 0 || (owner != geteuid() && fchown(page->fd, owner, -1) != 0))
        return errno;

    /* With its blocks taken now, a full disk cannot fault the job later. */
    int code = posix_fallocate(page->fd, 0, sizeof(Page));

    if (code != 0)
        return code;
    page->shared = mapping_open(page->fd, sizeof(Page));
    if (!page->shared)
        return errno;
    write_terms(page);
    return 0;
}

JobPage *job_page_create(const char *path, const PageTerms *terms, uid_t owner, GError **error)
{
    unlink(path);

    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return fail("make", path, errno, error);

    g_autoptr(JobPage) page = job_page_new(fd, terms);
    int code = fill_file(page, owner);

    if (code != 0) {
        unlink(path);
        return fail("make", path, code, error);
    }
    return g_steal_pointer(&page);
}

JobPage *job_page_open(const char *path, const PageTerms *terms, GError **error)
{
    int fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return fail("open", path, errno, error);

    g_autoptr(JobPage) page = job_page_new(fd, terms);

    page->shared = mapping_open(fd, sizeof(Page));
    if (!page->shared)
        return fail("map", path, errno, error);
    if (page->shared->magic != PAGE_MAGIC || page->shared->version != PAGE_VERSION) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "the job's page %s is damaged, or from another version of fairslice", path);
        return NULL;
    }
    write_terms(page);
    return g_steal_pointer(&page);
}

/* Returns whether slot @index has a live process. Its @pid is 0 in a namespace that is hidden. */
static bool find_process(const JobPage *page, unsigned index, pid_t *pid)
{
    struct flock lock = page_slot_lock(index, F_WRLCK);

    if (!page->shared->slots[index].in_use || fcntl(page->fd, F_GETLK, &lock) != 0)
        return false;
    *pid = lock.l_pid;
    return lock.l_type != F_UNLCK;
}

static uint64_t believed_bytes(uint64_t claimed_bytes)
{
    return MIN(claimed_bytes, MAX_BELIEVED_BYTES);
}

PageUsage job_page_usage(const JobPage *page)
{
    const Page *shared = page->shared;
    PageUsage usage = {
        .n_refusals = shared->n_refusals & INT64_MAX,
        .n_unknown_entries = shared->n_unknown_entries & INT64_MAX,
    };

    for (unsigned slot = 0; slot < page_n_slots(shared); slot++) {
        pid_t pid;

        if (find_process(page, slot, &pid))
            for (unsigned i = 0; i < page->terms.n_gpus; i++)
                usage.mem_bytes[i] += believed_bytes(shared->slots[slot].mem_bytes[i]);
    }
    for (unsigned i = 0; i < page->terms.n_gpus; i++) {
        uint64_t peak_bytes = believed_bytes(shared->devices[i].peak_bytes);

        usage.peak_bytes = MAX(usage.peak_bytes, peak_bytes);
        usage.gpu_time_s += (double)page_gpu_time_ns(&shared->devices[i]) / NS_PER_S;
    }
    return usage;
}

GArray *job_page_pids(const JobPage *page)
{
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));

    for (unsigned slot = 0; slot < page_n_slots(page->shared); slot++) {
        pid_t pid;

        if (find_process(page, slot, &pid) && pid > 0)
            g_array_append_val(pids, pid);
    }
    return pids;
}

Page *job_page_shared(const JobPage *page)
{
    return page->shared;
}

const PageTerms *job_page_terms(const JobPage *page)
{
    return &page->terms;
}
