/* Names, modes and owners of the files in the state folder and the page folder. */
#include "daemon/queue/job_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "daemon/api/peer.h"
#include "util/environment.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/install.h"
#include "util/places.h"
#include "util/unix_socket.h"

#define MAX_PADDING 10
#define LARGE_LOG_BYTES (64 << 20)
#define ROOM_TO_COMMIT_BYTES (64 << 20)
/* Each holds a descriptor. */
#define MAX_CLOSING 32

static const struct {
    const char *folder; /* in the state folder; NULL for the page folder */
    const char *suffix;
} FILES[JOB_N_FILES] = {
    [JOB_FILE_STDOUT] = {"logs", ".out"},       [JOB_FILE_STDERR] = {"logs", ".err"},
    [JOB_FILE_COMMANDS] = {"keepers", ".fifo"}, [JOB_FILE_RECORD] = {"keepers", ".record"},
    [JOB_FILE_END_LOG] = {"logs", ".end"},      [JOB_FILE_SCRIPT] = {"keepers", ".script"},
    [JOB_FILE_PAGE] = {NULL, ".page"},          [JOB_FILE_PROGRESS] = {NULL, ".progress"},
    [JOB_FILE_CONSOLE] = {NULL, ".console"},
};

static char *folder_of(const Config *config, JobFile file)
{
    if (!FILES[file].folder)
        return g_strdup(config->page_dir);
    return g_build_filename(config->state_dir, FILES[file].folder, NULL);
}

bool job_files_make_folders(const Config *config, GError **error)
{
    for (JobFile file = 0; file < JOB_N_FILES; file++) {
        g_autofree char *folder = folder_of(config, file);

        if (!places_make_folder(folder, error))
            return false;
    }
    return true;
}

/* Takes @barrier, which may be NULL. */
static void add_barrier(GPtrArray *barriers, char *barrier)
{
    if (barrier && !g_ptr_array_find_with_equal_func(barriers, barrier, g_str_equal, NULL))
        g_ptr_array_add(barriers, barrier);
    else
        g_free(barrier);
}

char **job_files_find_barriers(const Config *config)
{
    GPtrArray *barriers = g_ptr_array_new();

    if (geteuid() == 0) {
        g_autofree char *interposer = install_private_path(INTERPOSER_NAME);

        for (JobFile file = 0; file < JOB_N_FILES; file++) {
            g_autofree char *folder = folder_of(config, file);

            add_barrier(barriers, places_find_barrier_into(folder));
        }
        add_barrier(barriers, places_find_barrier(interposer));
        add_barrier(barriers, places_find_barrier(config->socket));
    }
    g_ptr_array_add(barriers, NULL);
    return (char **)g_ptr_array_free(barriers, FALSE);
}

void job_files_warn_of_barriers(const Config *config)
{
    g_auto(GStrv) barriers = job_files_find_barriers(config);

    for (char **barrier = barriers; *barrier; barrier++)
        say("warning: other users cannot pass through %s, so their logs, scripts or GPU jobs will "
            "fail; "
            "run chmod o+x on it, or choose another state_dir, page_dir or place to install",
            *barrier);
}

char *job_file_path(const Config *config, int64_t id, JobFile file)
{
    g_autofree char *folder = folder_of(config, file);

    return g_strdup_printf("%s/%" G_GINT64_FORMAT "%s", folder, id, FILES[file].suffix);
}

static int listen_for(const char *path, uid_t owner, GError **error)
{
    auto_fd int fd = unix_socket_listen(path);

    if (fd < 0 || chmod(path, 0600) < 0 ||
        (owner != geteuid() && lchown(path, owner, (gid_t)-1) < 0)) {
        error_set_errno(error, "cannot make %s", path);
        return -1;
    }
    return fd_steal(&fd);
}

int job_file_create(const Config *config, int64_t id, JobFile file, uid_t owner, GError **error)
{
    g_autofree char *path = job_file_path(config, id, file);
    auto_fd int fd = -1;

    unlink(path);
    if (file == JOB_FILE_CONSOLE)
        return listen_for(path, owner, error);
    if (file != JOB_FILE_COMMANDS)
        fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    else if (mkfifo(path, 0600) == 0)
        fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || (owner != geteuid() && fchown(fd, owner, (gid_t)-1) < 0)) {
        error_set_errno(error, "cannot make %s", path);
        return -1;
    }
    return fd_steal(&fd);
}

int job_file_append(const Config *config, int64_t id, JobFile file, uid_t owner, GError **error)
{
    g_autofree char *path = job_file_path(config, id, file);
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);

    if (fd < 0 || (owner != geteuid() && fchown(fd, owner, (gid_t)-1) < 0)) {
        error_set_errno(error, "cannot write to %s", path);
        return -1;
    }
    return fd_steal(&fd);
}

