/* The GPU time of each type that users were owed and received, for every quarter of an hour. */
#pragma once

#include "daemon/daemon.h"

typedef struct ShareBooks ShareBooks;

typedef struct {
    uid_t uid;
    const char *type; /* interned */
    double owed_s;
    double received_s;
} ShareTotals;

/* Free it after the queue. */
ShareBooks *share_books_new(Daemon *daemon, GError **error);
void share_books_free(ShareBooks *books);

/* Adds @more to the present period. */
void share_books_post(ShareBooks *books, ShareTotals more);

/*
 * Returns ShareTotals, one for each user and type, over the periods that start in [@since, @until).
 * The caller frees the array.
 */
GArray *share_books_report(const ShareBooks *books, int64_t since, int64_t until, GError **error);
