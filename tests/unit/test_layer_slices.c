/* Slices of layers, driven by a model of GPUs that run one slice after the other. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "policy/layer_slices.h"

#define MAX_MODELS 12
#define MS NS_PER_MS

typedef struct {
    LayerModel model;
    int64_t layer_ns;
    int64_t slice_ns; /* 0 while it has launched nothing */
    int64_t ends_ns;
    int64_t done_ns;
    unsigned last_gpu, n_moves;
} Client;

typedef struct {
    LayerSlices slices;
    Client clients[MAX_MODELS];
    unsigned n_clients;
    int64_t free_ns[LAYERS_MAX_GPUS];
    int64_t now_ns;
} Machine;

static Client *add(Machine *machine, double weight, int64_t layer_ns)
{
    unsigned gpu = machine->n_clients % machine->slices.n_gpus;
    Client *client = &machine->clients[machine->n_clients++];

    *client = (Client){.model = {.weight = weight, .gpu = gpu, .move_ns = 20 * NS_PER_US},
                       .layer_ns = layer_ns,
                       .last_gpu = gpu};
    layers_ask(&machine->slices, &client->model, 0);
    return client;
}

static void launch(Machine *machine, Client *client)
{
    unsigned gpu = client->model.gpu;

    assert_in_range(gpu, 0, machine->slices.n_gpus - 1);
    while (layers_take(&client->model, client->layer_ns))
        client->slice_ns += client->layer_ns;
    machine->free_ns[gpu] = max_ns(machine->free_ns[gpu], machine->now_ns) + client->slice_ns;
    client->ends_ns = machine->free_ns[gpu];
    client->n_moves += gpu != client->last_gpu;
    client->last_gpu = gpu;
}

/* Returns when the policy or a model next has something to do. */
static int64_t step(Machine *machine)
{
    int64_t next_ns = layers_decide(&machine->slices, machine->now_ns);

    for (Client *each = machine->clients; each < machine->clients + machine->n_clients; each++) {
        if (each->model.state != MODEL_RUNNING)
            continue;
        if (each->slice_ns == 0) {
            launch(machine, each);
            next_ns = machine->now_ns;
        } else if (each->ends_ns <= machine->now_ns) {
            layers_ask(&machine->slices, &each->model, each->slice_ns);
            each->done_ns += each->slice_ns;
            each->slice_ns = 0;
            next_ns = machine->now_ns;
        } else {
            next_ns = min_ns(next_ns, each->ends_ns);
        }
    }
    return next_ns;
}

static void run(Machine *machine, int64_t span_ns)
{
    for (unsigned i = 0; i < machine->n_clients; i++)
        machine->clients[i].done_ns = 0;
    for (int64_t end_ns = machine->now_ns + span_ns; machine->now_ns < end_ns;)
        machine->now_ns = min_ns(step(machine), end_ns);
}

static void assert_gpus(const Client *client, int64_t span_ns, double n_gpus)
{
    assert_float_equal((double)client->done_ns / (double)span_ns, n_gpus, 0.03);
}

static void three_equal_models_get_two_thirds_of_two_gpus(void **state)
{
    Machine machine = {.slices.n_gpus = 2};

    for (int i = 0; i < 3; i++)
        add(&machine, 1, (1 + 2 * i) * MS);
    run(&machine, 10 * NS_PER_S);
    for (int i = 0; i < 3; i++)
        assert_gpus(&machine.clients[i], 10 * NS_PER_S, 2.0 / 3);
}

static void heavy_model_gets_one_gpu_and_the_others_share_the_rest(void **state)
{
    Machine machine = {.slices.n_gpus = 2};
    Client *light = add(&machine, 1, MS), *middle = add(&machine, 3, MS);
    Client *heavy = add(&machine, 50, MS);

    run(&machine, 10 * NS_PER_S);
    assert_gpus(heavy, 10 * NS_PER_S, 1);
    assert_gpus(middle, 10 * NS_PER_S, 0.75);
    assert_gpus(light, 10 * NS_PER_S, 0.25);
}

