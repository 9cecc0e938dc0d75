/*
 * The engine turns the operations queued in streams into demand on the GPU's timeline, and
 * finishes them as that demand is served.
 *
 * An operation is issued, which gives it a place on its context's axis of service, as soon as the
 * end of all that it follows has a place there too. Usually that is at once, so a queue runs
 * without help from the host. A barrier is an operation whose end cannot be known in advance; what
 * follows it is held until then. Operations finish in stream order, and lazily: on the next call,
 * or in the engine's thread where the program could otherwise tell.
 */
#pragma once

#include "cuda/context.h"

#define MAX_QUEUED 1024

typedef enum {
    WORK_KERNEL,    /* takes GPU time, and may have an effect */
    WORK_TRANSFER,  /* has an effect, and takes as long as the host does over it */
    WORK_MEETING,   /* meet_peer: a barrier that spins on the GPU */
    WORK_HOST,      /* a host function: a barrier that leaves the GPU idle */
    WORK_GRAPH_MEM, /* only keeps a graph's allocation alive */
    WORK_FREE,      /* only keeps pooled memory alive */
} WorkKind;

/* Something to do, once in a stream or many times in a graph. Each kind extends this structure. */
typedef struct Work Work;

struct Work {
    WorkKind kind;
    unsigned n_refs;
    int64_t duration_ns;
    /* Runs without the lock. An error faults the context. May be NULL. */
    CUresult (*effect)(Work *work, Context *context);
    /* Runs before the work is freed. May be NULL. */
    void (*release)(Work *work);
};

typedef struct {
    Work work;
    CUdeviceptr mine, theirs;
    uint32_t value;
} Meeting;

typedef enum {
    OP_HELD,
    OP_ISSUED,
    OP_DONE,
} OpState;

typedef enum {
    EFFECT_NONE, /* or over */
    EFFECT_WAITING,
    EFFECT_RUNNING,
} EffectState;

typedef struct Op Op;

struct Op {
    Op *next;
    Op *next_attended;
    Op *next_callback;
    unsigned n_refs;
    uint64_t serial;
    Context *context;
    Work *work; /* NULL in a marker, and once done */
    Op *after;  /* an operation of another stream that this marker waits for */
    OpState state;
    EffectState effect;
    bool barrier;
    bool timed;
    int64_t due_ns; /* the service at which the host has to act for it */
    int64_t end_ns; /* the service at which it is over */
    int64_t issued_at_ns;
    int64_t done_at_ns; /* if timed */
};

/* One stream's unfinished operations. */
typedef struct Queue Queue;

struct Queue {
    Queue *next_busy;
    Op *head, *tail;
    Op *first_held;
    Op *last_issued;
    Op *first_attended, *last_attended; /* those that need the host to act on time */
    int64_t transferred_at_ns;
    bool blocking; /* it synchronises with the legacy stream */
    bool abandoned;
};

/* Returns zeroed work of @bytes with one reference, or NULL. */
void *work_new(WorkKind kind, size_t bytes);
Work *work_ref(Work *work);
void work_unref(Work *work);
Op *op_ref(Op *op);
void op_unref(Op *op);

/* Frees @queue, now or when its work is done. */
void queue_abandon(Queue *queue);

CUresult engine_attach(Context *context);
void engine_detach(Context *context);

/* Queues @work, or a marker that waits for @after, or for nothing. It takes its own references. */
CUresult engine_append(Context *context, Queue *queue, Work *work, Op *after);

/* Issues and finishes all that it can. Call it after appending, and before asking what is done. */
void engine_progress(void);

/* Returns the first queue, of any context, that is not empty. */
Queue *engine_busy_queues(void);

/* Returns the serial number of the latest operation. */
uint64_t engine_serial(void);

/* Returns how many effects are running, and so may be touching device memory. */
unsigned engine_n_effects(void);

/* These three block. Draining waits for what is queued so far, in all or only blocking streams. */
void engine_wait(Op *op);
void engine_drain(Context *context, bool blocking_only);
void engine_wait_for_room(Context *context);

/* For driver_unlock(): the threads to wake are chosen under the lock and woken outside it. */
unsigned engine_take_bells(void);
void engine_ring(unsigned mask);
