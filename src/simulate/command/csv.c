/* Times have six decimals or none, because 1.234 could be read as thousands. */
#include "simulate/command/csv.h"

#include <math.h>

#include "simulate/command/results.h"
#include "util/text.h"

static void write_text(FILE *file, const char *text)
{
    g_autofree char *cell = text && *text ? text_csv_cell(text) : NULL;

    fputs(cell ? cell : "", file);
    fputc(',', file);
}

static void write_number(FILE *file, double number)
{
    if (number == floor(number) && number < (double)G_MAXINT64)
        fprintf(file, "%" G_GINT64_FORMAT ",", (int64_t)number);
    else
        fprintf(file, "%.6f,", number);
}

static void write_if_known(FILE *file, double number)
{
    if (number > 0 && isfinite(number))
        write_number(file, number);
    else
        fputc(',', file);
}

static void write_identity(FILE *file, const Trace *trace, size_t index)
{
    const TraceJob *job = &trace->jobs[index];

    if (job->id)
        write_text(file, job->id);
    else
        fprintf(file, "%zu,", index + 1);
    write_text(file, job->name);
    write_text(file, trace->users[job->user]);
    write_text(file, trace->models[job->model].name);
    write_number(file, job->n_gpus);
    write_number(file, job->submit_s);
    write_number(file, job->duration_s);
}

void csv_write_header(FILE *file)
{
    fputs("policy,cluster,id,name,user,model,gpus,submit_s,duration_s,start_s,end_s,jct_s,wait_s,"
          "slowdown,predicted_s,gpu_type,suspensions,migrations,restarts\n",
          file);
}

void csv_write_jobs(FILE *file, const char *policy, const char *cluster, const Outcome *outcome)
{
    for (size_t i = 0; i < outcome->trace->n_jobs; i++) {
        const JobOutcome *job = &outcome->jobs[i];

        fprintf(file, "%s,", policy);
        write_text(file, cluster);
        write_identity(file, outcome->trace, i);
        write_number(file, job->start_s);
        write_number(file, job->end_s);
        for (Measure measure = 0; measure < N_MEASURES; measure++)
            write_number(file, results_measure(outcome, i, measure));
        write_if_known(file, job->predicted_s);
        write_text(file, outcome->cluster->types[job->type].name);
        fprintf(file, "%u,%u,%u\n", job->n_suspensions, job->n_migrations, job->n_restarts);
    }
}

static void write_types(FILE *file, const TraceJob *job, const Cluster *cluster)
{
    g_autoptr(GString) list = g_string_new(NULL);

    for (unsigned t = 0; t < cluster->n_types && job->types + 1 != 1U << cluster->n_types; t++) {
        if (trace_job_allows(job, t))
            g_string_append_printf(list, "%s%s", list->len ? "|" : "", cluster->types[t].name);
    }
    write_text(file, list->str);
}

void csv_write_trace(FILE *file, const Trace *trace, const Cluster *cluster)
{
    fputs("id,name,user,model,gpus,submit_s,duration_s,estimate_s,gpu_types,weight,gpu_mem,"
          "utilisation\n",
          file);
    for (size_t i = 0; i < trace->n_jobs; i++) {
        const TraceJob *job = &trace->jobs[i];

        write_identity(file, trace, i);
        write_if_known(file, job->estimate_s);
        write_types(file, job, cluster);
        write_number(file, job->weight);
        if (job->mem_mib)
            fprintf(file, "%uM", job->mem_mib);
        else if (job->mem_fraction > 0)
            fprintf(file, "%g%%", 100.0 * job->mem_fraction);
        fprintf(file, ",%g%%\n", 100.0 * job->utilisation);
    }
}
