/* Reads and checks a job's request. Whether this machine can meet it is for admission.c. */
#include "job/request.h"

#include <signal.h>
#include <string.h>

#include "page/job_page.h"
#include "util/error.h"
#include "util/units.h"
#include "util/weight.h"

#define MAX_TYPES_LENGTH 200

static bool is_size(json_int_t bytes)
{
    return bytes >= 0 && (uint64_t)bytes <= MAX_SIZE_BYTES;
}

static bool check(const Request *request, GError **error)
{
    const Demand *demand = &request->demand;

    if (demand->mem_fraction < 0 || demand->mem_fraction > 1 || request->gpu_limit < 0 ||
        request->gpu_limit > 1)
        return fail(error, ERROR_USAGE, "gpu_mem_fraction and gpu_limit must lie between 0 and 1");
    if (demand->mem_bytes && demand->mem_fraction > 0)
        return fail(error, ERROR_USAGE, "give gpu_mem_bytes or gpu_mem_fraction, not both");
    if (request->weight < WEIGHT_MIN || request->weight > WEIGHT_MAX)
        return fail(error, ERROR_USAGE, "the weight must lie between %g and %g", WEIGHT_MIN,
                    WEIGHT_MAX);
    if (request->time_limit_s < 0 || request->time_limit_s > MAX_DURATION_S)
        return fail(error, ERROR_USAGE, "the time limit must lie between 0 and ten years");
    if (request->priority < PRIORITY_MIN || request->priority > PRIORITY_MAX)
        return fail(error, ERROR_USAGE,
                    "the priority must lie between %d and %d, or %d for an administrator",
                    PRIORITY_MIN, PRIORITY_USER_MAX, PRIORITY_MAX);
    if (request->warning_signal < 0 || request->warning_signal >= NSIG ||
        request->warning_lead_s < 0 || request->warning_lead_s > MAX_DURATION_S)
        return fail(error, ERROR_USAGE, "the warning signal or its lead is out of range");
    if (demand->types && strlen(demand->types) > MAX_TYPES_LENGTH)
        return fail(error, ERROR_USAGE, "the list of GPU types is longer than %d bytes",
                    MAX_TYPES_LENGTH);
    if (demand->n_gpus == 0 && (!demand_is_whole(demand) || demand->is_elastic ||
                                demand->min_total_bytes || demand->types || request->gpu_limit > 0))
        return fail(error, ERROR_USAGE,
                    "a job with -G 0 has no GPU; leave out the GPU type, --gpu-mem, "
                    "--min-gpu-mem and --gpu-limit");
    if (request->is_interactive && (request->restartable || request->retries > 0))
        return fail(error, ERROR_USAGE,
                    "a shell or kernel is not run again; leave out --restartable and --retries");
    return true;
}

static int to_int(json_int_t number)
{
    return (int)CLAMP(number, G_MININT, G_MAXINT);
}

bool request_from_json(Request *request, json_t *object, GError **error)
{
    json_int_t n_gpus = 1, min_total_bytes = 0, mem_bytes = 0, host_mem_bytes = 0, n_cpus = 0;
    json_int_t priority = 0, retries = 0, warning_signal = 0;
    int restartable = false, no_move = false, is_elastic = false, is_interactive = false;
    const char *types = "";
    json_error_t cause;

    *request = (Request){.weight = 1};
    if (object &&
        json_unpack_ex(object, &cause, JSON_STRICT,
                       "{s?I s?s s?I s?I s?F s?F s?F s?F s?I s?I s?I s?I s?b s?I s?F s?b s?b s?b}",
                       "n_gpus", &n_gpus, "gpu_types", &types, "min_gpu_mem_bytes",
                       &min_total_bytes, "gpu_mem_bytes", &mem_bytes, "gpu_mem_fraction",
                       &request->demand.mem_fraction, "weight", &request->weight, "gpu_limit",
                       &request->gpu_limit, "time_limit_s", &request->time_limit_s, "n_cpus",
                       &n_cpus, "host_mem_bytes", &host_mem_bytes, "priority", &priority, "retries",
                       &retries, "restartable", &restartable, "warning_signal", &warning_signal,
                       "warning_lead_s", &request->warning_lead_s, "no_move", &no_move,
                       "gpu_mem_auto", &is_elastic, "interactive", &is_interactive) < 0)
        return fail(error, ERROR_USAGE, "malformed \"request\": %s", cause.text);
    if (n_cpus < 0 || n_cpus > MAX_CPUS)
        return fail(error, ERROR_USAGE, "a job can have from 0 to %d CPUs", MAX_CPUS);
    if (retries < 0 || retries > MAX_RETRIES)
        return fail(error, ERROR_USAGE, "a job can have from 0 to %d retries", MAX_RETRIES);
    if (n_gpus < 0 || n_gpus > PAGE_MAX_DEVICES)
        return fail(error, ERROR_USAGE, "a job can have from 0 to %d GPUs, not %lld",
                    PAGE_MAX_DEVICES, n_gpus);
    if (!is_size(min_total_bytes) || !is_size(mem_bytes) || !is_size(host_mem_bytes))
        return fail(error, ERROR_USAGE, "a size must lie between 0 and 1024 TiB");

    request->demand.n_gpus = (unsigned)n_gpus;
    request->demand.types = *types ? g_ascii_strdown(types, -1) : NULL;
    request->demand.min_total_bytes = (uint64_t)min_total_bytes;
    request->demand.mem_bytes = (uint64_t)mem_bytes;
    request->host_mem_bytes = (uint64_t)host_mem_bytes;
    request->n_cpus = (unsigned)n_cpus;
    request->priority = to_int(priority);
    request->retries = (unsigned)retries;
    request->restartable = restartable;
    request->no_move = no_move;
    request->is_interactive = is_interactive;
    request->demand.is_elastic = is_elastic;
    request->warning_signal = to_int(warning_signal);
    return check(request, error);
}

