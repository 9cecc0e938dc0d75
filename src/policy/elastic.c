/*
 * An elastic cap shrinks to the job's peak, once that has stood for a while. An allocation beyond
 * the cap waits, as a wish. No job starts on its GPUs meanwhile, and the first of these that finds
 * the room is done:
 *
 *  1. The cap grows into what is free.
 *  2. Elastic neighbours give up what they do not hold.
 *  3. Neighbours migrate, or else are suspended or restarted. None is more urgent than the job.
 *  4. The job itself is suspended, and waits for a place of the larger size.
 *  5. It waits for its neighbours to end.
 *
 * Wishes are served oldest job first, and a GPU serves one at a time, so of two jobs that grow at
 * once only one leaves. A wish is denied if the card could never meet it, if it has waited too
 * long, or if the room is held by jobs that cannot leave and wait for memory themselves.
 */
#include "policy/elastic.h"

#include "policy/company.h"

#define STEP_BYTES (UINT64_C(256) << 20)
#define HEADROOM_DIVISOR 8
/* A job that has yet to reach the peak of its forerunner is given so many times as long. */
#define BELIEF 20

/* A job that waits for a larger cap. */
typedef struct {
    Scene *scene;
    size_t index;
    const Holder *holder;
    const Booking *bookings; /* on the GPUs that it was given */
    unsigned n_bookings;
} Wish;

/* Returns what a neighbour could give up of its @booking. */
typedef int64_t Yield(const Wish *wish, const Booking *booking);

uint64_t elastic_fit_bytes(uint64_t bytes)
{
    uint64_t padded_bytes = bytes + MAX(bytes / HEADROOM_DIVISOR, STEP_BYTES);

    return MAX((padded_bytes + STEP_BYTES - 1) / STEP_BYTES, 2) * STEP_BYTES;
}

static void resize(Scene *scene, size_t holder, uint64_t cap_bytes, int64_t for_job)
{
    scene_move(scene, (Move){.holder = holder,
                             .way = WAY_RESIZE,
                             .cause = CAUSE_MEMORY,
                             .cap_bytes = cap_bytes,
                             .for_job = for_job});
}

static const Holder *holder_of(const Wish *wish, const Booking *booking)
{
    return &wish->scene->snapshot->holders[booking->holder];
}

static const Booking *booking_on(const Scene *scene, unsigned gpu, unsigned i)
{
    return &scene->snapshot->bookings[scene->gpus[gpu].bookings[i]];
}

/* A job that waits inside an allocation cannot save its work, so it is never restarted. */
static bool can_leave(const Holder *holder)
{
    return holder->wish_bytes > 0 ? profile_can(&holder->profile, WAY_SUSPEND)
                                  : profile_can_yield(&holder->profile);
}

static int64_t by_moving_already(const Wish *wish, const Booking *booking)
{
    return wish->scene->jobs[booking->holder].is_moving ? (int64_t)booking->bytes : 0;
}

static int64_t by_shrinking(const Wish *wish, const Booking *booking)
{
    const Holder *holder = holder_of(wish, booking);
    int64_t spare_bytes = (int64_t)booking->bytes - (int64_t)elastic_fit_bytes(holder->used_bytes);

    return holder_is_elastic(holder) && holder->wish_bytes == 0 ? MAX(spare_bytes, 0) : 0;
}

static int64_t by_leaving(const Wish *wish, const Booking *booking)
{
    const Holder *holder = holder_of(wish, booking);

    return can_leave(holder) && holder->urgency <= wish->holder->urgency ? (int64_t)booking->bytes
                                                                         : 0;
}

static bool comes_first(const Holder *a, const Holder *b)
{
    return a->urgency != b->urgency ? a->urgency > b->urgency : a->job < b->job;
}

/* Of jobs that wait for each other, the last is denied, so the earlier ones can count on it. */
static int64_t by_ending(const Wish *wish, const Booking *booking)
{
    const Holder *holder = holder_of(wish, booking);

    return holder->wish_bytes == 0 || comes_first(wish->holder, holder) ? (int64_t)booking->bytes
                                                                        : 0;
}

