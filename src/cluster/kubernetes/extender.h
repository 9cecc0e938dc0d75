/* The scheduler's extender: it books GPUs for a pod in the filter, and writes them with the
 * binding. */
#pragma once

#include "cluster/kubernetes/api.h"
#include "cluster/kubernetes/http.h"
#include "cluster/kubernetes/packing.h"

typedef struct {
    Packer packer;
    Api *binder; /* for the server's thread */
} Extender;

/* Its data is an Extender. */
HttpFunc extender_answer;

/* Has the scheduler try again the pods that it was refused and that can now start. */
void extender_wake_pods(Extender *extender, Api *api);
