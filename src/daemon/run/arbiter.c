/*
 * The arbiter's threads: one that keeps time, and one for each job that sleeps on the job's
 * doorbell. Whichever wakes takes the lock and runs the policy itself, so a handover costs one
 * wake-up, and no futex is shared between two users' jobs.
 */
#include "daemon/run/arbiter.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include "policy/slices.h"
#include "util/futex.h"

#define STACK_BYTES ((size_t)256 * 1024)
/* A job that rings more often than this, beyond a short burst, is made to wait. */
#define RING_INTERVAL_NS (200 * NS_PER_US)
#define RING_BURST_NS (20 * RING_INTERVAL_NS)
/* A job can break its doorbell, so a listener also looks up by itself. */
#define LISTEN_TIMEOUT_NS (250 * NS_PER_MS)

/* Counted references to it are held by the user's members. */
typedef struct {
    SliceUser user; /* first, so that a job's pointer to it leads here */
    uid_t uid;
} User;

typedef struct {
    SliceJob job; /* first, so that the policy's array is also the list of members */
    Arbiter *arbiter;
    JobPage *page;
    int64_t counted_busy_ns[PAGE_MAX_DEVICES];
    pthread_t listener;
    bool has_listener;
    atomic_bool leaving;
} Member;

struct Arbiter {
    /* Over the fields down to `stopping`, and the members'. ThreadSanitizer cannot see a GMutex. */
    pthread_mutex_t lock;
    GPtrArray *members;
    Slices slices;
    int64_t timer_due_ns;
    bool stopping;

    _Atomic uint32_t timer_bell;
    pthread_t timer;
};

static unsigned gpu_number(const PageGpu *gpu)
{
    return gpu->index % SLICES_MAX_GPUS;
}

static SliceObservation observe(const Member *member, int64_t now_ns)
{
    const Page *page = job_page_shared(member->page);
    const PageTerms *terms = job_page_terms(member->page);
    SliceObservation seen = {0};
    uint32_t busy_mask = 0;

    for (unsigned i = 0; i < page_n_slots(page); i++) {
        const PageSlot *slot = &page->slots[i];

        if (!page_slot_is_fresh(slot, now_ns))
            continue;
        /* A launch turns active before it stops waiting, so reading in this order misses none. */
        seen.waiting |= slot->n_waiting != 0;
        seen.active |= slot->active_mask != 0;
        busy_mask |= slot->busy_mask;
    }
    for (unsigned i = 0; i < terms->n_gpus; i++)
        if (busy_mask >> i & 1)
            seen.busy_gpus |= UINT64_C(1) << gpu_number(&terms->gpus[i]);
    seen.active |= seen.busy_gpus != 0;
    return seen;
}

/*
 * A job counts all the time in which it has work in flight. Of what it counted since the last
 * step, this marks the part in which the GPU served the other busy jobs.
 */
static void count_overlap(const Arbiter *arbiter)
{
    unsigned n_busy[SLICES_MAX_GPUS] = {0};

    for (unsigned m = 0; m < arbiter->members->len; m++) {
        const Member *member = arbiter->members->pdata[m];

        for (uint64_t rest = member->job.seen.busy_gpus; rest; rest &= rest - 1)
            n_busy[__builtin_ctzll(rest)]++;
    }
    for (unsigned m = 0; m < arbiter->members->len; m++) {
        Member *member = arbiter->members->pdata[m];
        const PageTerms *terms = job_page_terms(member->page);

        for (unsigned i = 0; i < terms->n_gpus; i++) {
            PageDevice *device = &job_page_shared(member->page)->devices[i];
            unsigned gpu = gpu_number(&terms->gpus[i]);
            unsigned n_others = n_busy[gpu] - (member->job.seen.busy_gpus >> gpu & 1);
            int64_t busy_ns = device->busy_ns & INT64_MAX;
            int64_t fresh_ns = busy_ns - member->counted_busy_ns[i];

            if (n_others > 0 && fresh_ns > 0)
                device->overlap_ns += fresh_ns / (n_others + 1) * n_others;
            member->counted_busy_ns[i] = busy_ns;
        }
    }
}