/* Returns what the wish would still lack on the GPU of @own after @yield, which may be NULL. */
static int64_t lack_on(const Wish *wish, const Booking *own, Yield *yield)
{
    const SceneGpu *gpu = &wish->scene->gpus[own->gpu];
    int64_t lack_bytes = (int64_t)wish->holder->wish_bytes - (int64_t)own->bytes - gpu->free_bytes;

    for (unsigned i = 0; yield && i < gpu->n_bookings; i++) {
        const Booking *other = booking_on(wish->scene, own->gpu, i);

        lack_bytes -= other->holder == wish->index ? 0 : yield(wish, other);
    }
    return lack_bytes;
}

/* The same, for the GPU on which it lacks most. */
static int64_t lack(const Wish *wish, Yield *yield)
{
    int64_t lack_bytes = INT64_MIN;

    for (unsigned i = 0; i < wish->n_bookings; i++)
        lack_bytes = MAX(lack_bytes, lack_on(wish, &wish->bookings[i], yield));
    return lack_bytes;
}

static bool is_beyond_card(const Wish *wish)
{
    for (unsigned i = 0; i < wish->n_bookings; i++) {
        const PlacementGpu *gpu = &wish->scene->snapshot->gpus[wish->bookings[i].gpu];

        if (wish->holder->wish_bytes + gpu->foreign_bytes > gpu->usable_bytes)
            return true;
    }
    return false;
}

static bool has_moving_neighbour(const Wish *wish)
{
    return lack(wish, by_moving_already) < lack(wish, NULL);
}

/* Returns the neighbour that gives the least that is enough, or else the most. */
static const Booking *choose(const Wish *wish, unsigned gpu, Yield *yield, int64_t lack_bytes)
{
    const Booking *best = NULL;
    int64_t best_bytes = 0;

    for (unsigned i = 0; i < wish->scene->gpus[gpu].n_bookings; i++) {
        const Booking *other = booking_on(wish->scene, gpu, i);
        int64_t bytes = yield(wish, other);

        if (other->holder == wish->index || wish->scene->jobs[other->holder].is_moving)
            continue;
        if (best_bytes < lack_bytes ? bytes > best_bytes
                                    : bytes >= lack_bytes && bytes < best_bytes) {
            best = other;
            best_bytes = bytes;
        }
    }
    return best;
}

/* Returns the least loaded GPU to which the job of @booking can migrate, or none. */
static GpuSet find_refuge(const Scene *scene, const Booking *booking)
{
    const Snapshot *snapshot = scene->snapshot;
    const Holder *holder = &snapshot->holders[booking->holder];
    int best = -1;

    /* Placement knows the quotas, and has a suspended job back just as soon. */
    if (!profile_can(&holder->profile, WAY_MIGRATE) || holder->wish_bytes > 0 ||
        scene->jobs[booking->holder].n_bookings > 1 ||
        snapshot->quotas[holder->user].max_gpus < snapshot->n_gpus)
        return GPU_SET_NONE;
    FOR_EACH_GPU (gpu, scene->of_kind[snapshot->gpus[booking->gpu].kind]) {
        const SceneGpu *books = &scene->gpus[gpu];

        if (gpu != booking->gpu && !books->is_unsettled && !books->is_reserved &&
            scene_fits(scene, booking->holder, gpu) &&
            (best < 0 || books->load < scene->gpus[best].load))
            best = (int)gpu;
    }
    return best < 0 ? GPU_SET_NONE : gpu_set_of((unsigned)best);
}

static void send_away(const Wish *wish, const Booking *booking)
{
    Move move = {booking->holder, .way = WAY_MIGRATE, .cause = CAUSE_MEMORY,
                 .to = find_refuge(wish->scene, booking), .for_job = wish->holder->job};

    if (gpu_set_is_empty(move.to))
        move.way = profile_can(&holder_of(wish, booking)->profile, WAY_SUSPEND) ? WAY_SUSPEND
                                                                                : WAY_RESTART;
    scene_move(wish->scene, move);
}

