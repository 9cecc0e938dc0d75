/* What the webhook, the extender and the node's agent write on pods and nodes. */
#pragma once

#define LABEL_MANAGED "fairslice/managed"
#define SELECT_MANAGED "labelSelector=fairslice%2Fmanaged"

/* The pod's request, as the daemon's API takes it. Written by the webhook. */
#define ANNOTATION_REQUEST "fairslice/request"
/* The UUIDs of its GPUs, separated by commas. Written with the binding. */
#define ANNOTATION_PLACED "fairslice/placed"
/* Changed so that the scheduler tries a waiting pod again. */
#define ANNOTATION_WOKEN "fairslice/woken"
/* On a node: a JSON array of its GPUs. Written by the agent. */
#define ANNOTATION_GPUS "fairslice/inventory"

/* Under the agent's folder on each node. The first has a folder for each pod, named by its UID. */
#define PODS_FOLDER "pods"
#define LIBRARY_FOLDER "lib"
#define PAGE_NAME "page"
