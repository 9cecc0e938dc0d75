/* Reads the driver worker's reports, and gives each GPU a short type name. */
#include "gpu/inventory.h"

#include <string.h>

#include "util/error.h"
#include "util/json.h"
#include "util/units.h"

/* Whether a word of a product's name tells its brand, packaging or memory instead of its model. */
static bool is_noise(const char *word)
{
    static const char *const WORDS[] = {"nvidia", "tesla",   "geforce",    "quadro",
                                        "pcie",   "nvl",     "dgxs",       "fhhl",
                                        "gpu",    "edition", "generation", NULL};
    size_t n_digits = strspn(word, "0123456789");

    return g_strv_contains(WORDS, word) || g_str_has_prefix(word, "sxm") ||
           g_str_has_prefix(word, "hbm") || (n_digits > 0 && strcmp(word + n_digits, "gb") == 0);
}

char *inventory_model_of(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_auto(GStrv) words = g_strsplit(g_strcanon(lower, G_CSET_a_2_z G_CSET_DIGITS, ' '), " ", -1);
    GString *model = g_string_new(NULL);

    for (char **word = words; *word; word++) {
        if (!is_noise(*word))
            g_string_append(model, *word);
    }
    if (model->len == 0)
        g_string_append(model, "gpu");
    return g_string_free(model, FALSE);
}

static uint64_t nominal_gib(const Gpu *gpu)
{
    return (gpu->total_bytes + GIB - 1) / GIB;
}

/* ECC takes a sixteenth of some cards, which does not make them another size. */
static bool differ_in_size(const Gpu *a, const Gpu *b)
{
    uint64_t smaller = MIN(a->total_bytes, b->total_bytes);

    return smaller > 0 && MAX(a->total_bytes, b->total_bytes) - smaller > smaller / 10;
}

static char *type_of(const Inventory *inventory, const Gpu *gpu)
{
    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        const Gpu *other = &inventory->gpus[i];

        if (strcmp(other->model, gpu->model) == 0 && differ_in_size(gpu, other))
            return g_strdup_printf("%s-%" G_GUINT64_FORMAT "gb", gpu->model, nominal_gib(gpu));
    }
    return g_strdup(gpu->model);
}

static double read_optional(const json_t *entry, const char *key)
{
    return json_has(entry, key) ? json_get_number(entry, key) : -1;
}

static void read_gpu(const json_t *entry, Gpu *gpu)
{
    const json_t *processes = json_object_get(entry, "processes");

    gpu->uuid = g_strdup(json_get_string(entry, "uuid"));
    gpu->name = g_strdup(json_get_string(entry, "name"));
    gpu->model = inventory_model_of(gpu->name);
    gpu->problem = g_strdup(json_get_string(entry, "problem"));
    gpu->driver_problem = g_strdup(gpu->problem);
    gpu->fault = g_strdup(json_get_string(entry, "fault"));
    gpu->is_unshareable = json_is_true(json_object_get(entry, "unshareable"));
    gpu->total_bytes = (uint64_t)json_get_int(entry, "total_bytes");
    gpu->driver_bytes = MIN((uint64_t)json_get_int(entry, "driver_bytes"), gpu->total_bytes);
    gpu->used_bytes = (uint64_t)json_get_int(entry, "used_bytes");
    gpu->utilisation = read_optional(entry, "utilisation");
    gpu->power_w = read_optional(entry, "power_w");
    gpu->energy_j = read_optional(entry, "energy_j");
    gpu->processes = g_array_new(FALSE, FALSE, sizeof(GpuProcess));
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *item = json_array_get(processes, i);
        GpuProcess process = {
            .pid = (pid_t)json_get_int(item, "pid"),
            .mem_bytes = (uint64_t)json_get_int(item, "mem_bytes"),
            .is_compute = json_is_true(json_object_get(item, "compute")),
        };

        g_array_append_val(gpu->processes, process);
    }
}

static void read_links(const json_t *scores, uint16_t *links)
{
    for (size_t i = 0; i < MIN(json_array_size(scores), INVENTORY_MAX_GPUS); i++)
        links[i] = (uint16_t)json_integer_value(json_array_get(scores, i));
}

Inventory *inventory_parse(const char *report, GError **error)
{
    g_autoptr(json_t) root = json_loads(report, 0, NULL);
    g_autoptr(Inventory) inventory = g_new0(Inventory, 1);
    const json_t *gpus = json_object_get(root, "gpus");

    if (!json_is_array(gpus)) {
        const char *message = json_get_string(root, "error");

        error_set(error, ERROR_UNAVAILABLE, "%s",
                  message ? message : "the driver worker's report is unreadable");
        return NULL;
    }
    g_strlcpy(inventory->driver_version, json_get_string(root, "driver_version") ?: "",
              sizeof inventory->driver_version);
    for (size_t i = 0; i < json_array_size(gpus) && inventory->n_gpus < INVENTORY_MAX_GPUS; i++) {
        const json_t *entry = json_array_get(gpus, i);

        if (!json_get_string(entry, "uuid") || !json_get_string(entry, "name"))
            continue;
        read_links(json_object_get(entry, "links"), inventory->links[inventory->n_gpus]);
        read_gpu(entry, &inventory->gpus[inventory->n_gpus++]);
    }
    for (unsigned i = 0; i < inventory->n_gpus; i++)
        inventory->gpus[i].type = type_of(inventory, &inventory->gpus[i]);
    return g_steal_pointer(&inventory);
}

void inventory_free(Inventory *inventory)
{
    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        Gpu *gpu = &inventory->gpus[i];

        g_free(gpu->uuid);
        g_free(gpu->name);
        g_free(gpu->model);
        g_free(gpu->type);
        g_free(gpu->problem);
        g_free(gpu->driver_problem);
        g_free(gpu->fault);
        g_array_unref(gpu->processes);
    }
    g_free(inventory);
}

static void replace_text(char **text, const char *other)
{
    g_free(*text);
    *text = g_strdup(other);
}

void inventory_recognise(Inventory *inventory, const Inventory *earlier)
{
    for (unsigned i = 0; inventory->n_gpus == earlier->n_gpus && i < inventory->n_gpus; i++) {
        Gpu *gpu = &inventory->gpus[i];
        const Gpu *known = &earlier->gpus[i];

        if (gpu_is_known(gpu) || inventory_find(inventory, known->uuid) >= 0)
            continue;
        replace_text(&gpu->uuid, known->uuid);
        replace_text(&gpu->name, known->name);
        replace_text(&gpu->model, known->model);
        replace_text(&gpu->type, known->type);
    }
}

int inventory_find(const Inventory *inventory, const char *uuid)
{
    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        if (strcmp(inventory->gpus[i].uuid, uuid) == 0)
            return (int)i;
    }
    return -1;
}