static void put_integer(json_t *object, const char *key, int64_t number)
{
    if (number != 0)
        json_object_set_new_nocheck(object, key, json_integer(number));
}

static void put_real(json_t *object, const char *key, double number)
{
    if (number != 0)
        json_object_set_new_nocheck(object, key, json_real(number));
}

/* Defaults are left out, since every task of an array has a copy in the store. */
json_t *request_to_json(const Request *request)
{
    const Demand *demand = &request->demand;
    json_t *object = json_pack("{s:i s:s*}", "n_gpus", demand->n_gpus, "gpu_types", demand->types);

    put_integer(object, "min_gpu_mem_bytes", (int64_t)demand->min_total_bytes);
    put_integer(object, "gpu_mem_bytes", (int64_t)demand->mem_bytes);
    put_real(object, "gpu_mem_fraction", demand->mem_fraction);
    put_real(object, "weight", request->weight == 1 ? 0 : request->weight);
    put_real(object, "gpu_limit", request->gpu_limit);
    put_real(object, "time_limit_s", request->time_limit_s);
    put_integer(object, "n_cpus", request->n_cpus);
    put_integer(object, "host_mem_bytes", (int64_t)request->host_mem_bytes);
    put_integer(object, "priority", request->priority);
    put_integer(object, "retries", request->retries);
    put_integer(object, "warning_signal", request->warning_signal);
    put_real(object, "warning_lead_s", request->warning_lead_s);
    if (demand->is_elastic)
        json_object_set_new_nocheck(object, "gpu_mem_auto", json_true());
    if (request->restartable)
        json_object_set_new_nocheck(object, "restartable", json_true());
    if (request->no_move)
        json_object_set_new_nocheck(object, "no_move", json_true());
    if (request->is_interactive)
        json_object_set_new_nocheck(object, "interactive", json_true());
    return object;
}

json_t *request_to_stored(const Request *request)
{
    json_t *object = request_to_json(request);

    put_integer(object, "likeness", request->likeness);
    if (request->limit_is_imposed)
        json_object_set_new_nocheck(object, "limit_is_imposed", json_true());
    return object;
}

bool request_from_stored(Request *request, json_t *object)
{
    int64_t likeness = json_get_int(object, "likeness");
    bool limit_is_imposed = json_is_true(json_object_get(object, "limit_is_imposed"));

    json_object_del(object, "likeness");
    json_object_del(object, "limit_is_imposed");
    if (!request_from_json(request, object, NULL))
        return false;
    request->likeness = likeness;
    request->limit_is_imposed = limit_is_imposed;
    return true;
}

bool request_names_gpu_mem(const json_t *object)
{
    return json_has(object, "gpu_mem_bytes") || json_has(object, "gpu_mem_fraction") ||
           json_has(object, "gpu_mem_auto");
}

bool request_amend(Request *request, const Request *before, json_t *changes, GError **error)
{
    static const char *const GPU_KEYS[] = {"gpu_types",        "min_gpu_mem_bytes", "gpu_mem_bytes",
                                           "gpu_mem_fraction", "gpu_mem_auto",      "gpu_limit"};
    g_autoptr(json_t) merged = request_to_json(before);

    *request = (Request){0};
    if (changes && !json_is_object(changes))
        return fail(error, ERROR_USAGE, "\"request\" must be an object");
    if (json_has(changes, "interactive"))
        return fail(error, ERROR_USAGE, "whether a job is interactive cannot change");
    if (request_names_gpu_mem(changes)) {
        json_object_del(merged, "gpu_mem_auto");
        json_object_del(merged, "gpu_mem_bytes");
        json_object_del(merged, "gpu_mem_fraction");
    }
    for (size_t i = 0; i < G_N_ELEMENTS(GPU_KEYS); i++) {
        if (json_has(changes, "n_gpus") && json_get_int(changes, "n_gpus") == 0)
            json_object_del(merged, GPU_KEYS[i]);
    }
    json_object_update(merged, changes);
    if (!request_from_json(request, merged, error))
        return false;
    request->likeness = before->likeness;
    return true;
}

bool request_is_longer(const Request *request, const Request *before)
{
    return before->time_limit_s > 0 &&
           (request->time_limit_s == 0 || request->time_limit_s > before->time_limit_s);
}

/* Bytes and a fraction cannot be compared without a card, so a change between them counts. */
static bool takes_more_gpu(const Demand *demand, const Demand *before)
{
    if (demand->n_gpus == 0 || demand->n_gpus > before->n_gpus)
        return demand->n_gpus > 0;
    return !demand_is_whole(before) &&
           (demand_is_whole(demand) || demand->is_elastic > before->is_elastic ||
            demand->mem_bytes > before->mem_bytes || demand->mem_fraction > before->mem_fraction);
}

bool request_is_larger(const Request *request, const Request *before)
{
    return takes_more_gpu(&request->demand, &before->demand) ||
           request_is_longer(request, before) || request->n_cpus > before->n_cpus ||
           request->host_mem_bytes > before->host_mem_bytes || request->retries > before->retries;
}

Request request_copy(const Request *request)
{
    Request copy = *request;

    copy.demand.types = g_strdup(request->demand.types);
    return copy;
}

void request_clear(Request *request)
{
    g_clear_pointer(&request->demand.types, g_free);
}
