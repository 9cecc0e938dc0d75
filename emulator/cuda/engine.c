/* Issuing and finishing operations. engine.h explains the scheme. */
#include "cuda/engine_private.h"

#include <stdlib.h>

#include "cuda/memory.h"

/* A meeting's last moments: having seen its peer, it needs the GPU once more to return. */
#define MEETING_EXIT_NS NS_PER_US

/* The peer may be the host, which rings no bell, so a meeting is polled, ever more slowly. */
#define MIN_POLL_NS (20 * NS_PER_US)
#define MAX_POLL_NS NS_PER_MS

static Queue *busy_queues;
static uint64_t serial;
static uint64_t pass;
static unsigned n_effects;

void queue_abandon(Queue *queue)
{
    if (queue->head)
        queue->abandoned = true;
    else
        free(queue);
}

Queue *engine_busy_queues(void)
{
    return busy_queues;
}

uint64_t engine_serial(void)
{
    return serial;
}

unsigned engine_n_effects(void)
{
    return n_effects;
}

CUresult engine_attach(Context *context)
{
    REQUIRE(threads_start_engine(), OPERATING_SYSTEM);
    context->channel = malloc(sizeof(Channel));
    if (context->channel && channel_open(context->channel, devices_machine(), context->device->gpu))
        return CUDA_SUCCESS;
    free(context->channel);
    context->channel = NULL;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

void engine_detach(Context *context)
{
    channel_close(context->channel);
    free(context->channel);
    context->channel = NULL;
}

static bool is_kind(const Op *op, WorkKind kind)
{
    return op->work && op->work->kind == kind;
}

CUresult engine_append(Context *context, Queue *queue, Work *work, Op *after)
{
    if (work && work->kind == WORK_HOST)
        REQUIRE(threads_start_callbacks(), OPERATING_SYSTEM);

    Op *op = malloc(sizeof *op);

    REQUIRE(op, OUT_OF_MEMORY);
    *op = (Op){.n_refs = 1, .serial = ++serial, .context = context};
    op->work = work_ref(work);
    op->after = op_ref(after);
    op->barrier = is_kind(op, WORK_MEETING) || is_kind(op, WORK_HOST);
    if (op->barrier || (work && work->effect))
        op->effect = EFFECT_WAITING;

    if (queue->head) {
        queue->tail->next = op;
    } else {
        queue->head = op;
        queue->next_busy = busy_queues;
        busy_queues = queue;
    }
    queue->tail = op;
    if (!queue->first_held)
        queue->first_held = op;
    if (op->effect == EFFECT_WAITING || (after && after->context != context)) {
        if (queue->first_attended) {
            queue->last_attended->next_attended = op;
        } else {
            queue->first_attended = op;
            threads_replan();
        }
        queue->last_attended = op;
    }
    context->n_queued++;
    return CUDA_SUCCESS;
}

/* Returns the context's service, asking the timeline at most once in a pass. */
static int64_t served_ns(Context *context)
{
    if (context->updated_in_pass != pass) {
        context->updated_in_pass = pass;
        channel_update(context->channel);
    }
    return context->channel->served_ns;
}

/* Adds to the context's demand, and returns the service at which that will be over. */
static int64_t demand(Context *context, int64_t duration_ns)
{
    context->updated_in_pass = 0;
    return context->channel->demand_ns += duration_ns;
}

/* Moves @op's place to behind @earlier. Returns false if that has no known end in its context. */
static bool follow(Op *op, const Op *earlier)
{
    if (!earlier || earlier->state == OP_DONE)
        return true;
    if (earlier->state == OP_HELD || earlier->barrier || earlier->context != op->context)
        return false;
    op->end_ns = max_ns(op->end_ns, earlier->end_ns);
    return true;
}

static bool issue(Queue *queue)
{
    Op *op = queue->first_held;

    if (!op || !follow(op, queue->last_issued) || !follow(op, op->after))
        return false;
    op->due_ns = op->end_ns;
    if (op->work && op->work->duration_ns > 0) {
        op->end_ns = demand(op->context, op->work->duration_ns);
        op->due_ns = op->end_ns - op->work->duration_ns + 1;
    }
    if (is_kind(op, WORK_MEETING))
        op->context->channel->n_spinning++;
    if (op->timed || is_kind(op, WORK_MEETING))
        op->issued_at_ns = clock_now_ns();
    if (op == queue->first_attended)
        threads_replan();
    op->state = OP_ISSUED;
    queue->last_issued = op;
    queue->first_held = op->next;
    return true;
}

static _Atomic uint32_t *meeting_word(Context *context, CUdeviceptr address, bool write)
{
    void *word = address % 4 ? NULL : region_reach(context, address, sizeof(uint32_t), write);

    if (!word && !context->fault)
        context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    return word;
}

/* Plays a meeting that has started. Returns whether it has just ended. */
static bool meet(Op *op)
{
    const Meeting *meeting = (Meeting *)op->work;
    _Atomic uint32_t *mine = meeting_word(op->context, meeting->mine, true);
    _Atomic uint32_t *theirs = meeting_word(op->context, meeting->theirs, false);

    if (mine && theirs && !op->context->fault) {
        if (op->effect == EFFECT_WAITING) {
            *mine = meeting->value;
            op->effect = EFFECT_RUNNING;
            op->issued_at_ns = clock_now_ns();
            threads_replan();
        }
        if (*theirs < meeting->value)
            return false;
    }
    op->context->channel->n_spinning--;
    op->due_ns = op->end_ns = demand(op->context, MEETING_EXIT_NS);
    op->effect = EFFECT_NONE;
    op->barrier = false;
    threads_announce();
    return true;
}

static void finish(Queue *queue, Op *op)
{
    if (op->timed) {
        const Channel *channel = op->context->channel;
        int64_t at_ns = min_ns(channel_recall(channel, op->end_ns), channel->view.now_ns);

        op->done_at_ns = max_ns(at_ns, max_ns(op->issued_at_ns, queue->transferred_at_ns));
    }
    if (op == queue->first_attended) {
        queue->first_attended = op->next_attended;
        threads_replan();
        if (op->after)
            threads_announce();
    }
    if (op == queue->last_issued)
        queue->last_issued = NULL;
    queue->head = op->next;
    if (!queue->head)
        queue->tail = NULL;
    op->state = OP_DONE;
    op->context->n_queued--;
    work_unref(op->work);
    op_unref(op->after);
    op->work = NULL;
    op->after = NULL;
    op_unref(op);
}

static bool is_due(Op *op)
{
    return op->state == OP_ISSUED && served_ns(op->context) >= op->due_ns;
}

/* Takes the first operation of a queue a step further, if it can. */
static bool step(Queue *queue)
{
    Op *op = queue->head;

    if (!op || !is_due(op) || (op->after && op->after->state != OP_DONE))
        return false;
    if (is_kind(op, WORK_MEETING) && op->barrier)
        return meet(op);
    if (is_kind(op, WORK_HOST) && op->effect == EFFECT_WAITING) {
        op->effect = EFFECT_RUNNING;
        threads_call_back(op);
    }
    if (op->effect != EFFECT_NONE || served_ns(op->context) < op->end_ns)
        return false;
    finish(queue, op);
    return true;
}

static void drop_empty_queues(void)
{
    for (Queue **link = &busy_queues; *link;) {
        Queue *queue = *link;

        if (queue->head) {
            link = &queue->next_busy;
            continue;
        }
        *link = queue->next_busy;
        if (queue->abandoned)
            free(queue);
    }
}

void engine_progress(void)
{
    pass++;
    for (bool moved = true; moved;) {
        moved = false;

        /* Issue everything before looking, so that the timeline is changed only once. */
        for (Queue *queue = busy_queues; queue; queue = queue->next_busy) {
            while (issue(queue))
                moved = true;
        }
        for (Queue *queue = busy_queues; queue; queue = queue->next_busy) {
            while (step(queue))
                moved = true;
        }
    }
    drop_empty_queues();
}

Op *engine_claim_effect(void)
{
    for (Queue *queue = busy_queues; queue; queue = queue->next_busy) {
        Op *op = queue->head;

        if (op->effect == EFFECT_WAITING && !op->barrier && is_due(op)) {
            op->effect = EFFECT_RUNNING;
            return op;
        }
    }
    return NULL;
}

void engine_run_effect(Op *op)
{
    Context *context = op->context;
    bool on_host = is_kind(op, WORK_HOST);

    if (on_host || !context->fault) {
        n_effects += !on_host;
        driver_unlock();

        CUresult result = op->work->effect(op->work, context);

        driver_lock();
        n_effects -= !on_host;
        if (!context->fault)
            context->fault = result;
        if (n_effects == 0)
            pages_collect();
    }
    for (Queue *queue = busy_queues; queue; queue = queue->next_busy) {
        if (queue->head == op && is_kind(op, WORK_TRANSFER))
            queue->transferred_at_ns = clock_now_ns();
    }
    op->effect = EFFECT_NONE;
    op->barrier = false;
    threads_replan();
    threads_announce();
}

/* Returns when to look at @op again, or INT64_MAX if only some other operation can move it. */
static int64_t attention_for(const Queue *queue, const Op *op)
{
    const Channel *channel = op->context->channel;

    if (op->state == OP_HELD) {
        const Op *after = op->after;

        if (!after || after->state != OP_ISSUED ||
            after->context->channel->served_ns >= after->end_ns)
            return INT64_MAX;
        return channel_predict(after->context->channel, after->end_ns);
    }
    if (channel->served_ns < op->due_ns)
        return channel_predict(channel, op->due_ns);
    if (op != queue->head)
        return INT64_MAX;
    if (is_kind(op, WORK_MEETING) && op->barrier) {
        int64_t waited_ns = channel->view.now_ns - op->issued_at_ns;

        return channel->view.now_ns + min_ns(max_ns(waited_ns / 8, MIN_POLL_NS), MAX_POLL_NS);
    }
    if (op->effect == EFFECT_NONE)
        return channel_predict(channel, op->end_ns);
    return op->effect == EFFECT_WAITING ? 0 : INT64_MAX;
}

int64_t engine_next_attention(int64_t limit_ns)
{
    for (const Queue *queue = busy_queues; queue; queue = queue->next_busy) {
        if (queue->first_attended)
            limit_ns = min_ns(limit_ns, attention_for(queue, queue->first_attended));
    }
    return limit_ns;
}
