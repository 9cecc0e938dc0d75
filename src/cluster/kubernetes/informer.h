/* A thread that lists one kind of object and then follows its changes, through every failure. */
#pragma once

#include "cluster/kubernetes/api.h"

/* The functions are called from the thread. */
typedef struct {
    const char *path; /* with a query, if only "?" */
    /* Gets all objects as they were at some time after @began_ns. */
    void (*on_list)(json_t *objects, int64_t began_ns, void *data);
    void (*on_change)(json_t *object, bool is_gone, void *data);
    void *data;
    const ApiAccess *access;
} Informer;

/* @informer must outlive the thread, which ends after api_stop_all(). */
GThread *informer_start(Informer *informer);
