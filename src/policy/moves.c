/* Asks each part of the policy for its moves, the most pressing first. */
#include "policy/moves.h"

#include <math.h>

#include "policy/balance.h"
#include "policy/scene.h"

const char *cause_name(Cause cause)
{
    static const char *const NAMES[N_CAUSES] = {
        [CAUSE_MANUAL] = "manual",
        [CAUSE_URGENT] = "urgent",
        [CAUSE_RESERVATION] = "reservation",
        [CAUSE_DEFRAGMENT] = "defragment",
        [CAUSE_SAMPLE] = "sample",
        [CAUSE_SHORTER] = "shorter",
        [CAUSE_PRIORITY] = "priority",
        [CAUSE_FAIR_SHARE] = "fair_share",
        [CAUSE_AGEING] = "ageing",
        [CAUSE_MEASURE] = "measure",
        [CAUSE_FASTER] = "faster",
        [CAUSE_TYPE_SHARE] = "type_share",
        [CAUSE_OVERLOAD] = "overload",
        [CAUSE_GATHER] = "gather",
        [CAUSE_ROTATION] = "rotation",
        [CAUSE_MEMORY] = "memory",
        [CAUSE_IDLE] = "idle",
    };

    return NAMES[cause];
}

const char *way_name(Way way)
{
    static const char *const NAMES[N_WAYS] = {
        [WAY_SUSPEND] = "suspend",
        [WAY_MIGRATE] = "migrate",
        [WAY_RESTART] = "restart",
        [WAY_RESIZE] = "resize",
    };

    return NAMES[way];
}

double moves_decide(const Snapshot *snapshot, const Decision *decisions, Agenda *agenda,
                    Balance *balance, GArray *moves)
{
    if (!snapshot->tuning)
        return INFINITY;

    g_autoptr(Scene) scene = scene_new(snapshot, decisions, agenda, moves);

    if (balance)
        balance_decide(scene, balance);
    return scene->again_s;
}
