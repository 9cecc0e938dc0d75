/* What a pod asks of GPUs, in fairslice's words, HAMi's or KAI's. */
#pragma once

#include "util/json.h"

/* Sets *@request as the daemon's API takes it, or to NULL for no GPU. The caller frees it. */
bool ask_read(const json_t *pod, json_t **request, GError **error);

/* Returns whether the container names any of HAMi's resources. */
bool ask_is_in(const json_t *container);

/* Takes those away, since no device plugin offers them to the kubelet. */
void ask_remove_from(json_t *container);
