/*
 * What this machine has shown about moves on its present driver: the probe's result, what real
 * moves have cost, and whether they went well. It is kept for each driver version.
 */
#pragma once

#include "daemon/daemon.h"
#include "gpu/probe.h"

/* After so many good moves, automatic ones may touch any job. */
#define PROOF_GOOD_MOVES 20

typedef struct {
    bool is_probed;
    ProbeResult probe;
    unsigned n_good;
    char *harm;        /* what a move did to a job, which turned automatic moves off; or NULL */
    double cost_scale; /* real moves' times over what the probe's would predict */
    double stop_s;     /* from a restart's signal until the job has gone */
} Evidence;

/* Make it before runner_adopt_all(), and free it after the queue. */
Proof *proof_new(Daemon *daemon, GError **error);
void proof_free(Proof *proof);

/* It lasts until the present event ends. */
const Evidence *proof_evidence(Proof *proof);

/*
 * Starts the probe if it is due and a GPU has room for it. Returns whether it is running, in which
 * case no job may start on a GPU or move to one.
 */
bool proof_probe(Proof *proof);
bool proof_is_probing(const Proof *proof);

/* Call it after each census_take(). */
void proof_note_reading(Proof *proof);

/* Returns why @way cannot be used, or NULL if it can. */
const char *proof_obstacle(Proof *proof, ProbeWay way);

/* Return the seconds that it should take to save, or to restore, a job of that size. */
double proof_save_s(Proof *proof, unsigned n_processes, uint64_t bytes);
double proof_restore_s(Proof *proof, unsigned n_processes, uint64_t bytes);

/* @expected_s is what those gave for a call that then @took_s. */
void proof_note_cost(Proof *proof, double expected_s, double took_s);
void proof_note_stop(Proof *proof, double took_s);
void proof_note_good(Proof *proof);
void proof_take_back_good(Proof *proof);
void proof_note_harm(Proof *proof, const Job *job, const char *what);

/* Forgets all about the present driver. */
void proof_reset(Proof *proof);
