/* The policy's settings. The daemon and the simulator both start from TUNING_DEFAULT. */
#pragma once

#include <stdbool.h>

/* What can be turned off, to measure its effect. */
typedef enum {
    METHOD_PREEMPT, /* Chung et al.: filling fragments, sampling, short jobs first, turns */
    METHOD_BALANCE, /* DCUDA: placing and moving jobs by their load */
    METHOD_GATHER,  /* DCUDA: emptying GPUs under light load */
    METHOD_ROTATE,  /* gCFS: weights over all GPUs */
    METHOD_TYPES,   /* measuring speeds, and choosing types by them */
    METHOD_SHARES,  /* OEF, MixTran: following the GPUs owed to each user */
    N_METHODS,
} Method;

#define METHOD_BIT(method) (1u << (method))

typedef struct {
    unsigned methods; /* the METHOD_BIT()s that are on */

    double settle_s;      /* an elastic cap shrinks to a peak that has stood for this long */
    double growth_wait_s; /* an allocation that has waited this long for a larger cap fails */
    double idle_s;        /* a job that has not used its GPU for this long makes way */

    double sample_s;    /* the length of a sampling run */
    double turn_s;      /* a job keeps its place for this long, unless an urgent job needs it */
    double cost_factor; /* a turn, a gap or a gain is at least so many times a move's cost */
    double shorter_by;  /* a job takes the place of one that is so many times as long */
    double ageing_s;    /* a job that has waited this long in all counts as half as long */
    double guess_s;     /* the length that is assumed where nothing is known */
    double haste;       /* from 0 to 1: how much short jobs count against jobs that suit a type */
    double lenience_s;  /* after this wait, wrong predictions can delay a reservation only once */
    double patience_s;  /* a job that has waited this long on end goes first, and gets a turn */
    double aged_turn_s; /* the length of that turn */
    double fair_margin; /* a user takes turns from one whose standing is so many times theirs */
    double faster_by;   /* a job changes type to run at least so many times as fast */
    double full_load;   /* jobs that can wait for a better place do not load a GPU beyond this */
    double cool_down_s; /* a job that was moved stays this long before it is moved for its load */
} Tuning;

extern const Tuning TUNING_DEFAULT;

/* With no @tuning, no method is on. */
static inline bool tuning_uses(const Tuning *tuning, Method method)
{
    return tuning && tuning->methods & METHOD_BIT(method);
}
