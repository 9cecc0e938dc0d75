/* Writes a reader's plan, starts it, and checks what it says. */
#include "daemon/run/reader_link.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "daemon/queue/job_files.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/helper.h"
#include "util/install.h"
#include "util/units.h"

G_STATIC_ASSERT(READER_FD_REPORTS == HELPER_FIRST_FD);

static double origin_of(const Job *job)
{
    int64_t now_ns = clock_now_ns();

    return (double)now_ns / NS_PER_S - job_run_time_at(job, job_clock_at(now_ns));
}

static char *describe_plan(const Config *config, const Job *job, const Launch *launch)
{
    g_auto(Output) output = job_output(config, job, launch);
    g_autofree char *file = job_file_path(config, job->id, JOB_FILE_PROGRESS);
    json_t *groups = json_array();

    for (unsigned i = 0; i < launch->groups->len; i++)
        json_array_append_new(groups, json_integer(g_array_index(launch->groups, gid_t, i)));

    /* In a file that an array's tasks share, no line is known to be this one's. */
    bool skips_old = false;
    for (int i = 0; i < 2; i++) {
        if (output.is_shared[i])
            g_clear_pointer(&output.paths[i], g_free);
        skips_old |= output.paths[i] && output.appends[i];
    }

    g_autoptr(json_t) plan =
        json_pack("{s:I s:I s:o s:f s:o s:[o o] s:b}", "uid", (json_int_t)job->uid, "gid",
                  (json_int_t)launch->gid, "groups", groups, "started_at", origin_of(job), "file",
                  json_from_bytes(file), "outputs", json_from_bytes(output.paths[0]),
                  json_from_bytes(output.paths[1]), "skips_old", skips_old);
    return json_to_text(plan, false);
}

int reader_link_spawn(const Daemon *daemon, const Job *job, GError **error)
{
    g_autoptr(Launch) launch = store_load_launch(daemon->store, job_launch_id(job), error);
    int pair[2];

    if (!launch)
        return -1;

    /* In memory, since arguments would show the paths to everyone. */
    g_autofree char *text = describe_plan(daemon->config, job, launch);
    auto_fd int plan = memfd_create("fairslice-plan", MFD_CLOEXEC);
    if (plan < 0 || !fd_write_all(plan, text, strlen(text)) || lseek(plan, 0, SEEK_SET) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0) {
        error_set_errno(error, "cannot prepare a reader");
        return -1;
    }

    auto_fd int ours = pair[0];
    auto_fd int theirs = pair[1];
    g_autofree char *program = install_private_path("fairslice-reader");
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, job->id);
    const int fds[] = {theirs, plan};
    if (helper_spawn((const char *[]){program, id, NULL}, fds, G_N_ELEMENTS(fds), error) < 0)
        return -1;
    return fd_steal(&ours);
}

void reader_link_set_origin(int fd, const Job *job)
{
    double origin = origin_of(job);

    send(fd, &origin, sizeof origin, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static bool is_fraction(double number)
{
    return number >= 0 && number <= 1;
}

bool reader_link_receive(int fd, ReaderReport *report)
{
    ReaderReport news;
    ssize_t length = recv(fd, &news, sizeof news, MSG_DONTWAIT);
    const Trend *trend = &news.trend;

    if (length != sizeof news)
        return length > 0 || (length < 0 && (errno == EAGAIN || errno == EINTR));
    if (news.source < PROGRESS_N_SOURCES && is_fraction(trend->last.fraction) &&
        is_fraction(trend->last_step) && fabs(trend->last.at_s) < MAX_DURATION_S &&
        isfinite(trend->rate)) {
        *report = news;
        if (trend->rate < 1 / MAX_DURATION_S)
            report->trend.rate = 0;
    }
    return true;
}
