/* The end of a trace's life, and the words for what it left out. */
#include "simulate/trace.h"

static const char *const REASONS[N_SKIP_REASONS][2] = {
    [SKIP_NO_GPU] = {"no_gpu", "without a GPU"},
    [SKIP_NEVER_RAN] = {"never_ran", "that never ran"},
    [SKIP_NOT_ENDED] = {"not_ended", "that had not ended"},
    [SKIP_NO_RUN_TIME] = {"no_run_time", "without a run time"},
    [SKIP_REPEATED] = {"repeated", "listed again"},
    [SKIP_NO_SPEED] = {"no_speed", "without a speed on these GPUs"},
    [SKIP_NO_TYPE] = {"no_type", "wanting a type that the cluster lacks (see --any-type)"},
    [SKIP_TOO_MUCH_MEMORY] = {"too_much_memory", "wanting more memory than a GPU has"},
    [SKIP_TOO_MANY_GPUS] = {"too_many_gpus", "wanting more GPUs than one type has"},
};

void trace_free(Trace *trace)
{
    for (unsigned i = 0; i < trace->n_models; i++)
        g_free(trace->models[i].pairs);
    g_free(trace->models);
    g_free(trace->jobs);
    g_free(trace->users);
    g_ptr_array_unref(trace->notes);
    g_string_chunk_free(trace->strings);
    g_free(trace);
}

const char *skip_reason_key(SkipReason reason)
{
    return REASONS[reason][0];
}

char *trace_describe_skipped(const Trace *trace)
{
    GString *text = g_string_new(NULL);

    for (SkipReason reason = 0; reason < N_SKIP_REASONS; reason++) {
        if (trace->skipped[reason])
            g_string_append_printf(text, "%s%zu %s", text->len ? ", " : "", trace->skipped[reason],
                                   REASONS[reason][1]);
    }
    return g_string_free(text, FALSE);
}