/* Makes all the room that the wish lacks by @yield, or none. Returns whether it did. */
static bool make_room(const Wish *wish, Yield *yield)
{
    if (lack(wish, yield) > 0)
        return false;
    for (const Booking *own = wish->bookings; own < wish->bookings + wish->n_bookings; own++) {
        int64_t lack_bytes = lack_on(wish, own, by_moving_already);

        for (const Booking *other;
             lack_bytes > 0 && (other = choose(wish, own->gpu, yield, lack_bytes));) {
            lack_bytes -= yield(wish, other);
            if (yield == by_shrinking)
                resize(wish->scene, other->holder,
                       elastic_fit_bytes(holder_of(wish, other)->used_bytes), wish->holder->job);
            else
                send_away(wish, other);
        }
    }
    return true;
}

static void answer(const Wish *wish)
{
    Scene *scene = wish->scene;
    const Holder *holder = wish->holder;
    double left_s =
        (scene->tuning ? scene->tuning : &TUNING_DEFAULT)->growth_wait_s - holder->wishing_s;
    int64_t lack_bytes = lack(wish, NULL);

    if (lack_bytes <= 0) {
        uint64_t room_bytes = holder->wish_bytes + (uint64_t)-lack_bytes;

        resize(scene, wish->index, MIN(elastic_fit_bytes(holder->wish_bytes), room_bytes), 0);
        return;
    }
    if (left_s > 0 && !is_beyond_card(wish)) {
        scene_call_again(scene, left_s);
        if (has_moving_neighbour(wish) || make_room(wish, by_shrinking) ||
            make_room(wish, by_leaving))
            return;
        if (can_leave(holder)) {
            scene_move(scene, (Move){wish->index, .way = WAY_SUSPEND, .cause = CAUSE_MEMORY});
            return;
        }
        if (lack(wish, by_ending) <= 0)
            return;
    }
    resize(scene, wish->index, ELASTIC_DENIAL, 0);
}

static void settle(Scene *scene, size_t index)
{
    const Holder *holder = &scene->snapshot->holders[index];
    const Booking *booking = scene->jobs[index].bookings;
    uint64_t cap_bytes = elastic_fit_bytes(holder->peak_bytes);
    double left_s = scene->tuning->settle_s * (cap_bytes <= holder->expected_bytes ? BELIEF : 1) -
                    holder->steady_s;

    if (holder->peak_bytes == 0 || booking->is_whole || cap_bytes >= booking->bytes)
        return;
    if (left_s > 0)
        scene_call_again(scene, left_s);
    else
        resize(scene, index, cap_bytes, 0);
}

static int by_urgency_and_age(const void *a, const void *b)
{
    const Holder *first = ((const Wish *)a)->holder, *second = ((const Wish *)b)->holder;

    return comes_first(second, first) - comes_first(first, second);
}

void elastic_decide(Scene *scene)
{
    g_autoptr(GArray) wishes = NULL;

    for (size_t i = 0; i < scene->snapshot->n_holders; i++) {
        const Holder *holder = &scene->snapshot->holders[i];
        const SceneJob *job = &scene->jobs[i];

        if (!holder_is_elastic(holder) || job->is_moving || job->n_bookings == 0)
            continue;
        if (holder->wish_bytes > 0) {
            Wish wish = {scene, i, holder, job->bookings,
                         MIN(job->n_bookings, holder->demand->n_gpus)};

            wishes = wishes ? wishes : g_array_new(FALSE, FALSE, sizeof(Wish));
            g_array_append_val(wishes, wish);
        } else if (scene->tuning) {
            settle(scene, i);
        }
    }
    if (!wishes)
        return;
    g_array_sort(wishes, by_urgency_and_age);
    for (unsigned i = 0; i < wishes->len; i++) {
        const Wish *wish = &g_array_index(wishes, Wish, i);

        if (!scene->jobs[wish->index].is_moving)
            answer(wish);
    }
}
