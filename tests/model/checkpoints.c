/* The calls of gpu/checkpoint.h. They take time, and sometimes fail, hang or destroy a process. */
#include "driver.h"
#include "keepers.h"
#include "programs.h"

STAND_IN(checkpointer_call)
STAND_IN(checkpointer_free)
STAND_IN(checkpointer_new)

struct Checkpointer {
    struct event *timer; /* pending during a call */
    CheckpointAction action;
    CheckpointOutcome outcome;
    pid_t pid;
    unsigned targets[MAX_GPUS]; /* where a restore takes what was on each card */
    double took_s;
    CheckpointFunc *on_done;
    void *data;
};

static GList *checkpointers;

static CheckpointOutcome restore(Program *program, const unsigned *targets)
{
    unsigned n_gpus = world->tickets[program->job].order.n_gpus;
    bool has_moved = false;

    if (now_s() < world->restores_fail_until)
        return CHECKPOINT_FAILED;
    for (unsigned i = 0; i < n_gpus; i++) {
        if (world->cards[targets[program->gpus[i]]].is_lost)
            return CHECKPOINT_FAILED;
    }
    for (unsigned i = 0; i < n_gpus; i++) {
        unsigned from = program->gpus[i], to = targets[from];

        require(world->cards[from].is_large == world->cards[to].is_large,
                "job %ld is restored on another type of GPU", program->job);
        require(to == from || !world->tickets[program->job].order.hazards,
                "job %ld is migrated in spite of a hazard", program->job);
        require(card_used_bytes(to) + program->bytes <= card_usable_bytes(&world->cards[to]),
                "job %ld is restored on GPU %u, which has no room", program->job, to);
        note("job %ld is restored on GPU %u", program->job, to);
        program->gpus[i] = to;
        has_moved |= to != from;
    }
    program->cuda = PROCESS_LOCKED;
    world->counts.migrations += has_moved;
    return CHECKPOINT_DONE;
}

static CheckpointOutcome act(const Checkpointer *call)
{
    Program *program = program_of_pid(call->pid);
    ProcessState state = program ? program->cuda : PROCESS_GONE;

    if (call->action == CHECKPOINT_LOCK && state == PROCESS_RUNNING) {
        program->cuda = PROCESS_LOCKED;
    } else if (call->action == CHECKPOINT_SAVE && state == PROCESS_LOCKED) {
        require(!(world->tickets[program->job].order.hazards & PAGE_HAZARD_NCCL),
                "job %ld is checkpointed in spite of a hazard", program->job);
        note("job %ld is saved", program->job);
        program->cuda = PROCESS_SAVED;
        world->counts.suspensions++;
    } else if (call->action == CHECKPOINT_RESTORE && state == PROCESS_SAVED) {
        return restore(program, call->targets);
    } else if (call->action == CHECKPOINT_UNLOCK && state == PROCESS_LOCKED) {
        program->cuda = PROCESS_RUNNING;
    } else if ((call->action == CHECKPOINT_SAVE && state == PROCESS_RUNNING) ||
               (call->action == CHECKPOINT_UNLOCK && state == PROCESS_SAVED) ||
               (call->action != CHECKPOINT_GET_STATE && state == PROCESS_BROKEN)) {
        return CHECKPOINT_FAILED;
    }
    return CHECKPOINT_DONE;
}

static void on_answer(evutil_socket_t fd, short events, void *data)
{
    const Checkpointer *call = data;
    Program *program = program_of_pid(call->pid);
    CheckpointOutcome outcome = call->outcome;
    bool moves_memory = call->action == CHECKPOINT_SAVE || call->action == CHECKPOINT_RESTORE;

    if (outcome == CHECKPOINT_DONE)
        outcome = act(call);
    else if (outcome == CHECKPOINT_HUNG && chance(0.5))
        act(call);
    else if (outcome == CHECKPOINT_FAILED && moves_memory && program && chance(0.2))
        program->cuda = PROCESS_BROKEN;

    ProcessState state = outcome == CHECKPOINT_HUNG ? PROCESS_UNKNOWN
                         : program                  ? program->cuda
                                                    : PROCESS_GONE;
    if (outcome != CHECKPOINT_DONE) {
        note("checkpoint call %d on job %ld ends as %d, and leaves it as %d", call->action,
             program ? program->job : 0, outcome, state);
        world->counts.failed_checkpoints++;
        world->troubled_at = now_s();
    }
    seam("at the end of a checkpoint call");
    call->on_done(&(CheckpointResult){outcome, outcome == CHECKPOINT_DONE ? NULL : "it went wrong",
                                      &state, 1, call->took_s},
                  call->data);
}

void __wrap_checkpointer_call(Checkpointer *call, const CheckpointRequest *request,
                              CheckpointFunc *on_done, void *data)
{
    bool moves_memory = request->action == CHECKPOINT_SAVE || request->action == CHECKPOINT_RESTORE;
    bool fails = !world->is_calm && chance(2 * world->fault_rate);

    require(!evtimer_pending(call->timer, NULL), "a checkpoint call overlaps another");
    require(request->n_processes == 1, "a checkpoint call names %u processes",
            request->n_processes);
    *call = (Checkpointer){
        .timer = call->timer,
        .action = request->action,
        .outcome = !fails                               ? CHECKPOINT_DONE
                   : chance(0.3)                        ? CHECKPOINT_HUNG
                   : request->action == CHECKPOINT_LOCK ? CHECKPOINT_BUSY
                                                        : CHECKPOINT_FAILED,
        .pid = request->processes[0].pid,
        .took_s = between(0, moves_memory ? 1.5 : 0.1),
        .on_done = on_done,
        .data = data,
    };
    if (call->outcome == CHECKPOINT_HUNG) {
        call->took_s = request->deadline_s;
        world->troubled_at = now_s() + call->took_s;
    }
    for (unsigned i = 0; i < world->n_cards; i++)
        call->targets[i] = i;
    for (unsigned i = 0; i < request->n_moves; i++)
        call->targets[card_find(request->moves[i].from)] = card_find(request->moves[i].to);

    int64_t took_us = (int64_t)(call->took_s * G_USEC_PER_SEC);
    struct timeval delay = {took_us / G_USEC_PER_SEC, took_us % G_USEC_PER_SEC};
    evtimer_add(call->timer, &delay);
    seam("during a checkpoint call");
}

Checkpointer *__wrap_checkpointer_new(struct event_base *base)
{
    Checkpointer *call = g_new0(Checkpointer, 1);

    call->timer = evtimer_new(base, on_answer, call);
    checkpointers = g_list_prepend(checkpointers, call);
    return call;
}

static void abandon(void *call, void *data)
{
    if (evtimer_pending(((Checkpointer *)call)->timer, NULL) && chance(0.5))
        act(call);
}

void __wrap_checkpointer_free(Checkpointer *call)
{
    abandon(call, NULL);
    checkpointers = g_list_remove(checkpointers, call);
    event_free(call->timer);
    g_free(call);
}

void driver_leave(void)
{
    g_list_foreach(checkpointers, abandon, NULL);
}
