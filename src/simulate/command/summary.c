/* The main table has a column for each policy, so that a figure is compared along a row. */
#include "simulate/command/summary.h"

#include <math.h>
#include <stdio.h>

#include "cli/print.h"
#include "util/text.h"

#define USER_WIDTH 24

typedef enum {
    AS_TIME,
    AS_PERCENT,
    AS_DECIMAL,
    AS_COUNT,
} Form;

typedef struct {
    const char *label;
    const char *key;
    Form form;
} Figure;

/* The first N_GROUP_FIGURES are known for each user and size too. */
#define N_GROUP_FIGURES 6
static const Figure FIGURES[] = {
    {"Completion, mean", "mean_jct_s", AS_TIME},
    {"  99th percentile", "p99_jct_s", AS_TIME},
    {"Waiting, mean", "mean_wait_s", AS_TIME},
    {"  99th percentile", "p99_wait_s", AS_TIME},
    {"Slowdown, mean", "mean_slowdown", AS_DECIMAL},
    {"  99th percentile", "p99_slowdown", AS_DECIMAL},
    {"Makespan", "makespan_s", AS_TIME},
    {"GPUs allocated", "utilisation", AS_PERCENT},
    {"GPUs busy", "busy_utilisation", AS_PERCENT},
    {"Overloaded GPU time", "overloaded_gpu_s", AS_TIME},
    {"Jain's index of users", "jain_index", AS_DECIMAL},
    {"Energy, kWh", "energy_kwh", AS_DECIMAL},
    {"Moves", "moves", AS_COUNT},
    {"Prediction error, median", "p50_prediction_error", AS_PERCENT},
};

static UnitText format_number(double number, Form form)
{
    double unit_s = number < 120 ? 1 : number < 7200 ? 60 : 3600;
    const char *unit = number < 120 ? " s" : number < 7200 ? " min" : " h";
    UnitText out;

    number /= form == AS_TIME ? unit_s : 1;

    int decimals = form == AS_COUNT || number >= 1000 || number == 0 ? 0 : number >= 10 ? 1 : 2;
    if (form == AS_PERCENT)
        g_snprintf(out.text, sizeof out.text, "%.1f%%", 100 * number);
    else
        g_snprintf(out.text, sizeof out.text, "%.*f%s", decimals, number,
                   form == AS_TIME ? unit : "");
    return out;
}

json_t *summary_new_result(Policy policy)
{
    return json_pack("{s:s s:s s:s?}", "policy", policy_name(policy), "summary",
                     policy_summary(policy), "knows", policy_privilege(policy));
}

static json_t *describe_cluster(const Cluster *cluster)
{
    json_t *types = json_array();

    for (const ClusterType *type = cluster->types; type < cluster->types + cluster->n_types; type++)
        json_array_append_new(types, json_pack("{s:s s:i s:o s:f}", "type", type->name, "gpus",
                                               type->n_gpus, "mem_total_bytes",
                                               json_from_size(type->total_bytes), "peak_watts",
                                               type->peak_watts));
    return types;
}

static json_t *list_features(unsigned features)
{
    json_t *names = json_array();

    for (unsigned bit = 1; feature_name(bit); bit <<= 1) {
        if (features & bit)
            json_array_append_new(names, json_string(feature_name(bit)));
    }
    return names;
}

static void add_sentence(json_t *sentences, GString *text)
{
    g_autofree char *safe = text_safe(text->str);

    json_array_append_new(sentences, json_string(safe));
}

static void describe_workload(GString *text, const Cluster *cluster, const Trace *trace)
{
    g_autofree char *skipped = trace_describe_skipped(trace);

    g_string_printf(text, "Simulated: %zu job%s of %u user%s on ", trace->n_jobs,
                    text_plural(trace->n_jobs), trace->n_users, text_plural(trace->n_users));
    if (cluster->is_unnamed)
        g_string_append_printf(text, "%u GPU%s", cluster->n_gpus, text_plural(cluster->n_gpus));
    for (unsigned t = 0; t < cluster->n_types && !cluster->is_unnamed; t++)
        g_string_append_printf(text, "%s%u %s", t ? " + " : "", cluster->types[t].n_gpus,
                               cluster->types[t].name);
    if (cluster->has_nodes)
        g_string_append_printf(text, " in %u node%s", cluster->n_nodes,
                               text_plural(cluster->n_nodes));
    g_string_append_printf(text, "%s%s.", *skipped ? ". Skipped: " : "", skipped);
}

static void add_assumptions(json_t *sentences, const Options *options, const Trace *trace)
{
    const EngineOptions *engine = &options->engine;
    const Cluster *cluster = options->setting.cluster;
    g_autoptr(GString) text = g_string_new(NULL);
    size_t n_shareable = 0;

    for (const TraceJob *job = trace->jobs; job < trace->jobs + trace->n_jobs; job++)
        n_shareable += job->mem_mib > 0 || job->mem_fraction > 0;
    g_string_printf(text,
                    "Of the jobs, %g%% can restart on another type (in %g s), %g%% report progress "
                    "and %g%% can be moved live; %zu may share a GPU.",
                    100 * engine->restartable, engine->restart_cost_s, 100 * engine->progress,
                    100 * engine->movable, n_shareable);
    add_sentence(sentences, text);
    if (engine->has_free_rounds)
        add_sentence(sentences, g_string_assign(text, "Gavel's preemption is free."));
    for (unsigned bit = 1; feature_name(bit); bit <<= 1) {
        g_string_printf(text, "Turned off: %s.", feature_name(bit));
        if (engine->without & bit)
            add_sentence(sentences, text);
    }
    for (const ClusterType *type = cluster->types; type < cluster->types + cluster->n_types;
         type++) {
        g_string_printf(text, "A %s is taken to have %s and to draw up to %g W.",
                        cluster->is_unnamed ? "GPU" : type->name,
                        size_format(type->total_bytes).text, type->peak_watts);
        if (type->is_guessed)
            add_sentence(sentences, text);
    }
    for (unsigned i = 0; i < trace->notes->len; i++)
        add_sentence(sentences, g_string_assign(text, trace->notes->pdata[i]));
}