static void publish(const Member *member, Gate gate, int64_t now_ns)
{
    Page *page = job_page_shared(member->page);

    page->heartbeat_ns = now_ns;
    if (page->gate != gate) {
        page->gate = gate;
        futex_wake(&page->gate);
    }
}

/* Runs the policy, with the lock held. Returns when it is due again. */
static int64_t step(Arbiter *arbiter)
{
    GPtrArray *members = arbiter->members;
    int64_t now_ns = clock_now_ns();

    count_overlap(arbiter);
    for (unsigned m = 0; m < members->len; m++) {
        Member *member = members->pdata[m];

        member->job.seen = observe(member, now_ns);
    }

    int64_t due_ns =
        slices_step(&arbiter->slices, (SliceJob **)members->pdata, members->len, now_ns);

    for (unsigned m = 0; m < members->len; m++) {
        const Member *member = members->pdata[m];

        publish(member, member->job.gate, now_ns);
    }
    return members->len > 0 ? due_ns : INT64_MAX;
}

/* Runs the policy ahead of the timer, with the lock held. */
static void step_early(Arbiter *arbiter)
{
    int64_t due_ns = step(arbiter);

    if (due_ns < arbiter->timer_due_ns) {
        arbiter->timer_due_ns = due_ns;
        futex_ring(&arbiter->timer_bell);
    }
}

static void *keep_time(void *data)
{
    Arbiter *arbiter = data;

    prctl(PR_SET_TIMERSLACK, 1);
    pthread_mutex_lock(&arbiter->lock);
    while (!arbiter->stopping) {
        if (clock_now_ns() >= arbiter->timer_due_ns)
            arbiter->timer_due_ns = step(arbiter);

        uint32_t rung = arbiter->timer_bell;
        int64_t due_ns = arbiter->timer_due_ns;

        pthread_mutex_unlock(&arbiter->lock);
        futex_wait(&arbiter->timer_bell, rung, due_ns - clock_now_ns());
        pthread_mutex_lock(&arbiter->lock);
    }
    pthread_mutex_unlock(&arbiter->lock);
    return NULL;
}

static void *listen_to_job(void *data)
{
    Member *member = data;
    _Atomic uint32_t *doorbell = &job_page_shared(member->page)->doorbell;
    int64_t paid_until_ns = 0;

    for (uint32_t rung = *doorbell; !member->leaving;) {
        int64_t now_ns = clock_now_ns();

        paid_until_ns = MAX(paid_until_ns, now_ns - RING_BURST_NS) + RING_INTERVAL_NS;
        if (paid_until_ns > now_ns)
            clock_sleep_ns(paid_until_ns - now_ns);
        futex_wait(doorbell, rung, LISTEN_TIMEOUT_NS);
        if (rung == *doorbell)
            continue;
        rung = *doorbell;
        pthread_mutex_lock(&member->arbiter->lock);
        step_early(member->arbiter);
        pthread_mutex_unlock(&member->arbiter->lock);
    }
    return NULL;
}

/* Returns 0, or an errno value. */
static int start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *data)
{
    pthread_attr_t attributes;
    sigset_t blocked, previous;

    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS); /* see page/mapping.h */
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    int code = pthread_create(thread, &attributes, run, data);

    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (code == 0)
        pthread_setname_np(*thread, name);
    return code;
}

Arbiter *arbiter_new(void)
{
    Arbiter *arbiter = g_new0(Arbiter, 1);

    pthread_mutex_init(&arbiter->lock, NULL);
    arbiter->members = g_ptr_array_new();

    int code = start_thread(&arbiter->timer, "arbiter", keep_time, arbiter);

    if (code != 0)
        g_error("cannot start the arbiter's thread: %s", g_strerror(code));
    return arbiter;
}

