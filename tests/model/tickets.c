#include "tickets.h"

#include "charges.h"
#include "keepers.h"

#define AS(state) (1U << (state))

void tickets_open(int64_t id, const Order *order)
{
    require(id + order->n_tasks < MAX_JOBS, "the model has no room for job %ld", id);
    if (world->tickets[id].exists) {
        require(world->tickets[id].order.number == order->number, "two jobs have the id %ld", id);
        return;
    }
    for (unsigned i = 0; i <= order->n_tasks; i++) {
        world->tickets[id + i] = (Ticket){
            .exists = true,
            .order = *order,
            .head = i > 0 ? id : 0,
            .is_head = i == 0 && order->n_tasks > 0,
            .may_start = i > 0 || order->n_tasks == 0,
            .is_held = order->is_held,
            .may_be_held = order->is_held,
        };
    }
    world->first_open_id = MIN(world->first_open_id, id);
    world->last_id = MAX(world->last_id, id + order->n_tasks);
    world->counts.jobs += MAX(order->n_tasks, 1);
}

static void open_if_unknown(Job *job, void *data)
{
    int64_t id = job->array_id ? job->array_id : job->id;

    tickets_open(id, &world->orders[g_ascii_strtoll(job->name, NULL, 10)]);
    job_free(job);
}

void tickets_catch_up(Store *store)
{
    require(store_some_jobs(store, world->first_open_id - 1, G_MAXINT64, MAX_JOBS, open_if_unknown,
                            NULL, NULL),
            "cannot read the store");
}

void ticket_allow_for_reboot(const Job *stored)
{
    Ticket *ticket = &world->tickets[stored->id];

    if (!job_is_active(stored) || stored->array || ticket->may_end_as == AS(JOB_COMPLETED))
        return;
    /* If no daemon has seen the keeper die, none can tell that from the loss of power. */
    ticket->n_failures -= ticket->has_lost_keeper;
    ticket->n_doubtful_failures += ticket->has_lost_keeper;
    ticket->has_lost_keeper = false;
    ticket->may_start |= ticket->order.is_restartable;
    ticket->may_end_as |= ticket->order.is_restartable ? 0 : AS(JOB_FAILED);
    ticket->n_runs = MAX(ticket->n_runs, 1);
}

static unsigned count_running_tasks(int64_t head)
{
    unsigned count = 0;

    FOR_EACH_PROGRAM(program)
    count += world->tickets[program->job].head == head;
    return count;
}

static bool may_have_ended(int64_t id, bool as_completed)
{
    const Ticket *ticket = &world->tickets[id];

    if (program_of_job(id))
        return false;
    if (as_completed)
        return ticket->may_end_as & AS(JOB_COMPLETED);
    return ticket->may_end_as || ticket->may_be_cancelled || ticket->order.after_ok;
}

void ticket_note_spawn(int64_t id)
{
    Ticket *ticket = &world->tickets[id];
    const Order *order = &ticket->order;

    note("job %ld starts", id);
    if (!ticket->exists)
        tickets_catch_up(world_daemon->store);
    require(ticket->exists, "job %ld starts before it is stored", id);
    require(!program_of_job(id), "job %ld is started while it runs", id);
    require(ticket->may_start, "job %ld is started twice", id);
    require(!ticket->is_cancelled, "job %ld starts after it was cancelled", id);
    require(!ticket->is_held, "job %ld starts while it is held", id);
    require(!order->after || may_have_ended(order->after, order->after_ok),
            "job %ld starts before its dependency on %ld is met", id, order->after);
    require(!order->task_limit || count_running_tasks(ticket->head) < order->task_limit,
            "job %ld starts beyond its array's limit", id);
    if (ticket->n_runs++ == 0)
        charges_add_start(id, 1, 1);
    else if (ticket->n_doubtful_failures > 0)
        charges_add_start(id, 0, 1);
    ticket->may_start = false;
    ticket->has_lost_keeper = false;
    ticket->may_end_as = 0;
    world->users[order->user].passed_over_s = 0;
    world->counts.starts++;
}

static void allow_retry(Ticket *ticket, JobState otherwise)
{
    unsigned retries = ticket->order.retries;

    ticket->may_start = ticket->n_failures <= retries;
    ticket->may_end_as =
        ticket->n_failures + ticket->n_doubtful_failures > retries ? AS(otherwise) : 0;
}

void ticket_note_end(int64_t id, const KeeperRecord *record)
{
    Ticket *ticket = &world->tickets[id];

    note("job %ld ends, with cause %u and status %d", id, record->cause, record->wait_status);
    world->counts.restarts_to_move += record->cause == KEEPER_CAUSE_RESTART;
    if (record->cause == KEEPER_CAUSE_CANCELLED) {
        ticket->may_end_as = AS(JOB_CANCELLED);
    } else if (record->cause == KEEPER_CAUSE_TIME_LIMIT && !ticket->order.is_restartable) {
        ticket->may_end_as = AS(JOB_TIMEOUT);
    } else if (record->cause == KEEPER_CAUSE_RESTART ||
               (record->cause == KEEPER_CAUSE_HARMED && ticket->order.is_restartable)) {
        ticket->may_start = true;
    } else if (record->cause == KEEPER_CAUSE_NONE && record->wait_status == 0) {
        ticket->may_end_as = AS(JOB_COMPLETED);
    } else {
        ticket->n_failures++;
        allow_retry(ticket, record->cause == KEEPER_CAUSE_TIME_LIMIT ? JOB_TIMEOUT : JOB_FAILED);
    }
}

/* A keeper that never began its program costs a retry only if a daemon saw it die. */
void ticket_note_lost_keeper(int64_t id, bool had_begun)
{
    Ticket *ticket = &world->tickets[id];

    ticket->has_lost_keeper = had_begun;
    ticket->n_failures += had_begun;
    ticket->n_doubtful_failures += !had_begun;
    if (!had_begun)
        charges_add_start(id, -1, 0);
    allow_retry(ticket, JOB_FAILED);
}

void ticket_close(const Job *job)
{
    Ticket *ticket = &world->tickets[job->id];
    const Ticket *awaited = &world->tickets[ticket->order.after];
    unsigned may_end_as = ticket->may_end_as;

    if (ticket->may_be_cancelled && may_end_as != AS(JOB_COMPLETED))
        may_end_as |= AS(JOB_CANCELLED);
    if (ticket->order.after_ok && awaited->end != JOB_COMPLETED && ticket->n_runs == 0)
        may_end_as |= AS(JOB_CANCELLED);
    note("job %ld is stored as %s", job->id, job_state_name(job->state));
    require(job_has_ended(job), "job %ld has left the queue, and has not ended", job->id);
    require(!program_of_job(job->id), "job %ld has ended, and its program runs on", job->id);
    require(ticket->is_head || may_end_as & AS(job->state), "job %ld cannot be %s: %s", job->id,
            job_state_name(job->state), job->reason);
    ticket->end = job->state;
    ticket->may_start = false;
    world->counts.completions += job->state == JOB_COMPLETED;
    world->counts.failures += job->state == JOB_FAILED;
    world->counts.cancellations += job->state == JOB_CANCELLED;
    world->counts.timeouts += job->state == JOB_TIMEOUT;
}

bool ticket_is_ready(int64_t id)
{
    const Ticket *ticket = &world->tickets[id];
    const Order *order = &ticket->order;

    return ticket->may_start && !ticket->may_be_held && !ticket->may_be_cancelled &&
           (!order->after || world->tickets[order->after].end != JOB_PENDING) &&
           (!order->task_limit || count_running_tasks(ticket->head) < order->task_limit);
}
