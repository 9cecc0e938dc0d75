/* Runs a fuzz target on each file in a folder, as a unit test. A finding aborts it. */
#include <stdio.h>

#include "harness.h"

static bool replay(const char *folder, const char *name, GHashTable *tried)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *input = NULL;
    size_t size = 0;

    fprintf(stderr, "Replaying %s\n", path);
    if (!g_file_get_contents(path, &input, &size, NULL))
        return false;

    const Parser *parser = fuzz_parser((uint8_t *)input, size);
    if (!parser)
        return false;
    fuzz_one(parser, (uint8_t *)input, size);
    g_hash_table_add(tried, (void *)parser);
    return true;
}

int main(int argc, char **argv)
{
    g_autoptr(GDir) inputs = argc == 2 ? g_dir_open(argv[1], 0, NULL) : NULL;
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    unsigned n_tests = 0;

    if (!inputs) {
        fprintf(stderr, "Usage: %s FOLDER\n", argv[0]);
        return EXIT_USAGE;
    }
    for (const char *name; (name = g_dir_read_name(inputs));)
        printf("%s %u - %s\n", replay(argv[1], name, tried) ? "ok" : "not ok", ++n_tests, name);
    /* ./dev fuzz knows the parsers by their inputs. */
    for (const Parser *parser = PARSERS; parser->name; parser++) {
        printf("%s %u - %s has an input\n", g_hash_table_contains(tried, parser) ? "ok" : "not ok",
               ++n_tests, parser->name);
    }
    printf("1..%u\n", n_tests);
    return 0;
}
