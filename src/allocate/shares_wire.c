/* The asking end of the line protocol. */
#include "allocate/shares_wire.h"

#include <math.h>

#include "util/error.h"

json_t *shares_wire_pack(const double *numbers, size_t n)
{
    json_t *array = json_array();

    for (size_t i = 0; i < n; i++)
        json_array_append_new(array, isfinite(numbers[i]) ? json_real(numbers[i]) : json_null());
    return array;
}

double *shares_wire_unpack(const json_t *array, size_t n)
{
    if (!json_is_array(array) || json_array_size(array) != n)
        return NULL;

    g_autofree double *numbers = g_new(double, n + 1);
    for (size_t i = 0; i < n; i++) {
        const json_t *entry = json_array_get(array, i);

        if (!json_is_null(entry) && (!json_is_number(entry) || json_number_value(entry) < 0))
            return NULL;
        numbers[i] = json_is_null(entry) ? INFINITY : json_number_value(entry) + 0.0;
    }
    return g_steal_pointer(&numbers);
}

char *shares_wire_request(const JobTypes *types, AllocatePolicy policy)
{
    const AllocateProblem *problem = &types->problem;
    g_autoptr(json_t) request =
        json_pack("{ss so so so so}", "policy", allocate_policy_name(policy), "gpus",
                  shares_wire_pack(problem->gpus, problem->n_types), "speeds",
                  shares_wire_pack(problem->speeds, problem->n_rows * problem->n_types), "weights",
                  shares_wire_pack(problem->weights, problem->n_rows), "demands",
                  shares_wire_pack(problem->demands, problem->n_rows));
    json_t *tenants = json_array();

    for (unsigned l = 0; l < problem->n_rows; l++)
        json_array_append_new(tenants, json_integer(problem->tenants[l]));
    json_object_set_new(request, "tenants", tenants);

    g_autofree char *text = json_to_text(request, false);

    return g_strconcat(text, "\n", NULL);
}

Shares *shares_wire_finish(const JobTypes *types, const char *reply, GError **error)
{
    const AllocateProblem *problem = &types->problem;
    unsigned n_cells = problem->n_rows * problem->n_types;
    g_autoptr(json_t) answer = json_loads(reply, 0, NULL);
    const char *cause = json_string_value(json_object_get(answer, "error"));
    g_autofree double *gpus = shares_wire_unpack(json_object_get(answer, "gpus"), n_cells);
    bool is_sound = gpus != NULL;

    for (unsigned i = 0; is_sound && i < n_cells; i++)
        is_sound = gpus[i] <= problem->gpus[i % problem->n_types] * (1 + 1e-9);
    if (is_sound)
        return job_types_spread(types, gpus);
    error_set(error, ERROR_FAILED, "cannot work out the shares: %s",
              cause ? cause : "the solver's answer makes no sense");
    return NULL;
}
