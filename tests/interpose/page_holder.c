/*
 * The daemon's side of one job's page, worked by hand. It answers each line of stdin with one.
 *
 * Usage: page_holder PATH widen|plain INDEX UUID [INDEX UUID]...
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "page/job_page.h"

static unsigned read_gpus(char **words, PageGpu *gpus)
{
    unsigned n_gpus = 0;

    for (; words[0] && words[1]; words += 2)
        gpus[n_gpus++] = (PageGpu){.index = strtoul(words[0], NULL, 10), .uuid = words[1]};
    return n_gpus;
}

static void print_hazards(const JobPage *page)
{
    g_autoptr(GArray) processes = job_page_processes(page);

    for (unsigned i = 0; i < processes->len; i++)
        for (uint32_t rest = g_array_index(processes, PageProcess, i).hazards; rest;
             rest &= rest - 1)
            printf("%s;", page_hazard_text(rest));
}

static void obey(JobPage *page, char **words)
{
    PageGpu gpus[PAGE_MAX_DEVICES];

    if (g_str_equal(words[0], "hold"))
        job_page_hold(page);
    else if (g_str_equal(words[0], "sleep"))
        job_page_sleep(page);
    else if (g_str_equal(words[0], "release"))
        job_page_release(page);
    else if (g_str_equal(words[0], "wanted"))
        printf("%d", job_page_wants_waking(page));
    else if (g_str_equal(words[0], "idle"))
        printf("%.9f", job_page_idle_s(page));
    else if (g_str_equal(words[0], "hazards"))
        print_hazards(page);
    else if (g_str_equal(words[0], "hold-offset"))
        printf("%zu", offsetof(Page, hold));
    else if (g_str_equal(words[0], "retarget") && read_gpus(words + 1, gpus) > 0)
        job_page_retarget(page, gpus);
    else
        g_error("no command %s", words[0]);
}

int main(int argc, char **argv)
{
    PageTerms terms = {.may_widen = g_str_equal(argv[2], "widen")};
    g_autoptr(GError) error = NULL;
    char line[1024];

    terms.n_gpus = read_gpus(argv + 3, terms.gpus);

    g_autoptr(JobPage) page = job_page_create(argv[1], &terms, geteuid(), &error);
    if (!page)
        g_error("%s", error->message);
    while (fgets(line, sizeof line, stdin)) {
        g_auto(GStrv) words = g_strsplit(g_strchomp(line), " ", 0);

        obey(page, words);
        putchar('\n');
        fflush(stdout);
    }
    return 0;
}
