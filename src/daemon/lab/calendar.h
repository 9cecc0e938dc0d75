/* Reservations: GPUs for one user, or the machine for maintenance. policy/rules.h keeps them free.
 */
#pragma once

#include "daemon/daemon.h"

#define CALENDAR_MAX_ENTRIES 256

typedef struct {
    unsigned id;
    bool is_maintenance;
    uid_t uid;    /* unless it is for maintenance */
    char **uuids; /* likewise */
    double starts_at;
    double ends_at;
    char *reason; /* safe for a terminal, or NULL */
    char *by;
} Entry;

void entry_free(Entry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, entry_free)

/* Loads the reservations from the state folder. The caller frees the result. */
Calendar *calendar_new(Daemon *daemon, GError **error);
void calendar_free(Calendar *calendar);

/* Forgets those that have ended. */
void calendar_update(Calendar *calendar);

/* Lists Entry, the earliest first. */
const GPtrArray *calendar_entries(const Calendar *calendar);
const Entry *calendar_find(const Calendar *calendar, unsigned id);
GpuSet calendar_gpus_of(const Calendar *calendar, const Entry *entry);

/* These change nothing unless it can be saved. The first takes @entry, and gives it its id. */
const Entry *calendar_add(Calendar *calendar, Entry *entry, GError **error);
bool calendar_remove(Calendar *calendar, const Entry *entry, GError **error);
