/* What holds for every policy on any trace. The engine's own assertions watch the GPUs' books. */
#include "simulated.h"

#define N_SEEDS 24
#define N_JOBS 40

static void add_random_job(Lab *lab, GRand *random, double submit_s)
{
    static const char *const NAMES[MAX_MODELS] = {NULL, "a", "b", "c"};
    TraceJob job = {
        .submit_s = submit_s,
        .duration_s = pow(10, g_rand_double_range(random, -1, 4)),
        .n_gpus = g_rand_boolean(random) ? 1 : (uint32_t)g_rand_int_range(random, 1, 5),
        .user = (uint32_t)g_rand_int_range(random, 0, 3),
        .model = (uint32_t)g_rand_int_range(random, 0, MAX_MODELS),
        .types = (uint32_t)g_rand_int_range(random, 0, 1 << lab->cluster->n_types),
        .weight = (float)g_rand_int_range(random, 1, 4),
        .utilisation = (float)g_rand_double_range(random, 0.05, 1),
    };
    int memory = g_rand_int_range(random, 0, 4);

    job.name = NAMES[job.model];
    if (g_rand_boolean(random))
        job.estimate_s = (float)(job.duration_s * g_rand_double_range(random, 0.5, 4));
    if (memory == 1)
        job.mem_fraction = (float)g_rand_int_range(random, 1, 100) / 100;
    else if (memory > 1)
        job.mem_mib = (uint32_t)g_rand_int_range(random, 100, 11000);
    lab_add(lab, job);
}

static Lab *random_lab(uint32_t seed, const char *gpus)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Lab *lab = lab_new(gpus, seed % 4 == 3 ? 2 : 0);
    double submit_s = 0;

    lab->options.seed = seed;
    if (seed % 2 == 1)
        lab->options.restartable = lab->options.movable = lab->options.progress = 0.5;
    for (unsigned model = 1; model < MAX_MODELS; model++) {
        for (unsigned type = 1; type < lab->cluster->n_types; type++)
            lab->models[model].speed[type] = g_rand_double_range(random, 0.2, 1);
        for (unsigned type = 0; type < lab->cluster->n_types; type++)
            lab->models[model].spread_speed[type] = 0.7 * lab->models[model].speed[type];
    }
    for (unsigned i = 0; i < N_JOBS; i++) {
        submit_s += g_rand_boolean(random) ? 0 : g_rand_int_range(random, 0, 400);
        add_random_job(lab, random, submit_s);
    }
    return lab;
}

static const char *cluster_for(uint32_t seed)
{
    return (const char *[]){"v100=4", "v100=4,k80=4", "a100=4,p100=5,k80=4"}[seed % 3];
}

static void check_jobs(const Lab *lab)
{
    double work_s = 0, busy_s = 0;

    for (size_t i = 0; i < lab->trace.n_jobs; i++) {
        const TraceJob *job = &lab->trace.jobs[i];
        const JobOutcome *got = &lab->outcome->jobs[i];

        assert_true(got->start_s >= job->submit_s && trace_job_allows(job, got->type));
        assert_true(got->held_s >= job->duration_s - 1e-6);
        assert_true(got->held_s <= got->end_s - got->start_s + 1e-6);
        work_s += job->duration_s * job->utilisation * job->n_gpus;
    }
    for (unsigned type = 0; type < lab->cluster->n_types; type++) {
        assert_true(lab->outcome->totals[type].busy_s <= lab->outcome->totals[type].allocated_s);
        busy_s += lab->outcome->totals[type].busy_s;
    }
    if (lab->cluster->n_types == 1 && !lab->cluster->has_nodes)
        assert_near(busy_s, work_s);
    assert_true(busy_s >= work_s * (1 - 1e-6));
}

static void every_job_ends_with_its_work_done(void **state)
{
    for (uint32_t seed = 0; seed < N_SEEDS; seed++) {
        g_autoptr(Lab) lab = random_lab(seed, cluster_for(seed));

        for (Policy policy = 0; policy < N_POLICIES; policy++) {
            if (policy != POLICY_FAIRSLICE && seed >= 6)
                continue;
            lab_run(lab, policy);
            check_jobs(lab);
        }
    }
}

static void wide_clusters_run_the_same_policy(void **state)
{
    /* The extra GPUs are of a type that no job may use. */
    static const char *const CLUSTERS[] = {"v100=4,k80=60", "v100=4,k80=61", "v100=4,k80=1021"};
    double ends_s[N_JOBS];

    for (size_t i = 0; i < G_N_ELEMENTS(CLUSTERS); i++) {
        g_autoptr(Lab) lab = random_lab(1, CLUSTERS[i]);

        for (unsigned job = 0; job < N_JOBS; job++)
            g_array_index(lab->jobs, TraceJob, job).types = 1;
        lab_run(lab, POLICY_FAIRSLICE);
        for (unsigned job = 0; job < N_JOBS; job++) {
            if (i == 0)
                ends_s[job] = lab->outcome->jobs[job].end_s;
            assert_near(lab->outcome->jobs[job].end_s, ends_s[job]);
        }
    }
}

static void runs_repeat_exactly(void **state)
{
    g_autoptr(Lab) lab = random_lab(5, cluster_for(5));

    for (Policy policy = 0; policy < N_POLICIES; policy++) {
        g_autofree void *first = g_memdup2(lab_run(lab, policy), N_JOBS * sizeof(JobOutcome));

        assert_memory_equal(first, lab_run(lab, policy), N_JOBS * sizeof(JobOutcome));
    }
}

static void nothing_stops_without_preemption(void **state)
{
    g_autoptr(Lab) lab = random_lab(2, cluster_for(2));

    lab->options.without = FEATURE_PREEMPTION;
    for (Policy policy = 0; policy < N_POLICIES; policy++) {
        const JobOutcome *jobs = lab_run(lab, policy);

        for (unsigned i = 0; i < N_JOBS; i++)
            assert_near(jobs[i].held_s, jobs[i].end_s - jobs[i].start_s);
        assert_near(lab->outcome->moving_s, 0);
    }
}

/* Until a job that reports no progress ends, nothing can show that it might have been longer. */
static void only_sjf_acts_on_a_true_length(void **state)
{
    unsigned n_differences[N_POLICIES] = {0};

    for (Policy policy = 0; policy < N_POLICIES; policy++) {
        for (unsigned changed = 10; changed < N_JOBS; changed += 10) {
            g_autoptr(Lab) lab = random_lab(0, "v100=4");
            TraceJob *job = &g_array_index(lab->jobs, TraceJob, changed);

            lab->options.progress = 0;
            job->duration_s = 20;

            g_autofree JobOutcome *before =
                g_memdup2(lab_run(lab, policy), N_JOBS * sizeof(JobOutcome));
            job->duration_s = 20000;

            const JobOutcome *after = lab_run(lab, policy);
            for (unsigned i = 0; i < N_JOBS; i++)
                n_differences[policy] += before[i].start_s < before[changed].end_s &&
                                         before[i].start_s != after[i].start_s;
        }
        assert_int_equal(n_differences[policy] > 0, policy == POLICY_SJF);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_job_ends_with_its_work_done),
        cmocka_unit_test(wide_clusters_run_the_same_policy),
        cmocka_unit_test(runs_repeat_exactly),
        cmocka_unit_test(nothing_stops_without_preemption),
        cmocka_unit_test(only_sjf_acts_on_a_true_length),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
