#include "cluster/kubernetes/ask.h"

#include <math.h>
#include <string.h>

#include "cluster/kubernetes/api.h"
#include "cluster/kubernetes/names.h"
#include "util/config.h"
#include "util/error.h"
#include "util/units.h"

enum {
    HAMI_GPUS,
    HAMI_MIB,
    HAMI_PERCENT,
    HAMI_CORES,
    N_RESOURCES
};

static const char *const RESOURCES[N_RESOURCES] = {
    "nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores"};
static const char *const SIDES[] = {"limits", "requests"};

/* The API server rewrites 4000 as "4k". */
static bool parse_quantity(const char *name, const char *text, double *number, GError **error)
{
    static const char *const SUFFIXES[] = {"", "m", "k", "M", "G", "Ki", "Mi", "Gi"};
    static const double SCALES[] = {1, 1e-3, 1e3, 1e6, 1e9, KIB, MIB, GIB};
    char *end;

    *number = g_ascii_strtod(text, &end);
    for (size_t i = 0; (g_ascii_isdigit(*text) || *text == '.') && i < G_N_ELEMENTS(SCALES); i++) {
        if (end > text && g_str_equal(end, SUFFIXES[i]) && *number * SCALES[i] < 1e9) {
            *number *= SCALES[i];
            return true;
        }
    }
    return fail(error, ERROR_USAGE, "%s: '%.40s' is not a number from 0 to a billion", name, text);
}

static const char *resource_text(const json_t *container, const char *name)
{
    const char *limit = JSON_TEXT_AT(container, "resources", SIDES[0], name);

    return *limit ? limit : JSON_TEXT_AT(container, "resources", SIDES[1], name);
}

bool ask_is_in(const json_t *container)
{
    for (int which = 0; which < N_RESOURCES; which++) {
        if (*resource_text(container, RESOURCES[which]))
            return true;
    }
    return false;
}

void ask_remove_from(json_t *container)
{
    for (size_t i = 0; i < N_RESOURCES * G_N_ELEMENTS(SIDES); i++)
        json_object_del(json_at(container, "resources", SIDES[i / N_RESOURCES], NULL),
                        RESOURCES[i % N_RESOURCES]);
}

static bool put(json_t *request, const char *key, double number, bool is_whole)
{
    json_object_set_new(request, key, is_whole ? json_integer(llround(number)) : json_real(number));
    return true;
}

/* A pod's containers share its GPUs and its cap. */
static bool read_hami(const json_t *pod, json_t *request, GError **error)
{
    const json_t *containers = json_at(pod, "spec", "containers", NULL);
    double sums[N_RESOURCES] = {0};

    for (size_t i = 0; i < N_RESOURCES * json_array_size(containers); i++) {
        const char *name = RESOURCES[i % N_RESOURCES];
        const char *text = resource_text(json_array_get(containers, i / N_RESOURCES), name);
        double number = 0, *sum = &sums[i % N_RESOURCES];

        if (*text && !parse_quantity(name, text, &number, error))
            return false;
        *sum = i % N_RESOURCES == HAMI_GPUS ? MAX(*sum, number) : *sum + number;
    }
    if (sums[HAMI_GPUS] > 0)
        put(request, "n_gpus", sums[HAMI_GPUS], true);
    if (sums[HAMI_MIB] > 0)
        put(request, "gpu_mem_bytes", sums[HAMI_MIB] * MIB, true);
    else if (sums[HAMI_PERCENT] > 0)
        put(request, "gpu_mem_fraction", sums[HAMI_PERCENT] / 100, false);
    if (sums[HAMI_CORES] > 0)
        put(request, "weight", sums[HAMI_CORES] / 100, false);
    return true;
}

static bool read_numbers(const json_t *notes, json_t *request, GError **error)
{
    static const struct {
        const char *name;
        const char *key;
        double scale;
        bool is_whole;
    } NUMBERS[] = {
        {"gpu-fraction", "gpu_mem_fraction", 1, false},  {"gpu-memory", "gpu_mem_bytes", MIB, true},
        {"gpu-fraction-num-devices", "n_gpus", 1, true}, {"fairslice/gpus", "n_gpus", 1, true},
        {"fairslice/weight", "weight", 1, false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(NUMBERS); i++) {
        const char *name = NUMBERS[i].name, *text = json_get_string(notes, name);
        double number = 0;

        if (!text)
            continue;
        if (!parse_quantity(name, text, &number, error))
            return false;
        if (number == 0 || (NUMBERS[i].is_whole && number != floor(number)))
            return fail(error, ERROR_USAGE, "%s: '%.40s' is not a %snumber above 0", name, text,
                        NUMBERS[i].is_whole ? "whole " : "");
        put(request, NUMBERS[i].key, number * NUMBERS[i].scale, NUMBERS[i].is_whole);
    }
    return true;
}

static bool read_size(const char *text, json_t *request, GError **error)
{
    /* Kubernetes writes 8Gi. */
    g_autofree char *size = g_strconcat(text, g_str_has_suffix(text, "i") ? "B" : "", NULL);
    GpuMemSetting setting;

    if (!gpu_mem_parse(size, &setting, error)) {
        g_prefix_error(error, "fairslice/gpu-mem: ");
        return false;
    }
    if (setting.is_auto)
        return fail(error, ERROR_USAGE, "fairslice/gpu-mem: pods cannot be moved, so give a size");
    return put(request, "gpu_mem_bytes", (double)setting.bytes, true) &&
           put(request, "gpu_mem_fraction", setting.fraction, false);
}

bool ask_read(const json_t *pod, json_t **request, GError **error)
{
    const json_t *notes = json_at(pod, "metadata", "annotations", NULL);
    const char *size = json_get_string(notes, "fairslice/gpu-mem");
    const char *types = json_get_string(notes, "fairslice/gpu-type");
    const char *earlier = json_get_string(notes, ANNOTATION_REQUEST);
    g_autoptr(json_t) asked = json_object();

    types = types ? types : json_get_string(notes, "nvidia.com/use-gputype");
    if (!read_hami(pod, asked, error) || !read_numbers(notes, asked, error) ||
        (size && !read_size(size, asked, error)))
        return false;
    if (types && json_object_size(asked) > 0)
        json_object_set_new(asked, "gpu_types", json_string(types));
    if (json_object_size(asked) > 0) {
        *request = g_steal_pointer(&asked);
        return true;
    }
    /* The copy of a pod that was admitted before has lost HAMi's resources. */
    *request = earlier ? json_loads(earlier, 0, NULL) : NULL;
    return !earlier || *request || fail(error, ERROR_USAGE, ANNOTATION_REQUEST " is not JSON");
}
