/*
 * Slurm counts shards, not bytes, and a shard is as large as its card makes it. So a size becomes
 * the shards that give it on the smallest card that can, and the job is kept to such cards.
 */
#include "cli/sbatch.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cluster/slurm/nodes.h"
#include "util/error.h"
#include "util/units.h"

/* What the driver keeps of a card, with some to spare. A cap is a part of the rest. */
#define RESERVE_FRACTION 0.03

static void add(GPtrArray *argv, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void add(GPtrArray *argv, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_ptr_array_add(argv, g_strdup_vprintf(format, args));
    va_end(args);
}

/* Returns the shards that the job needs on @node, 1 for whole GPUs, or 0 if it does not suit. */
static unsigned shards_on(const SlurmNode *node, const json_t *request)
{
    const char *types = json_get_string(request, "gpu_types");
    g_autofree char *lower = g_ascii_strdown(types ? types : "", -1);
    g_auto(GStrv) wanted = g_strsplit(lower, ",", -1);
    double bytes = json_get_number(request, "gpu_mem_bytes");
    double part = json_get_number(request, "gpu_mem_fraction");

    if ((*wanted && !g_strv_contains((const char *const *)wanted, node->type)) ||
        node->gpu_bytes < (uint64_t)json_get_int(request, "min_gpu_mem_bytes"))
        return 0;
    if (bytes > 0)
        part = node->gpu_bytes ? bytes / ((1 - RESERVE_FRACTION) * (double)node->gpu_bytes) : 2;
    if (part == 0)
        return 1;
    return part > 1 ? 0 : (unsigned)ceil(part * node->shards_per_gpu - 1e-9);
}

static bool add_gpus(GPtrArray *argv, const json_t *request, int n_gpus, GError **error)
{
    bool shares =
        json_get_int(request, "gpu_mem_bytes") || json_get_number(request, "gpu_mem_fraction") > 0;
    g_autoptr(GHashTable) nodes = slurm_nodes(NULL, error),
                          types = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GList) all = nodes ? g_hash_table_get_values(nodes) : NULL;
    unsigned n_shards = 0;
    bool suits_all = true;

    if (!nodes)
        return false;
    if (shares && n_gpus > 1)
        return fail(error, ERROR_USAGE,
                    "Slurm's shards never span GPUs; leave out -G or --gpu-mem");
    for (const GList *link = all; link; link = link->next) {
        SlurmNode *node = link->data;
        unsigned needed = node->n_gpus >= (unsigned)n_gpus ? shards_on(node, request) : 0;

        suits_all &= needed > 0;
        n_shards = MAX(n_shards, needed);
        if (needed > 0 && *node->type)
            g_hash_table_add(types, node->type);
    }
    if (n_shards == 0 || (!suits_all && g_hash_table_size(types) == 0))
        return fail(
            error, ERROR_USAGE,
            "no node of this Slurm cluster suits the job. Types and sizes are known by the "
            "nodes' features, such as a100 and gpumem40g; 'sinfo -o \"%%G %%f\"' lists them");
    add(argv, "--gres=%s:%u", shares ? "shard" : "gpu", shares ? n_shards : (unsigned)n_gpus);
    if (!suits_all) {
        g_autofree char **names = (char **)g_hash_table_get_keys_as_array(types, NULL);
        g_autofree char *either = g_strjoinv("|", names);

        add(argv, "--constraint=%s", either);
    }
    return true;
}

static bool refuse_others(const JobOptions *options, GError **error)
{
    static const char *const KEYS[][2] = {{"weight", "--weight or --nice"},
                                          {"gpu_limit", "--gpu-limit"},
                                          {"priority", "--priority"},
                                          {"retries", "--retries"}};
    const char *option = options->texts[TEXT_ON_END] ? "--on-end" : NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(KEYS); i++)
        option = json_has(options->request, KEYS[i][0]) ? KEYS[i][1] : option;
    if (json_is_true(json_object_get(options->request, "gpu_mem_auto")))
        option = "--gpu-mem auto";
    return !option ||
           fail(error, ERROR_USAGE, "Slurm runs this cluster's jobs, and has no %s", option);
}

static void add_terms(GPtrArray *argv, const json_t *request)
{
    int warning = (int)json_get_int(request, "warning_signal");
    bool is_restartable = json_is_true(json_object_get(request, "restartable")) &&
                          !json_is_true(json_object_get(request, "no_move"));

    if (json_get_number(request, "time_limit_s") > 0)
        add(argv, "--time=%.0f", ceil(json_get_number(request, "time_limit_s") / 60));
    if (json_get_int(request, "n_cpus") > 0)
        add(argv, "--cpus-per-task=%d", (int)json_get_int(request, "n_cpus"));
    if (json_get_int(request, "host_mem_bytes") > 0)
        add(argv, "--mem=%.0fM", ceil(json_get_number(request, "host_mem_bytes") / MIB));
    if (warning && json_get_number(request, "time_limit_s") > 0)
        add(argv, "--signal=B:%d@%.0f", warning, json_get_number(request, "warning_lead_s"));
    if (!is_restartable) {
        add(argv, "--comment=fairslice");
        return;
    }
    add(argv, "--requeue");
    add(argv, "--open-mode=append");
    if (warning)
        add(argv, "--comment=fairslice:restartable=%d", warning);
    else
        add(argv, "--comment=fairslice:restartable");
}

static void add_command(GPtrArray *argv, const JobOptions *options, bool is_script)
{
    g_autoptr(GString) line = g_string_new("--wrap=exec");

    if (options->texts[TEXT_WRAP] || is_script) {
        for (char **word = options->argv; word && *word; word++)
            add(argv, "%s", *word);
        return;
    }
    if (!options->texts[TEXT_NAME]) {
        g_autofree char *name = g_path_get_basename(options->argv[0]);

        add(argv, "--job-name=%s", name);
    }
    for (char **word = options->argv; *word; word++) {
        g_autofree char *quoted = g_shell_quote(*word);

        g_string_append_printf(line, " %s", quoted);
    }
    add(argv, "%s", line->str);
}

bool sbatch_execute(const JobOptions *options, bool is_script, GError **error)
{
    static const char *const FLAGS[N_TEXTS] = {
        [TEXT_NAME] = "job-name",         [TEXT_FOLDER] = "chdir",        [TEXT_STDOUT] = "output",
        [TEXT_STDERR] = "error",          [TEXT_WRAP] = "wrap",           [TEXT_ARRAY] = "array",
        [TEXT_DEPENDENCY] = "dependency", [TEXT_OPEN_MODE] = "open-mode",
    };
    const json_t *request = options->request;
    int n_gpus = json_has(request, "n_gpus") ? (int)json_get_int(request, "n_gpus") : 1;
    g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);

    add(argv, "sbatch");
    add(argv, "--parsable");
    if (!refuse_others(options, error) || (n_gpus > 0 && !add_gpus(argv, request, n_gpus, error)))
        return false;
    for (JobText which = 0; which < N_TEXTS; which++) {
        if (FLAGS[which] && options->texts[which])
            add(argv, "--%s=%s", FLAGS[which], options->texts[which]);
    }
    if (options->holds)
        add(argv, "--hold");
    add_terms(argv, request);
    add_command(argv, options, is_script);
    g_ptr_array_add(argv, NULL);
    execvp("sbatch", (char **)argv->pdata);
    return fail_errno(error, "cannot run sbatch");
}
