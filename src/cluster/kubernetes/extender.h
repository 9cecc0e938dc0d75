/* The scheduler's extender: it books GPUs for a pod in the filter, and writes them with the
 * binding. */
#pragma once

#include "cluster/kubernetes/api.h"
#include "cluster/kubernetes/http.h"
#include "cluster/kubernetes/packing.h"

typedef struct {
    Packer packer;
    const ApiAccess *access;
    GAsyncQueue *idle_binders; /* of Api */
} Extender;

HttpService extender_service(Extender *extender);

/* Has the scheduler try again the pods that it was refused and that can now start. */
void extender_wake_pods(Extender *extender, Api *api);
