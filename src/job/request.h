/* What a job asks of the scheduler. */
#pragma once

#include "policy/placement.h"
#include "util/json.h"

/*
 * Up to PRIORITY_USER_MAX, a priority orders one user's jobs, the highest first. A higher one,
 * which only an administrator can give, puts the job ahead of all users' jobs with a lower one.
 */
#define PRIORITY_MIN (-1000)
#define PRIORITY_USER_MAX 1000
#define PRIORITY_MAX 1000000
#define MAX_RETRIES 1000
#define MAX_CPUS 65536

typedef struct {
    Demand demand;
    double weight;
    double gpu_limit;        /* in (0, 1], or 0 for none */
    double time_limit_s;     /* 0 for none */
    uint64_t host_mem_bytes; /* reserved and enforced; 0 for neither */
    unsigned n_cpus;         /* reserved; 0 for none */
    int priority;
    unsigned retries;   /* further tries after a failure */
    bool restartable;   /* it may be stopped and started again, as after a reboot */
    int warning_signal; /* sent warning_lead_s before the time limit; 0 for none */
    double warning_lead_s;
    bool no_move;          /* it is moved only by hand */
    bool is_interactive;   /* it has its GPUs only while it uses CUDA; see standby.h */
    bool limit_is_imposed; /* an administrator set the time limit */
    int64_t likeness;      /* see likeness.h */
} Request;

/* Checks and reads @object; NULL means all defaults. Call request_clear() either way. */
bool request_from_json(Request *request, json_t *object, GError **error);
json_t *request_to_json(const Request *request);

/* The same with the last two members, which no client may give. Reading takes them out of @object.
 */
bool request_from_stored(Request *request, json_t *object);
json_t *request_to_stored(const Request *request);

/* Reads @before with the members of @changes, which may be NULL. Call request_clear() either way.
 */
bool request_amend(Request *request, const Request *before, json_t *changes, GError **error);

/* Whether @object, a request as a client sent it, says anything about --gpu-mem. */
bool request_names_gpu_mem(const json_t *object);

/* Whether @request lets a job run for longer at a time than @before does. */
bool request_is_longer(const Request *request, const Request *before);

/* Whether it asks for more of anything. */
bool request_is_larger(const Request *request, const Request *before);

Request request_copy(const Request *request);
void request_clear(Request *request);
