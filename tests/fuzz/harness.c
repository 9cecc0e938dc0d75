#include "harness.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static char *folder;

/* GLib logs only when it is called wrongly. */
static void on_log(const char *domain, GLogLevelFlags level, const char *message, void *data)
{
    g_log_default_handler(domain, level, message, data);
    g_assert_true(level & (G_LOG_LEVEL_DEBUG | G_LOG_LEVEL_INFO));
}

const Parser *fuzz_parser(const uint8_t *input, size_t size)
{
    for (const Parser *parser = PARSERS; parser->name; parser++) {
        size_t length = strlen(parser->name);

        if (size > length && memcmp(input, parser->name, length) == 0 && input[length] == '\n')
            return parser;
    }
    return NULL;
}

void fuzz_one(const Parser *parser, const uint8_t *input, size_t size)
{
    size_t start = strlen(parser->name) + 1;
    g_autofree char *text = memcpy(g_malloc0(size - start + 1), input + start, size - start);

    g_log_set_default_handler(on_log, NULL);
    parser->read(text, size - start);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

/* With FUZZ_PARSER set, the inputs of the other parsers are passed over. */
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    const Parser *parser = fuzz_parser(input, size);

    if (parser && g_str_equal(parser->name, getenv("FUZZ_PARSER") ?: parser->name))
        fuzz_one(parser, input, size);
    return 0;
}

const char *fuzz_file(const char *text, size_t size)
{
    static int fd = -1;
    static char path[32];

    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        g_snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    g_assert_true(ftruncate(fd, size) == 0);
    g_assert_true(pwrite(fd, text, size, 0) == (ssize_t)size);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return walk->level > 0 ? remove(path) : 0;
}

void fuzz_empty_folder(void)
{
    g_assert_true(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static void remove_folder(void)
{
    fuzz_empty_folder();
    rmdir(folder);
}

const char *fuzz_folder(void)
{
    if (!folder) {
        folder = g_dir_make_tmp("fairslice-fuzz-XXXXXX", NULL);
        g_assert_nonnull(folder);
        g_assert_true(atexit(remove_folder) == 0);
    }
    return folder;
}

json_t *fuzz_json(const char *text, size_t size)
{
    return json_loadb(text, size, 0, NULL);
}

bool check_outcome(bool succeeded, GError **error)
{
    g_assert_true(succeeded == !*error);
    g_assert_true(succeeded || (*error)->message[0]);
    g_clear_error(error);
    return succeeded;
}

void check_printable(const char *text)
{
    g_assert_true(g_utf8_validate(text, -1, NULL));
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        g_assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
}
