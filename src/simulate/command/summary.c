/* Assumptions are stated twice: as sentences for people, and as keys of each result. */
#include "simulate/command/summary.h"

#include <math.h>

#include "simulate/command/tables.h"
#include "util/text.h"

Summary summary_new(void)
{
    return (Summary){json_array(), json_array(), json_array()};
}

void summary_clear(Summary *summary)
{
    json_decref(summary->results);
    json_decref(summary->workloads);
    json_decref(summary->sentences);
}

json_t *summary_new_result(Policy policy, const char *cluster)
{
    return json_pack("{s:s s:s s:s? s:s}", "policy", policy_name(policy), "summary",
                     policy_summary(policy), "knows", policy_privilege(policy), "cluster", cluster);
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

static json_t *safe_string(const GString *text)
{
    g_autofree char *safe = text_safe(text->str);

    return json_string(safe);
}

/* What holds on several clusters is said once. */
static void add_sentence(json_t *sentences, const GString *text)
{
    g_autoptr(json_t) sentence = safe_string(text);

    for (size_t i = 0; i < json_array_size(sentences); i++) {
        if (json_equal(json_array_get(sentences, i), sentence))
            return;
    }
    json_array_append(sentences, sentence);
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
    if (n_shareable == 0)
        add_sentence(sentences, g_string_assign(text, "Sharing needs each job's memory, from a "
                                                      "gpu_mem column or from --profiles."));
    if (engine->has_free_rounds)
        add_sentence(sentences, g_string_assign(text, "Policies with rounds preempt at no cost."));
    if (engine->reallocate_s != ENGINE_DEFAULTS.reallocate_s) {
        g_string_printf(text, "Gavel may allocate again after %g s.", engine->reallocate_s);
        add_sentence(sentences, text);
    }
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
    json_object_set_new(
        result, "assumptions",
        json_pack("{s:f s:f s:f s:f s:b s:f s:o s:I s:o s:o s:o}", "restartable",
                  engine->restartable, "progress", engine->progress, "movable", engine->movable,
                  "restart_cost_s", engine->restart_cost_s, "free_rounds", engine->has_free_rounds,
                  "reallocate_s", engine->reallocate_s, "without", list_features(engine->without),
                  "seed", (json_int_t)engine->seed, "cluster", describe_cluster(cluster), "nodes",
                  cluster->has_nodes ? json_integer(cluster->n_nodes) : json_null(), "notes",
                  notes));
}

/* One sentence names all the policies that are told the same. */
static void add_privilege(json_t *sentences, const Options *options, const char *privilege)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (unsigned i = 0; i < options->n_policies; i++) {
        if (g_strcmp0(policy_privilege(options->policies[i]), privilege) == 0)
            g_string_append_printf(text, "%s %s", text->len ? "," : "*",
                                   policy_name(options->policies[i]));
    }
    g_string_append_printf(text, ": %s, which no daemon could.", privilege);
    add_sentence(sentences, text);
}

void summary_add_cluster(Summary *summary, const Options *options, const Trace *trace)
{
    g_autoptr(GString) text = g_string_new(NULL);

    describe_workload(text, options->setting.cluster, trace);
    json_array_append_new(summary->workloads, safe_string(text));
    for (unsigned i = 0; i < options->n_policies; i++) {
        if (policy_privilege(options->policies[i]))
            add_privilege(summary->sentences, options, policy_privilege(options->policies[i]));
    }
    if (!isnan(trace->recorded_wait_s)) {
        g_string_printf(text, "As the trace records it, the mean wait of %zu job%s was %s.",
                        trace->n_jobs, text_plural(trace->n_jobs),
                        tables_format_time(trace->recorded_wait_s).text);
        add_sentence(summary->sentences, text);
    }
    add_assumptions(summary->sentences, options, trace);
}
