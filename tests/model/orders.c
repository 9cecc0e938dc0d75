#include "orders.h"

#include "util/json.h"

static uint64_t pick_size(void)
{
    return (uint64_t)between(1, chance(0.7) ? 7 : 15) * GIB;
}

static void pick_dependency(Order *order)
{
    int64_t id = world->last_id - pick(10);

    if (id > 0 && world->tickets[id].exists && !world->tickets[id].is_head) {
        order->after = id;
        order->after_ok = chance(0.5);
    }
}

static Order pick_order(unsigned user)
{
    Order order = {.user = user};

    order.n_gpus = chance(0.1) ? 0 : chance(0.15) ? MAX_JOB_GPUS : 1;
    order.n_cpus = chance(0.15) ? 1 + pick(HOST_CPUS / 2) : 0;
    order.is_interactive = order.n_gpus > 0 && chance(0.05);
    order.bytes = pick_size();
    order.work_s = 1 + world->mean_work_s * between(0, chance(0.8) ? 1 : 4);
    order.setup_s = chance(0.3) ? between(0, 4) : 0;
    order.pause_s = chance(0.1) ? between(0, 2 * world->mean_work_s) : 0;
    order.duty = chance(0.5) ? 1 : between(0.05, 1);
    order.failure_rate = chance(0.15) ? 0.7 : 0;
    order.ignores_term = chance(0.1);
    order.hazards = chance(0.1) ? PAGE_HAZARD_NCCL : chance(0.3) ? PAGE_HAZARD_MASKED : 0;
    if (order.is_interactive)
        return order;
    order.retries = chance(0.3) ? 1 + pick(2) : 0;
    order.is_restartable = chance(0.3);
    order.is_held = chance(0.03);
    order.n_tasks = chance(0.07) ? 2 + pick(4) : 0;
    order.task_limit = order.n_tasks ? pick(3) : 0;
    if (chance(0.15))
        pick_dependency(&order);
    return order;
}

static json_t *make_request(const Order *order)
{
    json_t *request = json_pack("{si si si sb sb}", "n_gpus", order->n_gpus, "n_cpus",
                                order->n_cpus, "retries", order->retries, "restartable",
                                order->is_restartable, "interactive", order->is_interactive);

    if (order->n_gpus > 0 && chance(0.3))
        json_object_set_new(request, "gpu_mem_auto", json_true());
    else if (order->n_gpus > 0 && chance(0.7))
        json_object_set_new(request, "gpu_mem_bytes", json_from_size(order->bytes));
    if (chance(0.3))
        json_object_set_new(request, "time_limit_s",
                            json_integer(2 + (int)(order->work_s * between(0.5, 4))));
    if (chance(0.1))
        json_object_set_new(request, "priority", json_integer(pick(10)));
    if (chance(0.05))
        json_object_set_new(request, "no_move", json_true());
    return request;
}

char *order_make(Order *order, unsigned number, unsigned user)
{
    *order = pick_order(user);
    order->number = number;

    g_autoptr(json_t) body = json_pack("{so sb s{s[s] ss} so}", "name", json_sprintf("%u", number),
                                       "hold", order->is_held, "program", "argv", "train", "cwd",
                                       "/", "request", make_request(order));
    if (order->n_tasks)
        json_object_set_new(body, "array",
                            order->task_limit
                                ? json_sprintf("1-%u%%%u", order->n_tasks, order->task_limit)
                                : json_sprintf("1-%u", order->n_tasks));
    if (order->after)
        json_object_set_new(
            body, "dependency",
            json_sprintf("after%s:%ld", order->after_ok ? "ok" : "any", order->after));
    return json_to_text(body, false);
}

char *order_change(void)
{
    if (chance(0.5))
        return g_strdup_printf("{\"request\": {\"gpu_mem_bytes\": %lu}}", pick_size());
    if (chance(0.5))
        return g_strdup_printf("{\"request\": {\"time_limit_s\": %u}}", 1 + pick(100));
    if (chance(0.5))
        return g_strdup_printf("{\"request\": {\"no_move\": %s}}", chance(0.7) ? "true" : "false");
    return g_strdup_printf("{\"request\": {\"priority\": %u}}", pick(10));
}
