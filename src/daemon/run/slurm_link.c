#include "daemon/run/slurm_link.h"

#include <fcntl.h>
#include <limits.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/helper.h"
#include "util/install.h"

#define MAX_QUESTIONS 256
#define LIFETIME_NS (90 * NS_PER_S)

typedef struct {
    int64_t slurm_id;
    uid_t asker;
    int fd;
    int64_t asked_at_ns;
} Question;

struct SlurmLink {
    const Config *config;
    GArray *questions;
};

static void question_clear(void *question)
{
    fd_close(&((Question *)question)->fd);
}

SlurmLink *slurm_link_new(const Config *config)
{
    SlurmLink *link = g_new(SlurmLink, 1);

    *link = (SlurmLink){config, g_array_new(FALSE, FALSE, sizeof(Question))};
    g_array_set_clear_func(link->questions, question_clear);
    return link;
}

void slurm_link_free(SlurmLink *link)
{
    g_array_unref(link->questions);
    g_free(link);
}

/* A user never has more questions open than are left for the others. */
static bool has_room(const SlurmLink *link, uid_t asker)
{
    unsigned n_own = 0;

    for (unsigned i = 0; i < link->questions->len; i++)
        n_own += g_array_index(link->questions, Question, i).asker == asker;
    return n_own < MAX_QUESTIONS - link->questions->len;
}

static bool begin(SlurmLink *link, int64_t slurm_id, uid_t asker, GError **error)
{
    g_autofree char *program = install_private_path("fairslice-slurm");
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, slurm_id);
    g_autofree char *host = g_strdelimit(g_strdup(g_get_host_name()), ".", '\0');
    const char *node = link->config->node_name ? link->config->node_name : host;
    int ends[2];

    if (!has_room(link, asker))
        return fail(error, ERROR_UNAVAILABLE, "too many jobs are starting at once");
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "cannot ask Slurm");

    auto_fd int theirs = ends[1];
    if (helper_spawn((const char *[]){program, "describe", id, node, NULL}, &theirs, 1, error) <
        0) {
        close(ends[0]);
        return false;
    }
    g_array_append_vals(link->questions, &(Question){slurm_id, asker, ends[0], clock_now_ns()}, 1);
    return true;
}

/* The child writes its answer in one piece. */
static bool read_answer(SlurmLink *link, unsigned index, json_t **terms, GError **error)
{
    char text[PIPE_BUF];
    ssize_t length = read(g_array_index(link->questions, Question, index).fd, text, sizeof text);

    if (length < 0 && errno == EAGAIN)
        return true;
    g_array_remove_index_fast(link->questions, index);

    g_autoptr(json_t) answer = json_loadb(text, (size_t)MAX(length, 0), 0, NULL);
    if (!answer)
        return fail(error, ERROR_UNAVAILABLE, "Slurm could not be asked about the job");
    if (json_has(answer, "error"))
        return fail(error, error_code_for_http((int)json_get_int(answer, "status")), "%s",
                    json_get_string(answer, "error"));
    *terms = g_steal_pointer(&answer);
    return true;
}

bool slurm_link_ask(SlurmLink *link, int64_t slurm_id, uid_t asker, json_t **terms, GError **error)
{
    for (unsigned i = link->questions->len; i-- > 0;) {
        const Question *question = &g_array_index(link->questions, Question, i);

        if (clock_now_ns() - question->asked_at_ns > LIFETIME_NS)
            g_array_remove_index_fast(link->questions, i);
        else if (question->slurm_id == slurm_id && question->asker == asker)
            return read_answer(link, i, terms, error);
    }
    return begin(link, slurm_id, asker, error);
}
