/*
 * Shared mappings of files that someone else may shorten.
 *
 * Touching a mapping past its file's end raises SIGBUS. For these mappings the handler puts zeroed
 * private memory in the file's place, and the reader goes on.
 */
#pragma once

#include <stddef.h>

/* Maps @bytes of @fd for reading and writing. Returns NULL with errno set on failure. */
void *mapping_open(int fd, size_t bytes);

void mapping_close(void *address);
