/* Reads and checks a job's request. Whether this machine can meet it is for admission.c. */
#include "daemon/request.h"

#include <string.h>

#include "page/job_page.h"
#include "policy/weight.h"
#include "util/error.h"
#include "util/units.h"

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
    if (demand->types && strlen(demand->types) > MAX_TYPES_LENGTH)
        return fail(error, ERROR_USAGE, "the list of GPU types is longer than %d bytes",
                    MAX_TYPES_LENGTH);
    if (demand->n_gpus == 0 && (!demand_is_whole(demand) || demand->min_total_bytes ||
                                demand->types || request->gpu_limit > 0))
        return fail(error, ERROR_USAGE,
                    "a job with -G 0 has no GPU; leave out the GPU type, --gpu-mem, "
                    "--min-gpu-mem and --gpu-limit");
    return true;
}

bool request_from_json(Request *request, json_t *object, GError **error)
{
    json_int_t n_gpus = 1, min_total_bytes = 0, mem_bytes = 0;
    const char *types = "";
    json_error_t cause;

    *request = (Request){.weight = 1};
    if (object &&
        json_unpack_ex(object, &cause, JSON_STRICT, "{s?I s?s s?I s?I s?F s?F s?F s?F}", "n_gpus",
                       &n_gpus, "gpu_types", &types, "min_gpu_mem_bytes", &min_total_bytes,
                       "gpu_mem_bytes", &mem_bytes, "gpu_mem_fraction",
                       &request->demand.mem_fraction, "weight", &request->weight, "gpu_limit",
                       &request->gpu_limit, "time_limit_s", &request->time_limit_s) < 0)
        return fail(error, ERROR_USAGE, "malformed \"request\": %s", cause.text);
    if (n_gpus < 0 || n_gpus > PAGE_MAX_DEVICES)
        return fail(error, ERROR_USAGE, "a job can have from 0 to %d GPUs, not %lld",
                    PAGE_MAX_DEVICES, n_gpus);
    if (!is_size(min_total_bytes) || !is_size(mem_bytes))
        return fail(error, ERROR_USAGE, "a size must lie between 0 and 1024 TiB");

    request->demand.n_gpus = (unsigned)n_gpus;
    request->demand.types = *types ? g_ascii_strdown(types, -1) : NULL;
    request->demand.min_total_bytes = (uint64_t)min_total_bytes;
    request->demand.mem_bytes = (uint64_t)mem_bytes;
    return check(request, error);
}

json_t *request_to_json(const Request *request)
{
    const Demand *demand = &request->demand;

    return json_pack("{s:i s:s s:o s:o s:f s:f s:f s:f}", "n_gpus", demand->n_gpus, "gpu_types",
                     demand->types ? demand->types : "", "min_gpu_mem_bytes",
                     json_from_size(demand->min_total_bytes), "gpu_mem_bytes",
                     json_from_size(demand->mem_bytes), "gpu_mem_fraction", demand->mem_fraction,
                     "weight", request->weight, "gpu_limit", request->gpu_limit, "time_limit_s",
                     request->time_limit_s);
}

void request_clear(Request *request)
{
    g_clear_pointer(&request->demand.types, g_free);
}
