/* A request that makes no sense gets an error for its reply, and the next is served as usual. */
#include "allocate/command/serve.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "allocate/shares_wire.h"
#include "util/error.h"
#include "util/helper.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static double cpu_time_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static unsigned *unpack_tenants(const json_t *array, size_t n)
{
    g_autofree double *numbers = shares_wire_unpack(array, n);
    unsigned *tenants = numbers ? g_new(unsigned, n + 1) : NULL;

    for (size_t l = 0; tenants && l < n; l++)
        tenants[l] = (unsigned)MIN(numbers[l], G_MAXUINT);
    return tenants;
}

static json_t *solve(const json_t *request, AllocateWarm *warm, GError **error)
{
    size_t n = json_array_size(json_object_get(request, "weights"));
    size_t k = json_array_size(json_object_get(request, "gpus"));
    const char *name = json_get_string(request, "policy");
    g_autofree double *gpus = shares_wire_unpack(json_object_get(request, "gpus"), k);
    g_autofree double *speeds = shares_wire_unpack(json_object_get(request, "speeds"), n * k);
    g_autofree double *weights = shares_wire_unpack(json_object_get(request, "weights"), n);
    g_autofree double *demands = shares_wire_unpack(json_object_get(request, "demands"), n);
    g_autofree unsigned *tenants = unpack_tenants(json_object_get(request, "tenants"), n);
    AllocateProblem problem = {n, k, gpus, speeds, weights, demands, tenants};
    AllocatePolicy policy = ALLOCATE_TRADING;

    if (!name || !gpus || !speeds || !weights || !demands ||
        (!tenants && json_has(request, "tenants"))) {
        error_set(error, ERROR_USAGE,
                  "a request needs a policy, and gpus, speeds, weights and demands that agree");
        return NULL;
    }
    if (strcmp(name, allocate_policy_name(policy)) != 0 &&
        !allocate_policy_parse(name, &policy, error))
        return NULL;

    double began_s = cpu_time_s();
    g_autoptr(Allocation) allocation = allocate_solve(&problem, policy, warm, error);
    double solve_s = cpu_time_s() - began_s;
    if (!allocation)
        return NULL;
    return json_pack("{so sf sf}", "gpus", shares_wire_pack(allocation->gpus, n * k), "objective",
                     allocation->objective, "solve_s", solve_s);
}

json_t *serve_answer(const char *line, AllocateWarm **warm)
{
    g_autoptr(json_t) request = json_loads(line, 0, NULL);
    g_autoptr(GError) error = NULL;

    if (json_is_true(json_object_get(request, "cold"))) {
        allocate_warm_free(*warm);
        *warm = allocate_warm_new();
    }

    json_t *reply = solve(request, *warm, &error);
    return reply ? reply
                 : json_pack("{ss}", "error", error ? error->message : "the result is not finite");
}

static bool answer(const char *line, AllocateWarm **warm, FILE *out)
{
    g_autoptr(json_t) reply = serve_answer(line, warm);

    return json_dumpf(reply, out, JSON_COMPACT) == 0 && fputc('\n', out) != EOF && fflush(out) == 0;
}

bool serve(GError **error)
{
    struct stat status;
    bool has_socket = fstat(HELPER_FIRST_FD, &status) == 0 && S_ISSOCK(status.st_mode);
    g_autoptr(FILE) in = fdopen(dup(has_socket ? HELPER_FIRST_FD : STDIN_FILENO), "r");
    g_autoptr(FILE) out = fdopen(dup(has_socket ? HELPER_FIRST_FD : STDOUT_FILENO), "w");
    g_autofree char *line = g_malloc(SHARES_WIRE_MAX_LINE_BYTES + 1);
    g_autoptr(AllocateWarm) warm = allocate_warm_new();

    if (!in || !out)
        return fail_errno(error, "cannot open the connection");

    /* If the parent has died already, its end of the socket is closed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (fgets(line, SHARES_WIRE_MAX_LINE_BYTES + 1, in)) {
        if (!strchr(line, '\n') && !feof(in))
            return fail(error, ERROR_USAGE, "a request is not a line of at most %d bytes",
                        SHARES_WIRE_MAX_LINE_BYTES);
        if (!answer(line, &warm, out))
            return fail_errno(error, "cannot send a reply");
    }
    return true;
}
