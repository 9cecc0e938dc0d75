/* How many GPUs each user holds, beside how many they are due. See merit_gpus() for the unit. */
#pragma once

#include <glib.h>

#include "policy/placement.h"

typedef struct Portions Portions;

/*
 * Counts the holders that stay. Where the snapshot has shares they are due by type. Otherwise the
 * types count as one, divided by weight, and what a user does not want goes to the others.
 */
Portions *portions_new(const Snapshot *snapshot);
void portions_free(Portions *portions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Portions, portions_free)

/* Counts @gpus more, which may be negative. */
void portions_add(Portions *portions, unsigned user, unsigned kind, double gpus);

/* Returns the GPUs that @user lacks of their due. It is negative for one who has more. */
double portions_lack(const Portions *portions, unsigned user, unsigned kind);

/* Returns how many GPUs of @kind the users other than @user lack. */
double portions_others_lack(const Portions *portions, unsigned user, unsigned kind);

/* Amounts that differ by less are equal. */
#define PORTIONS_SLACK 0.01
