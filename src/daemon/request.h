/* What a job asks of the scheduler. The API and the store use the same JSON for it. */
#pragma once

#include "policy/placement.h"
#include "util/json.h"

typedef struct {
    Demand demand;
    double weight;
    double gpu_limit;    /* in (0, 1], or 0 for none */
    double time_limit_s; /* 0 for none */
} Request;

/* Checks and reads @object; NULL means all defaults. Call request_clear() either way. */
bool request_from_json(Request *request, json_t *object, GError **error);
json_t *request_to_json(const Request *request);
void request_clear(Request *request);
