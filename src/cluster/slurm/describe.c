/* The quota is read from Slurm's controller, so nothing in a job's environment can raise it. */
#include <string.h>

#include "cluster/slurm/commands.h"
#include "cluster/slurm/node.h"
#include "cluster/slurm/nodes.h"
#include "page/layout.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/json.h"
#include "util/text.h"

#define ALLOCATION "^ +Nodes=(\\S+) CPU_IDs=\\S* Mem=\\d+ GRES=(\\S*)$"
#define MAX_NAME_WIDTH 48

static bool lists_node(const char *list, const char *node)
{
    g_autofree char *names =
        strpbrk(list, "[,")
            ? slurm_run((const char *[]){"scontrol", "show", "hostnames", list, NULL}, NULL)
            : g_strdup(list);
    g_auto(GStrv) lines = g_strsplit(names ? names : "", "\n", -1);

    return g_strv_contains((const char *const *)lines, node);
}

/* A name or comment can hold a line that looks like Slurm's, but cannot hide the real one. */
static char *find_gres(const char *id, const char *node, GError **error)
{
    g_autofree char *text =
        slurm_run((const char *[]){"scontrol", "--details", "show", "job", id, NULL}, error);
    g_autoptr(GRegex) regex = g_regex_new(ALLOCATION, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *gres = NULL;
    unsigned n_found = 0;

    if (!text)
        return NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *list = g_match_info_fetch(match, 1);

        if (lists_node(list, node) && n_found++ == 0)
            gres = g_match_info_fetch(match, 2);
    }
    if (n_found == 1)
        return g_steal_pointer(&gres);
    error_set(error, ERROR_CONFLICT,
              "Slurm shows %u allocations for job %s on %s, not one; is "
              "node_name right in the daemon's config file?",
              n_found, id, node);
    return NULL;
}

/* Reads "(IDX:0,2-3)", or the "(0/100,30/100)" with which later versions list shards. */
static json_t *read_indices(const char *gres, const char *name)
{
    const char *entry = strstr(gres, name), *at = entry ? strchr(entry, '(') : NULL;
    bool is_list = at && g_str_has_prefix(at, "(IDX:");
    json_t *indices = json_array();

    at = is_list ? at + strlen("(IDX") : at;
    for (unsigned position = 0; at && *at && strchr("(:,", *at); position++) {
        char *end;
        guint64 first = g_ascii_strtoull(at + 1, &end, 10), last = first;

        if (*end == '-' || *end == '/')
            last = g_ascii_strtoull(end + 1, &end, 10);
        for (guint64 index = first; is_list && index <= last && index < first + PAGE_MAX_DEVICES;
             index++)
            json_array_append_new(indices, json_sprintf("%u", (unsigned)index));
        if (!is_list && first > 0)
            json_array_append_new(indices, json_sprintf("%u", position));
        at = end;
    }
    return indices;
}

static json_t *find_terms(const char *id, const char *node, GError **error)
{
    g_auto(GStrv) cells = slurm_table((const char *[]){"squeue", "--all", "--jobs", id, NULL},
                                      (const char *[]){"UserID", "Name", NULL}, error);
    g_autoptr(GHashTable) nodes = cells ? slurm_nodes(node, error) : NULL;
    g_autofree char *gres = nodes ? find_gres(id, node, error) : NULL;

    if (!gres)
        return NULL;

    const SlurmNode *own = g_hash_table_lookup(nodes, node);
    unsigned n_shards = slurm_gres(gres, "shard").count;
    g_autoptr(json_t) gpus = read_indices(gres, n_shards ? "shard" : "gpu");
    if (!cells[0] || !own || json_array_size(gpus) == 0) {
        error_set(error, ERROR_CONFLICT, "Slurm gave job %s no GPU on %s", id, node);
        return NULL;
    }

    double part =
        MIN((double)n_shards / MAX(own->shards_per_gpu, 1) / (double)json_array_size(gpus), 1);
    g_autofree char *name = text_shorten(cells[1], MAX_NAME_WIDTH);
    return json_pack("{s:s+ s:s++ s:I s:O s:{s:i s:f s:f}}", "key", "slurm ", id, "name", id, ":",
                     name, "uid", (json_int_t)g_ascii_strtoll(cells[0], NULL, 10), "gpus", gpus,
                     "request", "n_gpus", (int)json_array_size(gpus), "gpu_mem_fraction", part,
                     "weight", part > 0 ? part : 1);
}

bool describe_job(const char *id, const char *node, int fd)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) answer = find_terms(id, node, &error);

    if (!answer) {
        g_autofree char *safe = text_safe(error->message);

        answer = json_pack("{s:s s:i}", "error", safe, "status", error_http_status(error));
    }

    g_autofree char *text = json_to_text(answer, false);
    return fd_write_all(fd, text, strlen(text));
}
