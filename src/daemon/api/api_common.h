/* What the handlers for jobs share. The caller frees what these return. */
#pragma once

#include "daemon/api/api.h"

json_t *api_read_body(const Call *call, GError **error);

/* Returns the values of the request's query by key. It may have only the NULL-terminated @keys. */
GHashTable *api_read_query(const Call *call, const char *const *keys, GError **error);

/* Checks a job's name, and returns it made safe for a terminal. */
char *api_read_name(const char *name, GError **error);

/* Reads a dependency, and checks that the jobs that it names exist. */
Dependency *api_read_dependency(const Call *call, const Job *job, const char *text, GError **error);

/* Fails for a priority that is not the caller's to give. */
bool api_check_priority(const Call *call, int priority, GError **error);

/* Fails unless the caller is an administrator, as it takes to do @action. */
bool api_check_is_admin(const Call *call, const char *action, GError **error);

/* Returns the index of the GPU that @name gives by index or UUID, or -1. */
int api_find_gpu(const Call *call, const char *name, GError **error);

/* As job_view_find(), for the call's job. Fails unless the caller may @verb it. */
Job *api_find_to_steer(const Call *call, const char *verb, Job **stored, GError **error);

/* Lists the job, or the tasks of an array, leaving out what has ended. */
GPtrArray *api_live_members(Job *job);
