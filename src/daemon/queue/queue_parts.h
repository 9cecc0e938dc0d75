/* What the two halves of the queue share: queue.c has the states, and commit.c the turns. */
#pragma once

#include "daemon/queue/queue.h"

struct Queue {
    Daemon *daemon;
    GHashTable *jobs; /* from a pointer to its id to the Job, which it owns */
    GQueue all;
    GPtrArray *pending;
    GPtrArray *running;
    GPtrArray *suspended;
    GHashTable *counts;          /* from a uid to the number of its jobs in each state */
    GArray *users;               /* uid_t */
    GHashTable *unfilled_arrays; /* the set of heads whose limit may admit more tasks */
    Dependents *dependents;
    GArray *observers;
    int64_t last_id;

    GPtrArray *unsaved;
    GArray *starting; /* the ids of jobs that are committed as running, and have no keeper yet */
    bool has_unsaved_tables;
    bool commit_is_due; /* something waits for it */
    struct event *turn;
    struct event *late_commit;
    struct event *retry;
    char *problem; /* the latest hindrance, which is logged once however long it lasts */
    bool is_hindered;
    bool is_retrying; /* the next turn is the first since a hindrance */
    QueueTurnFunc *on_turn;
    void *data;
};

/* queue.c */
void queue_forget(Queue *queue, Job *job);
void queue_fill_arrays(Queue *queue);

/* commit.c */
void commit_set_up(Queue *queue);
void commit_tear_down(Queue *queue);

/* Asks for a turn whose changes may wait a moment, to share the commit of a later one. */
void commit_ask_for_idle_turn(Queue *queue);
