/* Puts names to the rows of an allocation, and adds them up by tenant. */
#include "allocate/command/result.h"

#include "allocate/audit.h"
#include "allocate/command/rounds.h"

typedef struct {
    const Sheet *sheet;
    const Allocation *allocation;
    const Audit *audit;
} Solved;

static json_t *by_type(const Supply *supply, const double *gpus)
{
    json_t *object = json_object();

    for (unsigned j = 0; j < supply->n_types; j++)
        json_object_set_new(object, supply->names[j], json_real(gpus[j]));
    return object;
}

static json_t *describe_rows(const Solved *solved, const char *name, const unsigned *rows,
                             unsigned n_rows)
{
    unsigned k = solved->sheet->problem.n_types;
    double gpus[ALLOCATE_MAX_TYPES] = {0};
    double throughput = 0;
    double equal_split = 0;

    for (const unsigned *row = rows; row < rows + n_rows; row++) {
        for (unsigned j = 0; j < k; j++)
            gpus[j] += solved->allocation->gpus[*row * k + j];
        throughput += solved->allocation->throughputs[*row];
        equal_split += solved->audit->rows[*row].equal_split;
    }
    return json_pack("{ss so sf sf so}", "name", name, "gpus", by_type(solved->sheet->supply, gpus),
                     "throughput", throughput, "equal_split", equal_split, "gain",
                     equal_split > 0 ? json_real(throughput / equal_split) : json_null());
}

static json_t *describe_tenant(const Solved *solved, const Tenant *tenant)
{
    const unsigned *rows = (const unsigned *)tenant->rows->data;
    json_t *object = describe_rows(solved, tenant->name, rows, tenant->rows->len);

    json_object_set_new(object, "weight", json_real(tenant->weight));
    if (tenant->rows->len == 1)
        return object;

    json_t *job_types = json_array();
    for (const unsigned *row = rows; row < rows + tenant->rows->len; row++)
        json_array_append_new(
            job_types, describe_rows(solved, sheet_row(solved->sheet, *row)->job_type, row, 1));
    json_object_set_new(object, "job_types", job_types);
    return object;
}

static void add_finding(json_t *audit, const char *list, json_t *finding)
{
    json_array_append_new(json_object_get(audit, list), finding);
}

static json_t *describe_audit(const Sheet *sheet, const Audit *audit)
{
    json_t *object = json_pack(
        "{sb sb sb sb so s[] s[] s[] s[] s[]}", "capacity", audit->is_feasible, "envy_free",
        audit->is_envy_free, "sharing_incentive", audit->has_sharing_incentive, "pareto_efficient",
        audit->is_pareto_efficient, "used", by_type(sheet->supply, audit->used), "overbooked",
        "over_limit", "envious", "below_equal_split", "could_gain");

    for (unsigned j = 0; j < sheet->problem.n_types; j++) {
        if (audit->is_overbooked[j])
            add_finding(object, "overbooked", json_pack("{ss}", "name", sheet->supply->names[j]));
    }
    for (unsigned l = 0; l < sheet->problem.n_rows; l++) {
        const AuditRow *row = &audit->rows[l];
        const char *name = sheet_row(sheet, l)->label;

        if (row->is_over_limit)
            add_finding(object, "over_limit", json_pack("{ss}", "name", name));
        if (row->envied != AUDIT_NOBODY)
            add_finding(object, "envious",
                        json_pack("{ss ss sf}", "name", name, "envies",
                                  sheet_row(sheet, row->envied)->label, "short_by", row->envy));
        if (row->is_below_equal)
            add_finding(object, "below_equal_split",
                        json_pack("{ss sf}", "name", name, "short_by",
                                  1 - row->throughput / row->equal_split));
        if (row->could_gain > 0)
            add_finding(object, "could_gain",
                        json_pack("{ss sf}", "name", name, "throughput", row->could_gain));
    }
    return object;
}

json_t *result_new(const Sheet *sheet, AllocatePolicy policy, unsigned n_rounds, GError **error)
{
    g_autoptr(Allocation) allocation = allocate_solve(&sheet->problem, policy, NULL, error);
    g_autoptr(Audit) audit =
        allocation ? audit_new(&sheet->problem, allocation->gpus, error) : NULL;
    Solved solved = {sheet, allocation, audit};

    if (!audit)
        return NULL;

    json_t *tenants = json_array();
    for (unsigned i = 0; i < sheet->tenants->len; i++)
        json_array_append_new(tenants,
                              describe_tenant(&solved, &g_array_index(sheet->tenants, Tenant, i)));

    g_autoptr(json_t) result =
        json_pack("{ss sf sf so so}", "policy", allocate_policy_name(policy), "total",
                  allocation->total, "objective", allocation->objective, "tenants", tenants,
                  "audit", describe_audit(sheet, audit));
    if (n_rounds > 0) {
        json_t *rounds = rounds_new(sheet, allocation, n_rounds, error);

        if (!rounds)
            return NULL;
        json_object_set_new(result, "rounds", rounds);
    }
    return g_steal_pointer(&result);
}
