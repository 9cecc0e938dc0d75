/* Waiting to be let go. No thread that waits here is inside the driver, so none blocks a move. */
#include "interpose/hold.h"

#include "interpose/job.h"
#include "util/futex.h"

static _Atomic uint32_t not_yet_known = PAGE_HOLD, never_held = PAGE_RUN;

/* What the trampolines test. */
_Atomic uint32_t *_Atomic hold_word = &not_yet_known;

/* CUDA cannot work in a child forked after it started, so that child's calls wake nothing. */
static Page *held_page(void)
{
    return job_is_forked() ? NULL : job_page();
}

bool hold_is_set(void)
{
    const Page *page = held_page();

    return page && page->hold >= PAGE_HOLD;
}

bool vigil_is_in_vain(Vigil *vigil)
{
    int64_t now_ns = clock_now_ns();

    if (job_has_daemon())
        vigil->absent_since_ns = 0;
    else if (!vigil->absent_since_ns)
        vigil->absent_since_ns = now_ns;
    return vigil->absent_since_ns && now_ns - vigil->absent_since_ns >= PAGE_ABSENCE_NS;
}

static void wait_once(Page *page, uint32_t hold, Vigil *vigil)
{
    if (hold == PAGE_SLEEP) {
        *vigil = (Vigil){0};
    } else if (vigil_is_in_vain(vigil)) {
        atomic_compare_exchange_strong(&page->hold, &hold, PAGE_RUN);
        futex_wake(&page->hold);
        return;
    }
    futex_wait(&page->hold, hold, VIGIL_POLL_NS);
}

void hold_wait(void)
{
    Page *page = held_page();
    _Atomic uint32_t *word = page ? &page->hold : &never_held;
    Vigil vigil = {0};

    if (hold_word != word)
        hold_word = word;
    for (uint32_t hold; page && (hold = page->hold) != PAGE_RUN;) {
        if (hold == PAGE_WATCH) {
            atomic_compare_exchange_strong(&page->hold, &hold, PAGE_RUN);
        } else {
            page->is_wanted = true;
            wait_once(page, hold, &vigil);
        }
    }
}

void hold_outlast(PageHold hold)
{
    Page *page = held_page();
    Vigil vigil = {0};

    while (page && page->hold == hold)
        wait_once(page, hold, &vigil);
}