static void random_weights_hold_for_layers_of_any_length(void **state)
{
    unsigned seed = 1;

    for (int round = 0; round < 20; round++) {
        Machine machine = {.slices.n_gpus = 1 + rand_r(&seed) % 4};
        double total_weight = 0;

        /* So many that none is due more than a GPU. */
        for (unsigned i = 0; i < 3 * machine.slices.n_gpus; i++)
            total_weight += add(&machine, 1 + rand_r(&seed) % 200 / 100.0,
                                (200 + rand_r(&seed) % 30000) * NS_PER_US)
                                ->model.weight;
        run(&machine, 10 * NS_PER_S);
        for (const Client *each = machine.clients; each < machine.clients + machine.n_clients;
             each++)
            assert_gpus(each, 10 * NS_PER_S,
                        machine.slices.n_gpus * each->model.weight / total_weight);
    }
}

static void models_with_a_gpu_each_never_move(void **state)
{
    Machine machine = {.slices.n_gpus = 3};

    for (int i = 0; i < 3; i++)
        add(&machine, 1 + 4 * i, (1 + i) * MS);
    run(&machine, 10 * NS_PER_S);
    for (int i = 0; i < 3; i++) {
        assert_gpus(&machine.clients[i], 10 * NS_PER_S, 1);
        assert_int_equal(machine.clients[i].n_moves, 0);
    }
}

static int64_t next_budget_ns(LayerSlices *slices, LayerModel *model, int64_t used_ns)
{
    layers_ask(slices, model, used_ns);
    layers_decide(slices, 0);
    assert_int_equal(model->state, MODEL_RUNNING);
    return model->budget_ns;
}

static void layers_run_while_they_fit_and_the_remainder_is_carried(void **state)
{
    LayerSlices slices = {.n_gpus = 1};
    LayerModel model = {.weight = 1};

    assert_false(layers_take(&model, MS));
    assert_int_equal(next_budget_ns(&slices, &model, 0), 20 * MS);
    assert_true(layers_take(&model, 7 * MS) && layers_take(&model, 7 * MS));
    assert_false(layers_take(&model, 7 * MS));
    assert_int_equal(next_budget_ns(&slices, &model, 14 * MS), 26 * MS);
    /* The first layer always runs, and what it overran is taken off. */
    assert_true(layers_take(&model, 31 * MS));
    assert_int_equal(next_budget_ns(&slices, &model, 31 * MS), 15 * MS);
}

static void resting_earns_nothing(void **state)
{
    Machine machine = {.slices.n_gpus = 1};
    Client *steady = add(&machine, 1, MS), *rested = add(&machine, 1, MS);

    layers_rest(&machine.slices, &rested->model, 0);
    run(&machine, 10 * NS_PER_S);
    assert_gpus(steady, 10 * NS_PER_S, 1);
    layers_ask(&machine.slices, &rested->model, 0);
    run(&machine, NS_PER_S);
    assert_gpus(rested, NS_PER_S, 0.5);
}

static void model_that_hangs_does_not_keep_its_gpu(void **state)
{
    Machine machine = {.slices.n_gpus = 1};
    LayerModel hung = {.weight = 1};

    next_budget_ns(&machine.slices, &hung, 0);

    Client *other = add(&machine, 1, MS);

    run(&machine, 10 * NS_PER_S);
    assert_gpus(other, 10 * NS_PER_S, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_equal_models_get_two_thirds_of_two_gpus),
        cmocka_unit_test(heavy_model_gets_one_gpu_and_the_others_share_the_rest),
        cmocka_unit_test(random_weights_hold_for_layers_of_any_length),
        cmocka_unit_test(models_with_a_gpu_each_never_move),
        cmocka_unit_test(layers_run_while_they_fit_and_the_remainder_is_carried),
        cmocka_unit_test(resting_earns_nothing),
        cmocka_unit_test(model_that_hangs_does_not_keep_its_gpu),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
