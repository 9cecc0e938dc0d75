/*
 * Gangs and lengths follow the synthetic workload of Gavel (Narayanan et al., OSDI 2020): 1, 2, 4
 * or 8 GPUs, and 10^u minutes, with u uniform on [1.5, 3] for four jobs in five and else on [3, 4].
 * The rest is our choice. Arrivals are Poisson, and user k submits in proportion to 1/k. Half of
 * the jobs run their user's last program again, for a similar time. Estimates are up to five times
 * too long. With speeds, a program is one of their models; without profiles, half of the
 * single-GPU programs need only part of a GPU.
 */
#include "simulate/read/generate.h"

#include <math.h>

#define REPEAT_CHANCE 0.5
#define REPEAT_SPREAD 1.5 /* a run is up to this many times longer or shorter than its program */
#define MAX_OVERESTIMATE 5
#define LIGHT_CHANCE 0.5
#define NAMES_PER_USER 100

typedef struct {
    unsigned serial; /* 0 before the user's first */
    unsigned n_gpus;
    double duration_s;
    const char *model;
    double mem_fraction, utilisation;
} Program;

static unsigned draw_gang(GRand *rand, unsigned largest)
{
    double u = g_rand_double(rand);
    unsigned n_gpus = 1U << ((u >= 0.7) + (u >= 0.8) + (u >= 0.95));

    while (n_gpus > largest)
        n_gpus /= 2;
    return n_gpus;
}

static double draw_percent(GRand *rand, int least, int most)
{
    return g_rand_int_range(rand, least, most + 1) / 100.0;
}

static int compare_names(const void *a, const void *b)
{
    return g_ascii_strcasecmp(*(char *const *)a, *(char *const *)b);
}

/* By name, so that the order of the file of speeds does not change the jobs. */
static GPtrArray *list_models(const SpeedTable *speeds)
{
    GPtrArray *models = g_ptr_array_new();

    for (unsigned model = 0; speeds && model < speed_table_n_models(speeds); model++)
        g_ptr_array_add(models, (char *)speed_table_model_name(speeds, model));
    g_ptr_array_sort(models, compare_names);
    return models;
}

static void draw_program(GRand *rand, const Recipe *recipe, const TraceSetting *setting,
                         const GPtrArray *models, Program *program)
{
    bool is_long = g_rand_double(rand) >= 0.8;

    *program = (Program){.serial = program->serial + 1};
    program->n_gpus = draw_gang(rand, recipe->largest_gang);
    program->duration_s = 60 * pow(10, g_rand_double_range(rand, is_long ? 3 : 1.5, is_long + 3));
    if (models->len > 0)
        program->model = models->pdata[g_rand_int_range(rand, 0, (int)models->len)];
    if (setting->speeds && setting->profiles)
        return;

    bool is_light = program->n_gpus == 1 && g_rand_double(rand) < LIGHT_CHANCE;
    program->mem_fraction = is_light ? draw_percent(rand, 10, 50) : 0;
    program->utilisation = is_light ? draw_percent(rand, 10, 70) : draw_percent(rand, 70, 100);
}

static unsigned draw_user(GRand *rand, const double *cumulative, unsigned n_users)
{
    double u = g_rand_double(rand) * cumulative[n_users - 1];
    unsigned low = 0, high = n_users - 1;

    while (low < high) {
        unsigned middle = (low + high) / 2;

        if (cumulative[middle] <= u)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A job asks for the GPU time that it would take at the cluster's mean speed for it. */
static double find_mean_gap_s(const Trace *trace, const Cluster *cluster, double load)
{
    double span_s = 0, last_s = trace->jobs[trace->n_jobs - 1].submit_s;

    for (const TraceJob *job = trace->jobs; job < trace->jobs + trace->n_jobs; job++) {
        double capacity = 0;

        for (unsigned t = 0; t < cluster->n_types; t++)
            capacity += cluster->types[t].n_gpus * trace_job_speed(trace, job, t);
        span_s += job->n_gpus * job->duration_s / capacity / load;
    }
    return last_s > 0 ? span_s / last_s : 1;
}

Trace *trace_generate(Recipe *recipe, const TraceSetting *setting, GError **error)
{
    guint32 seed[] = {(guint32)recipe->seed, (guint32)(recipe->seed >> 32)};
    g_autoptr(GRand) rand = g_rand_new_with_seed_array(seed, G_N_ELEMENTS(seed));
    g_autoptr(Builder) builder = builder_new(setting);
    g_autofree Program *programs = g_new0(Program, recipe->n_users);
    g_autofree double *cumulative = g_new(double, recipe->n_users);
    g_autoptr(GPtrArray) models = list_models(setting->speeds);
    double clock = 0;

    for (unsigned t = 0; t < setting->cluster->n_types && recipe->mean_gap_s == 0; t++)
        recipe->largest_gang = MAX(recipe->largest_gang, setting->cluster->types[t].n_gpus);
    for (unsigned u = 0; u < recipe->n_users; u++)
        cumulative[u] = (u ? cumulative[u - 1] : 0) + 1.0 / (u + 1);
    builder_start_file(builder, "generated");
    builder_note(builder, "The jobs are generated, at a load of %g.", recipe->load);
    for (size_t i = 0; i < recipe->n_jobs; i++) {
        unsigned user = draw_user(rand, cumulative, recipe->n_users);
        Program *program = &programs[user];
        char user_name[24], name[24];

        if (program->serial == 0 || g_rand_double(rand) >= REPEAT_CHANCE)
            draw_program(rand, recipe, setting, models, program);
        g_snprintf(user_name, sizeof user_name, "user%u", user + 1);
        g_snprintf(name, sizeof name, "run%u", program->serial % NAMES_PER_USER);

        double duration_s =
            round(program->duration_s * pow(REPEAT_SPREAD, g_rand_double_range(rand, -1, 1)));
        Row row = {
            .name = name,
            .user = user_name,
            .model = program->model,
            .submit_s = clock,
            .duration_s = duration_s,
            .estimate_s = 60 * ceil(duration_s / 60 * pow(MAX_OVERESTIMATE, g_rand_double(rand))),
            .utilisation = program->utilisation,
            .mem_fraction = program->mem_fraction,
            .n_gpus = program->n_gpus,
        };
        if (!builder_add(builder, &row, error))
            return NULL;
        clock -= log1p(-g_rand_double(rand));
    }

    Trace *trace = builder_finish(builder, error);
    if (trace && recipe->mean_gap_s == 0)
        recipe->mean_gap_s = find_mean_gap_s(trace, setting->cluster, recipe->load);
    for (size_t i = 0; trace && i < trace->n_jobs; i++)
        trace->jobs[i].submit_s = round(trace->jobs[i].submit_s * recipe->mean_gap_s);
    return trace;
}
