/* The books of the GPUs and nodes. Whatever a scheduler does, nothing is overbooked here. */
#include "simulate/engine/state.h"

void devices_open(World *world)
{
    const Cluster *cluster = world->cluster;

    world->devices = g_new0(Device, cluster->n_gpus);
    world->nodes = g_new0(Node, cluster->n_nodes);
    world->touched = g_array_new(FALSE, FALSE, sizeof(unsigned));
    world->affected = g_array_new(FALSE, FALSE, sizeof(unsigned));
    for (unsigned gpu = 0; gpu < cluster->n_gpus; gpu++) {
        unsigned type = cluster->gpus[gpu].type;
        Node *node = &world->nodes[cluster->gpus[gpu].node];

        world->devices[gpu].seats = g_array_new(FALSE, FALSE, sizeof(Seat));
        world->devices[gpu].view.free_bytes = cluster->types[type].usable_bytes;
        if (node->n_gpus++ == 0)
            node->first_gpu = gpu;
        node->n_idle++;
        world->n_idle[type]++;
        world->widest_node[type] = MAX(world->widest_node[type], node->n_gpus);
    }
}

void devices_close(World *world)
{
    for (unsigned gpu = 0; gpu < world->cluster->n_gpus; gpu++)
        g_array_unref(world->devices[gpu].seats);
    g_free(world->devices);
    g_free(world->nodes);
    g_array_unref(world->touched);
    g_array_unref(world->affected);
}

void devices_touch(World *world, const Run *run)
{
    for (unsigned rank = 0; rank < run->job.n_gpus; rank++) {
        Device *device = &world->devices[run->job.gpus[rank]];

        if (!device->is_touched)
            g_array_append_val(world->touched, run->job.gpus[rank]);
        device->is_touched = true;
    }
}

static void count_idle(World *world, unsigned gpu, int change)
{
    const ClusterGpu *place = &world->cluster->gpus[gpu];

    world->n_idle[place->type] += (unsigned)change;
    world->nodes[place->node].n_idle += (unsigned)change;
}

void devices_take(World *world, Run *run)
{
    const SimJob *job = &run->job;
    const ClusterType *type = &world->cluster->types[job->type];
    uint64_t bytes = run->shares ? world_shared_bytes(world, job, (unsigned)job->type) : 0;

    g_assert(sim_job_allows(job, (unsigned)job->type));
    for (unsigned rank = 0; rank < job->n_gpus; rank++) {
        unsigned gpu = job->gpus[rank];
        Seat seat = {run, rank, bytes ? bytes : type->usable_bytes};

        g_assert(gpu >= type->first_gpu && gpu < type->first_gpu + type->n_gpus);

        Device *device = &world->devices[gpu];
        g_assert(seat.bytes <= device->view.free_bytes);
        g_assert(!device->seats->len || device_seat(device, device->seats->len - 1)->run != run);
        g_array_append_val(device->seats, seat);
        device->view.free_bytes -= seat.bytes;
        device->view.load += run_measured_load(run);
        if (device->view.n_jobs++ == 0)
            count_idle(world, gpu, -1);
    }
    devices_touch(world, run);
}

void devices_release(World *world, Run *run)
{
    for (unsigned rank = 0; rank < run->job.n_gpus; rank++) {
        Device *device = &world->devices[run->job.gpus[rank]];
        unsigned i = 0;

        while (device_seat(device, i)->run != run)
            i++;
        device->view.free_bytes += device_seat(device, i)->bytes;
        g_array_remove_index(device->seats, i);
        if (--device->view.n_jobs == 0)
            count_idle(world, run->job.gpus[rank], 1);
    }
    devices_touch(world, run);
}

bool devices_are_spread(const World *world, const Run *run)
{
    const SimJob *job = &run->job;
    const ClusterGpu *gpus = world->cluster->gpus;
    unsigned widest = world->widest_node[job->type], n_nodes = 1;

    /* A job's GPUs are sorted, so those of one node lie together. */
    for (unsigned rank = 1; rank < job->n_gpus; rank++)
        n_nodes += gpus[job->gpus[rank]].node != gpus[job->gpus[rank - 1]].node;
    return n_nodes > (job->n_gpus + widest - 1) / widest;
}

const GpuView *world_gpu(const World *world, unsigned gpu)
{
    return &world->devices[gpu].view;
}

unsigned world_n_idle(const World *world, unsigned type)
{
    return world->n_idle[type];
}

/* Returns the fullest node with room for @count, or else the emptiest, of those not @used yet. */
static unsigned choose_node(const World *world, unsigned type, unsigned count, const GArray *used)
{
    const ClusterType *of = &world->cluster->types[type];
    unsigned last = world->cluster->gpus[of->first_gpu + of->n_gpus - 1].node;
    unsigned best = 0, best_idle = 0;

    for (unsigned node = world->cluster->gpus[of->first_gpu].node; node <= last; node++) {
        unsigned n_idle = world->nodes[node].n_idle;
        bool is_better =
            best_idle >= count ? n_idle >= count && n_idle < best_idle : n_idle > best_idle;

        for (unsigned i = 0; is_better && i < used->len; i++)
            is_better = g_array_index(used, unsigned, i) != node;
        if (is_better) {
            best = node;
            best_idle = n_idle;
        }
    }
    return best;
}

void world_pick_idle(const World *world, unsigned type, unsigned count, unsigned *gpus)
{
    g_autoptr(GArray) used = g_array_new(FALSE, FALSE, sizeof(unsigned));

    g_assert(count <= world->n_idle[type]);
    while (count > 0) {
        unsigned chosen = choose_node(world, type, count, used);
        const Node *node = &world->nodes[chosen];

        g_array_append_val(used, chosen);
        for (unsigned gpu = node->first_gpu; count && gpu < node->first_gpu + node->n_gpus; gpu++) {
            if (world->devices[gpu].view.n_jobs == 0) {
                *gpus++ = gpu;
                count--;
            }
        }
    }
}
