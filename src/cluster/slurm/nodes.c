#include "cluster/slurm/nodes.h"

#include <string.h>

#include "cluster/slurm/commands.h"
#include "util/units.h"

#define MEMORY_FEATURE "gpumem"

enum {
    NAME,
    STATE,
    GRES,
    FEATURES,
    N_FIELDS
};

static SlurmNode read_node(char *const *row)
{
    static const char *const WORKING[] = {"idle",   "idle~",  "mix",  "mix-", "mix#", "alloc",
                                          "alloc#", "alloc+", "comp", "plnd", NULL};
    Gres gpus = slurm_gres(row[GRES], "gpu");
    g_auto(GStrv) features = g_strsplit(row[FEATURES], ",", -1);
    SlurmNode node = {
        .n_gpus = gpus.count,
        .shards_per_gpu = slurm_gres(row[GRES], "shard").count / MAX(gpus.count, 1),
        .takes_jobs = g_strv_contains(WORKING, row[STATE]),
    };

    if (!gpus.is_mixed && g_strv_contains((const char *const *)features, gpus.type))
        g_strlcpy(node.type, gpus.type, sizeof node.type);
    for (char **feature = features; *feature; feature++) {
        if (g_str_has_prefix(*feature, MEMORY_FEATURE))
            size_parse(*feature + strlen(MEMORY_FEATURE), &node.gpu_bytes, NULL);
    }
    return node;
}

GHashTable *slurm_nodes(const char *only, GError **error)
{
    g_auto(GStrv) cells = slurm_table(
        (const char *[]){"sinfo", "--all", "--Node", only ? "--nodes" : NULL, only, NULL},
        (const char *[]){"NodeList", "StateCompact", "Gres", "Features", NULL}, error);

    if (!cells)
        return NULL;

    GHashTable *nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (char **row = cells; *row; row += N_FIELDS) {
        SlurmNode node = read_node(row);

        if (node.n_gpus > 0)
            g_hash_table_insert(nodes, g_strdup(row[NAME]), g_memdup2(&node, sizeof node));
    }
    return nodes;
}

const SlurmNode *slurm_first_node(GHashTable *nodes, const char *list)
{
    g_autoptr(GString) name = g_string_new(NULL);

    for (; *list && *list != ','; list++) {
        if (*list != '[') {
            g_string_append_c(name, *list);
            continue;
        }
        g_string_append_len(name, list + 1, (gssize)strspn(list + 1, "0123456789"));
        if (!(list = strchr(list, ']')))
            return NULL;
    }
    return g_hash_table_lookup(nodes, name->str);
}
