/* The mutating webhook: checks a pod's request, and gives the pod the interposer and its page. */
#pragma once

#include "cluster/kubernetes/fleet.h"
#include "cluster/kubernetes/http.h"

typedef struct {
    Fleet *fleet;
    const char *scheduler_name;
    const char *host_dir;      /* the agent's folder on each node */
    const char *runtime_class; /* or NULL */
} Webhook;

/* Its data is a Webhook. */
HttpFunc webhook_answer;
