/* The runtime is run like an end command: as the job's user, and for end_command_timeout at most.
 */
#include "daemon/run/container_removal.h"

#include <poll.h>

#include "daemon/run/container.h"
#include "util/error.h"

static bool begin(ContainerRemoval *removal, const Daemon *daemon, const Job *job, GError **error)
{
    g_autoptr(Launch) launch = store_load_launch(daemon->store, job_launch_id(job), error);

    if (!launch)
        return false;

    g_autofree char *name = container_name(job, launch);
    if (!name)
        return true;

    g_autofree char *runtime = g_shell_quote(launch->container.runtime);
    g_autofree char *text = g_strdup_printf("exec %s rm --force %s", runtime, name);
    removal->has_errand = keeper_errand_start(&removal->errand, daemon, job, launch, text, error);
    return removal->has_errand;
}

bool container_removal_goes_on(ContainerRemoval *removal, const Daemon *daemon, const Job *job)
{
    g_autoptr(GError) error = NULL;

    if (!removal->was_tried && !begin(removal, daemon, job, &error))
        say("if job %s has a container, it may still run: %s", job_label(job).text, error->message);
    removal->was_tried = true;
    return removal->has_errand &&
           poll(&(struct pollfd){.fd = removal->errand.gone_fd, .events = POLLIN}, 1, 0) == 0;
}

void container_removal_clear(ContainerRemoval *removal)
{
    if (removal->has_errand)
        keeper_errand_clear(&removal->errand);
    removal->has_errand = false;
}