void summary_add_setting(json_t *result, const Options *options, const Trace *trace)
{
    const EngineOptions *engine = &options->engine;
    const Cluster *cluster = options->setting.cluster;
    json_t *reasons = json_object(), *notes = json_array();
    json_int_t n_skipped = 0;

    for (SkipReason reason = 0; reason < N_SKIP_REASONS; reason++) {
        json_int_t count = (json_int_t)trace->skipped[reason];

        n_skipped += count;
        if (count > 0)
            json_object_set_new(reasons, skip_reason_key(reason), json_integer(count));
    }
    add_assumptions(notes, options, trace);
    json_object_set_new(result, "skipped", json_integer(n_skipped));
    json_object_set_new(result, "skipped_by_reason", reasons);
    json_object_set_new(result, "recorded_mean_wait_s",
                        isnan(trace->recorded_wait_s) ? json_null()
                                                      : json_real(trace->recorded_wait_s));
    json_object_set_new(result, "assumptions",
                        json_pack("{s:f s:f s:f s:f s:b s:o s:I s:o s:o s:o}", "restartable",
                                  engine->restartable, "progress", engine->progress, "movable",
                                  engine->movable, "restart_cost_s", engine->restart_cost_s,
                                  "free_rounds", engine->has_free_rounds, "without",
                                  list_features(engine->without), "seed", (json_int_t)engine->seed,
                                  "cluster", describe_cluster(cluster), "nodes",
                                  cluster->has_nodes ? json_integer(cluster->n_nodes) : json_null(),
                                  "notes", notes));
}

json_t *summary_sentences(const Options *options, const Trace *trace)
{
    g_autoptr(GString) text = g_string_new(NULL);
    json_t *sentences = json_array();

    describe_workload(text, options->setting.cluster, trace);
    add_sentence(sentences, text);
    for (unsigned i = 0; i < options->n_policies; i++) {
        Policy policy = options->policies[i];

        if (!policy_privilege(policy))
            continue;
        g_string_printf(text, "* %s %s, which no daemon could.", policy_name(policy),
                        policy_privilege(policy));
        add_sentence(sentences, text);
    }
    if (!isnan(trace->recorded_wait_s)) {
        g_string_printf(text, "As the trace records it, the mean wait was %s.",
                        format_number(trace->recorded_wait_s, AS_TIME).text);
        add_sentence(sentences, text);
    }
    add_assumptions(sentences, options, trace);
    return sentences;
}

static void add_figure(Table *table, const json_t *object, const Figure *figure)
{
    table_add_text(table, 0,
                   json_has(object, figure->key)
                       ? format_number(json_get_number(object, figure->key), figure->form).text
                       : "-");
}

static const char *mark_of(const json_t *result)
{
    return json_has(result, "knows") ? "*" : "";
}

static void print_policies(const json_t *results)
{
    g_autoptr(GString) headings = g_string_new("POLICY");
    const json_t *result;
    size_t i;

    json_array_foreach(results, i, result) g_string_append_printf(
        headings, " %s%s", json_get_string(result, "policy"), mark_of(result));

    g_autoptr(Table) table = table_new(headings->str);
    for (const Figure *figure = FIGURES; figure < FIGURES + G_N_ELEMENTS(FIGURES); figure++) {
        table_start_row(table);
        table_add_text(table, 0, figure->label);
        json_array_foreach(results, i, result) add_figure(table, result, figure);
    }
    table_print(table);
}

static void add_group_name(Table *table, const json_t *group)
{
    int least = (int)json_get_int(group, "min_gpus"), most = (int)json_get_int(group, "max_gpus");

    if (json_has(group, "user"))
        table_add_text(table, USER_WIDTH, json_get_string(group, "user"));
    else if (least == most)
        table_add(table, 0, "%d", most);
    else
        table_add(table, 0, "%d-%d", least, most);
}

static void print_groups(const json_t *results, const char *key, const char *heading)
{
    g_autofree char *headings =
        g_strconcat(heading, " JOBS POLICY COMPLETION P99 WAITING P99 SLOWDOWN P99", NULL);
    g_autoptr(Table) table = table_new(headings);
    size_t n_groups = json_array_size(json_object_get(json_array_get(results, 0), key)), i;
    const json_t *result;

    for (size_t g = 0; g < n_groups; g++) {
        json_array_foreach(results, i, result)
        {
            const json_t *group = json_array_get(json_object_get(result, key), g);

            table_start_row(table);
            add_group_name(table, group);
            table_add(table, 0, "%d", (int)json_get_int(group, "jobs"));
            table_add(table, 0, "%s%s", json_get_string(result, "policy"), mark_of(result));
            for (int f = 0; f < N_GROUP_FIGURES; f++)
                add_figure(table, group, &FIGURES[f]);
        }
    }
    putchar('\n');
    table_print(table);
}

void summary_print(const Options *options, const Trace *trace, const json_t *results)
{
    g_autoptr(json_t) sentences = summary_sentences(options, trace);

    printf("%s\n\n", json_string_value(json_array_get(sentences, 0)));
    print_policies(results);
    if (options->by_size)
        print_groups(results, "by_size", "GPUS");
    if (options->by_user)
        print_groups(results, "by_user", "USER");
    putchar('\n');
    for (size_t i = 1; i < json_array_size(sentences); i++)
        puts(json_string_value(json_array_get(sentences, i)));
}
