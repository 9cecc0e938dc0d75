/*
 * One cap over many processes, with no lock between them: a process publishes its new total, then
 * adds up everyone's, and takes its claim back if the sum is too large. Of two that race, at least
 * one sees the other.
 */
#include "interpose/budget.h"

#include <pthread.h>

#include "interpose/hold.h"
#include "interpose/job.h"
#include "interpose/measure.h"

#define STALE_NS NS_PER_S
#define MAX_BACKOFF_NS (200 * NS_PER_US)

typedef struct {
    uint64_t bytes[N_MEMORY_KINDS];
    uint64_t unseen_bytes; /* what NVML shows beyond the above */
    uint64_t n_changes;
    _Atomic int64_t measured_ns;
} Account;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Account accounts[PAGE_MAX_DEVICES];

/* With the lock held. */
static void publish(int device)
{
    Account *account = &accounts[device];

    account->n_changes++;
    job_slot()->mem_bytes[device] =
        account->bytes[MEMORY_DEVICE] + account->bytes[MEMORY_MANAGED] + account->unseen_bytes;
}

uint64_t budget_cap(int device)
{
    return job_page()->devices[device].cap_bytes;
}

uint64_t budget_most(int device)
{
    uint64_t max_bytes = job_page()->devices[device].max_cap_bytes;

    return max_bytes > 0 ? max_bytes : budget_cap(device);
}

uint64_t budget_used(int device)
{
    const Page *page = job_page();
    uint64_t used_bytes = 0;

    for (unsigned i = 0; i < page_n_slots(page); i++)
        used_bytes += page->slots[i].mem_bytes[device];
    return used_bytes;
}

static bool fits(int device, uint64_t bytes)
{
    uint64_t cap_bytes = budget_cap(device);

    return cap_bytes == 0 || (bytes <= cap_bytes && budget_used(device) <= cap_bytes - bytes);
}

bool budget_has_room(int device, uint64_t bytes)
{
    if (fits(device, bytes))
        return true;
    job_reap();
    return fits(device, bytes);
}

bool budget_is_exceeded(int device)
{
    return !budget_has_room(device, 0);
}

void budget_charge(int device, MemoryKind kind, uint64_t bytes)
{
    pthread_mutex_lock(&lock);
    accounts[device].bytes[kind] += bytes;
    publish(device);
    pthread_mutex_unlock(&lock);
}

void budget_release(int device, MemoryKind kind, uint64_t bytes)
{
    budget_charge(device, kind, -bytes);
}

bool budget_try_charge(int device, MemoryKind kind, uint64_t bytes)
{
    if (bytes == 0)
        return true;
    /* The second refusal is the true one: the first may have seen a claim since taken back. */
    for (unsigned n_refusals = 0; n_refusals < 2;) {
        if (budget_has_room(device, bytes)) {
            budget_charge(device, kind, bytes);
            if (fits(device, 0))
                return true;
            budget_release(device, kind, bytes);
        } else {
            n_refusals++;
        }
        clock_sleep_ns(clock_now_ns() * 31 % MAX_BACKOFF_NS);
    }
    return false;
}

void budget_note_peak(int device)
{
    _Atomic uint64_t *peak_bytes = &job_page()->devices[device].peak_bytes;
    uint64_t seen_bytes = *peak_bytes;

    if (budget_used(device) <= seen_bytes)
        return;
    job_reap();

    uint64_t used_bytes = budget_used(device);

    while (used_bytes > seen_bytes &&
           !atomic_compare_exchange_weak(peak_bytes, &seen_bytes, used_bytes))
        continue;
}

void budget_measure(int device)
{
    Account *account = &accounts[device];

    /* In mid-move NVML shows nothing of the process, or shows it on another GPU. */
    if (budget_most(device) == 0 || hold_is_set())
        return;
    pthread_mutex_lock(&lock);
    uint64_t n_changes = account->n_changes;
    pthread_mutex_unlock(&lock);

    uint64_t held_bytes = measure_own_memory(device);

    pthread_mutex_lock(&lock);
    /* If another thread allocated or freed meanwhile, the two figures are not of one moment. */
    if (account->n_changes == n_changes && !hold_is_set()) {
        uint64_t charged_bytes = account->bytes[MEMORY_DEVICE];

        account->unseen_bytes = held_bytes > charged_bytes ? held_bytes - charged_bytes : 0;
        publish(device);
    }
    pthread_mutex_unlock(&lock);
    account->measured_ns = clock_now_ns();
}

void budget_measure_if_stale(int device)
{
    int64_t measured_ns = accounts[device].measured_ns;

    if (measured_ns == 0 || clock_now_ns() - measured_ns > STALE_NS)
        budget_measure(device);
}

void budget_mark_stale(void)
{
    for (unsigned i = 0; i < PAGE_MAX_DEVICES; i++)
        accounts[i].measured_ns = 0;
}
