/* An address holds 107 bytes of path. A longer one is reached through its open folder. */
#include "util/unix_socket.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include "util/fd.h"

/* The address is good while *@folder_fd, if it was set, stays open. */
static bool make_address(const char *path, struct sockaddr_un *address, int *folder_fd)
{
    size_t room = sizeof address->sun_path;

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (g_strlcpy(address->sun_path, path, room) < room)
        return true;

    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    *folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*folder_fd < 0)
        return false;
    if ((size_t)g_snprintf(address->sun_path, room, "/proc/self/fd/%d/%s", *folder_fd, name) < room)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

int unix_socket_connect(const char *path, int timeout_s)
{
    struct sockaddr_un address;
    struct timeval timeout = {.tv_sec = timeout_s};
    auto_fd int folder_fd = -1;
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || !make_address(path, &address, &folder_fd) ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return fd_steal(&fd);
}

int unix_socket_listen(const char *path)
{
    struct sockaddr_un address;
    auto_fd int folder_fd = -1;
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || !make_address(path, &address, &folder_fd) ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return fd_steal(&fd);
}