static void close_log(void *fd, void *data)
{
    close(GPOINTER_TO_INT(fd));
}

/*
 * Freeing a large file takes seconds, and is done by whoever closes it last. So a thread does that,
 * unless the disk is so full that the next commit may need the room.
 */
static bool remove_log(const char *path)
{
    static GThreadPool *closer;
    auto_fd int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    struct statvfs disk;

    if (unlink(path) < 0)
        return false;
    if (fstat(fd, &status) < 0 || status.st_size < LARGE_LOG_BYTES || fstatvfs(fd, &disk) < 0 ||
        disk.f_bavail * disk.f_frsize < ROOM_TO_COMMIT_BYTES)
        return true;
    if (!closer)
        closer = g_thread_pool_new(close_log, NULL, 1, FALSE, NULL);
    if (g_thread_pool_unprocessed(closer) < MAX_CLOSING)
        g_thread_pool_push(closer, GINT_TO_POINTER(fd_steal(&fd)), NULL);
    return true;
}

unsigned job_files_remove_logs(const Config *config, int64_t id)
{
    unsigned count = 0;

    for (JobFile file = 0; file < JOB_FILE_COMMANDS; file++) {
        g_autofree char *path = job_file_path(config, id, file);

        count += remove_log(path);
    }
    return count;
}

void job_files_remove_transient(const Config *config, int64_t id)
{
    for (JobFile file = JOB_FILE_COMMANDS; file < JOB_N_FILES; file++) {
        g_autofree char *path = job_file_path(config, id, file);

        unlink(path);
    }
}

GArray *job_files_list_transient(const Config *config)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));

    for (JobFile file = JOB_FILE_COMMANDS; file < JOB_N_FILES; file++) {
        g_autofree char *path = folder_of(config, file);
        g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
        const char *name;

        while (folder && (name = g_dir_read_name(folder))) {
            char *suffix = NULL;
            int64_t id = g_ascii_strtoll(name, &suffix, 10);

            if (id > 0 && strcmp(suffix, FILES[file].suffix) == 0)
                g_array_append_val(ids, id);
        }
    }
    return ids;
}

static void append_field(GString *path, char letter, int width, const Job *job)
{
    if (letter == 'x') {
        /* A name cannot lead to another folder, as an administrator may have chosen it. */
        g_autofree char *name = g_strdup(job->name_in_paths ? job->name_in_paths : job->name);

        g_string_append(path, strcmp(name, "..") == 0 ? "__" : g_strdelimit(name, "/", '_'));
    } else if (letter == 'u' || letter == '%') {
        g_string_append(path, letter == 'u' ? user_name(job->uid) : "%");
    } else {
        int64_t id = letter == 'A' ? job_launch_id(job) : job->id;

        g_string_append_printf(path, "%0*" G_GINT64_FORMAT, width,
                               letter == 'a' ? job->array_index : id);
    }
}

/* Fills in sbatch's %j, %A, %a, %x, %u and %%. */
static char *expand(const char *pattern, const Job *job, bool *is_shared)
{
    GString *path = g_string_new(NULL);

    *is_shared = job->array_id != 0;
    for (const char *c = pattern; *c; c++) {
        const char *letter = *c == '%' ? c + 1 + strspn(c + 1, G_CSET_DIGITS) : "";

        if (!*letter || !strchr(job->array ? "Axu%" : "jAaxu%", *letter)) {
            g_string_append_c(path, *c);
            continue;
        }

        uint64_t width = g_ascii_strtoull(c + 1, NULL, 10);
        append_field(path, *letter, (int)MIN(width, MAX_PADDING), job);
        *is_shared &= *letter != 'j' && *letter != 'a';
        c = letter;
    }
    return g_string_free(path, FALSE);
}

Output job_output(const Config *config, const Job *job, const Launch *launch)
{
    Output output = {.is_log[0] = !launch->stdout_path};

    output.paths[0] = launch->stdout_path ? expand(launch->stdout_path, job, &output.is_shared[0])
                                          : job_file_path(config, job->id, JOB_FILE_STDOUT);
    if (launch->stderr_path) {
        output.paths[1] = expand(launch->stderr_path, job, &output.is_shared[1]);
    } else if (launch->splits_logs && !launch->stdout_path) {
        output.paths[1] = job_file_path(config, job->id, JOB_FILE_STDERR);
        output.is_log[1] = true;
    }
    if (g_strcmp0(output.paths[0], output.paths[1]) == 0)
        g_clear_pointer(&output.paths[1], g_free);
    for (int i = 0; i < 2; i++)
        output.appends[i] = job->n_restarts > 0 || output.is_shared[i] ||
                            (launch->appends && output.paths[i] && !output.is_log[i]);
    return output;
}

void output_clear(Output *output)
{
    g_clear_pointer(&output->paths[0], g_free);
    g_clear_pointer(&output->paths[1], g_free);
}
