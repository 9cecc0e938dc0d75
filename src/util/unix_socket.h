/* Unix stream sockets at paths of any length. Both calls return -1 with errno set on failure. */
#pragma once

/* Returns a blocking socket. No read or write on it waits for more than @timeout_s. */
int unix_socket_connect(const char *path, int timeout_s);

/* Returns a non-blocking socket that listens at @path, which must not exist. */
int unix_socket_listen(const char *path);
