/* A reply that is made piece by piece, each when the client has taken the one before. */
#pragma once

#include "daemon/api/server.h"

/* Appends a piece, which is not empty, to @text. Sets *@is_last when no more will follow. */
typedef bool PieceFunc(const Call *call, void *data, GString *text, bool *is_last, GError **error);

/*
 * Takes @data. Fails, with nothing sent, if the first piece does; a later failure cuts the reply
 * short. Other requests are served between the pieces.
 */
bool long_reply_send(const Call *call, PieceFunc *make_piece, void *data, GDestroyNotify free_data,
                     GError **error);
