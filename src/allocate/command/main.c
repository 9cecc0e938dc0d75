/* fairslice allocate: reads a table of speeds, shares the GPUs out, and audits the result. */
#include <argp.h>
#include <stdlib.h>

#include "allocate/command/gpus_option.h"
#include "allocate/command/result.h"
#include "allocate/command/rounds.h"
#include "allocate/command/serve.h"
#include "allocate/command/summary.h"
#include "allocate/vectors.h"
#include "util/command_line.h"
#include "util/error.h"

enum {
    OPTION_GPUS = 'G',
    OPTION_POLICY = 0x100,
    OPTION_ROUNDS,
    OPTION_JSON,
    OPTION_SERVE,
};

typedef struct {
    const char *path;
    Supply supply;
    AllocatePolicy policy;
    unsigned n_rounds;
    bool compares;
    bool json;
    bool serves;
    GError *error;
} Options;

static const struct argp_option OPTIONS[] = {
    {"gpus", OPTION_GPUS, "TYPE=N,...", 0, "The GPUs to share, as in k80=8,v100=4", 0},
    {"policy", OPTION_POLICY, "NAME", 0, "One of those below (oef-coop), or all to compare them",
     0},
    {"rounds", OPTION_ROUNDS, "N", 0, "Also show N rounds of whole GPUs", 0},
    {"json", OPTION_JSON, NULL, 0, "Print JSON", 0},
    {"serve", OPTION_SERVE, NULL, OPTION_HIDDEN, "Solve for a scheduler", 0},
    {0},
};

static const char DOC[] =
    "Shares GPUs of several types between tenants, and audits the result. Needs no daemon.\v"
    "TABLE is a CSV file, or - for stdin, with a column for each type:\n\n"
    "  tenant,weight,demand,k80,v100\n"
    "  vision,1,,0.619,4.395\n"
    "  speech,2,6,17.1,64.7\n\n"
    "Speeds are in any unit, and blank or 0 where a tenant cannot run. Optional\n"
    "columns: weight; demand (the most GPUs that the row can use); gang (the row\n"
    "is one job of that many GPUs); job_type (for several rows of one tenant).\n\n"
    "Policies:\n"
    "  oef-coop     the most throughput with which nobody envies another\n"
    "  market       envy-free and Pareto-efficient; quick for any number of tenants\n"
    "  oef-noncoop  the same throughput for all, by weight\n"
    "  max-min      the worst-off gains as much as it can (Gavel)\n"
    "  mixtran      equal tickets, then trades by which nobody loses\n"
    "  equal        the same part of every type";

static bool parse_rounds(const char *text, unsigned *n_rounds, GError **error)
{
    guint64 count = 0;

    if (!g_ascii_string_to_unsigned(text, 10, 1, ROUNDS_MAX, &count, NULL))
        return fail(error, ERROR_USAGE, "--rounds must be from 1 to %d, not '%s'", ROUNDS_MAX,
                    text);
    *n_rounds = (unsigned)count;
    return true;
}

static error_t on_option(int key, char *value, struct argp_state *state)
{
    Options *options = state->input;

    if (options->error)
        return 0;
    switch (key) {
    case OPTION_GPUS:
        gpus_option_parse(&options->supply, value, &options->error);
        return 0;
    case OPTION_POLICY:
        options->compares = g_ascii_strcasecmp(value, "all") == 0;
        if (!options->compares)
            allocate_policy_parse(value, &options->policy, &options->error);
        return 0;
    case OPTION_ROUNDS:
        parse_rounds(value, &options->n_rounds, &options->error);
        return 0;
    case OPTION_JSON:
        options->json = true;
        return 0;
    case OPTION_SERVE:
        options->serves = true;
        return 0;
    case ARGP_KEY_ARG:
        if (options->path)
            error_set(&options->error, ERROR_USAGE, "give one table, not also '%s'", value);
        options->path = value;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* A policy that cannot take the table does not keep the others from being compared. */
static json_t *compare(const Sheet *sheet, GError **error)
{
    g_autoptr(json_t) results = json_array();
    unsigned n_failed = 0;

    for (AllocatePolicy policy = 0; policy < ALLOCATE_N_POLICIES; policy++) {
        g_autoptr(GError) cause = NULL;
        json_t *result = result_new(sheet, policy, 0, &cause);

        if (!result && ++n_failed == ALLOCATE_N_POLICIES) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
        if (!result)
            result = json_pack("{ss ss}", "policy", allocate_policy_name(policy), "error",
                               cause->message);
        json_array_append_new(results, result);
    }
    return g_steal_pointer(&results);
}

static bool allocate(const Options *options, GError **error)
{
    if (!options->path || options->supply.n_types == 0)
        return fail(error, ERROR_USAGE,
                    "give a table and --gpus, as in 'fairslice allocate speeds.csv --gpus "
                    "k80=8,v100=4'; --help describes the table");
    if (vector_sum(options->supply.gpus, options->supply.n_types) == 0)
        return fail(error, ERROR_USAGE, "--gpus: there are no GPUs to share");
    if (options->compares && options->n_rounds > 0)
        return fail(error, ERROR_USAGE, "--rounds needs one policy, not all");

    g_autoptr(Sheet) sheet = sheet_read(options->path, &options->supply, error);
    if (!sheet)
        return false;

    g_autoptr(json_t) result = options->compares
                                   ? compare(sheet, error)
                                   : result_new(sheet, options->policy, options->n_rounds, error);
    if (!result)
        return false;
    if (options->json) {
        json_dumpf(result, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        putchar('\n');
    } else if (options->compares) {
        summary_compare(result);
    } else {
        summary_print(&options->supply, result);
    }
    return (fflush(stdout) == 0 && !ferror(stdout)) || fail_errno(error, "cannot write to stdout");
}

int main(int argc, char **argv)
{
    static char title[] = "fairslice allocate";
    const struct argp argp = {.options = OPTIONS, on_option, "TABLE --gpus TYPE=N,...", DOC};
    Options options = {.policy = ALLOCATE_OEF_COOP};

    argv[0] = title;
    command_line_parse(&argp, argc, argv, 0, &options);

    g_autoptr(GError) error = options.error;
    if (!error && options.serves)
        serve(&error);
    else if (!error)
        allocate(&options, &error);
    return error ? error_report(error) : EXIT_SUCCESS;
}