/* Returns a reference to the user, with the lock held. */
static SliceUser *acquire_user(const Arbiter *arbiter, uid_t uid)
{
    for (unsigned m = 0; m < arbiter->members->len; m++) {
        User *user = (User *)((Member *)arbiter->members->pdata[m])->job.user;

        if (user->uid == uid)
            return g_rc_box_acquire(&user->user);
    }

    User *user = g_rc_box_new0(User);

    user->uid = uid;
    return &user->user;
}

/* With the lock held. */
static Member *find_member(const Arbiter *arbiter, const JobPage *page)
{
    for (unsigned m = 0; m < arbiter->members->len; m++)
        if (((Member *)arbiter->members->pdata[m])->page == page)
            return arbiter->members->pdata[m];
    return NULL;
}

void arbiter_add(Arbiter *arbiter, JobPage *page, ArbiterShare share)
{
    const PageTerms *terms = job_page_terms(page);
    Member *member = g_new0(Member, 1);
    uint64_t gpus = 0;

    g_assert(share.user_weight > 0 && share.job_weight > 0 && terms->n_gpus > 0);
    for (unsigned i = 0; i < terms->n_gpus; i++) {
        gpus |= UINT64_C(1) << gpu_number(&terms->gpus[i]);
        member->counted_busy_ns[i] = job_page_shared(page)->devices[i].busy_ns & INT64_MAX;
    }
    member->arbiter = arbiter;
    member->page = page;
    /* Without a listener the job is still heard at every tick, only later. */
    member->has_listener = start_thread(&member->listener, "doorbell", listen_to_job, member) == 0;

    pthread_mutex_lock(&arbiter->lock);
    member->job = slice_job(acquire_user(arbiter, share.user), share.job_weight, gpus);
    member->job.user->weight = share.user_weight;
    g_ptr_array_add(arbiter->members, member);
    step_early(arbiter);
    pthread_mutex_unlock(&arbiter->lock);
}

void arbiter_reweigh(Arbiter *arbiter, const JobPage *page, ArbiterShare share)
{
    g_assert(share.user_weight > 0 && share.job_weight > 0);
    pthread_mutex_lock(&arbiter->lock);

    Member *member = find_member(arbiter, page);

    if (member) {
        member->job.weight = share.job_weight;
        member->job.user->weight = share.user_weight;
    }
    pthread_mutex_unlock(&arbiter->lock);
}

/* Frees a member that is off the list, with the lock not held. */
static void member_free(Member *member)
{
    publish(member, GATE_ALONE, clock_now_ns());
    member->leaving = true;
    futex_ring(&job_page_shared(member->page)->doorbell);
    if (member->has_listener)
        pthread_join(member->listener, NULL);
    g_rc_box_release(member->job.user);
    g_free(member);
}

void arbiter_remove(Arbiter *arbiter, JobPage *page)
{
    pthread_mutex_lock(&arbiter->lock);

    Member *found = find_member(arbiter, page);

    if (g_ptr_array_remove(arbiter->members, found))
        step_early(arbiter);
    pthread_mutex_unlock(&arbiter->lock);
    if (found)
        member_free(found);
}

void arbiter_free(Arbiter *arbiter)
{
    if (!arbiter)
        return;

    gsize n_members;

    pthread_mutex_lock(&arbiter->lock);
    g_autofree Member **members = (Member **)g_ptr_array_steal(arbiter->members, &n_members);
    arbiter->stopping = true;
    pthread_mutex_unlock(&arbiter->lock);

    futex_ring(&arbiter->timer_bell);
    pthread_join(arbiter->timer, NULL);
    for (gsize m = 0; m < n_members; m++)
        member_free(members[m]);
    g_ptr_array_unref(arbiter->members);
    pthread_mutex_destroy(&arbiter->lock);
    g_free(arbiter);
}
