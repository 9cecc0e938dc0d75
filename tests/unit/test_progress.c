/* Progress in output as real programs print it, and in the progress file. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>
#include <math.h>
#include <string.h>

#include "policy/progress.h"

#define NONE (-1.0)
#define BAR(label, count)                                                                          \
    "\r" label " 45%|\xe2\x96\x88\xe2\x96\x8c  | " count " [00:09<00:11,  4.9it/s]"
#define NESTED(count) "\n" BAR("", count) "\x1b[A"
#define KERAS_2(count) "\b\b\b\r" count " [=====>........] - ETA: 3s - loss: 0.5"
#define KERAS_3(count)                                                                             \
    "\b\b\r\x1b[1m" count "\x1b[0m \x1b[32m\xe2\x94\x81\xe2\x94\x81\x1b[0m\x1b[37m\xe2\x94\x81"    \
    "\x1b[0m \x1b[1m3s\x1b[0m 5ms/step - loss: 0.5"

typedef struct {
    const char *text;
    double fraction;
} Case;

static double read_in_pieces(const char *text, size_t size)
{
    Progress progress = {0};
    ProgressStream stream = {0};

    for (size_t at = 0, length = strlen(text); at < length; at += size)
        progress_feed(&progress, &stream, text + at, MIN(size, length - at));

    ProgressReading reading = progress_read(&progress);
    return reading.source ? reading.fraction : NONE;
}

static void expect(const char *text, double found, double wanted)
{
    g_autofree char *shown = g_strescape(text, NULL);

    if (fabs(found - wanted) > 1e-9)
        fail_msg("%s gave %g, not %g", shown, found, wanted);
}

/* Wherever the reads happen to end, the result is the same. */
static void check(const Case *cases)
{
    for (; cases->text; cases++) {
        for (size_t size = 1; size < 5000; size *= 4)
            expect(cases->text, read_in_pieces(cases->text, size), cases->fraction);
    }
}

static void steps_are_found_however_they_are_written(void **state)
{
    check((const Case[]){
        {"step 200/1000 loss 0.5\n", 0.2},
        {"2024/05/01 12:00:01 INFO train.py: Step: 2,000 / 10,000\r\n", 0.2},
        {"\x1b[1;32mSTEP\x1b[0m [20/100]\n", 0.2},
        {"global_step=2k/10k\n", 0.2},
        {"iteration      200/    1000 | consumed samples: 6400\n", 0.2},
        {"val_loss=0.3 lr=1e-4 step 20 of 100\n", 0.2},
        {"step 10/100\rstep 20/100", 0.2},
        {"step 21/100\nstep 20/100\n", 0.21},
        {"num_epochs: 10\nepoch: 90\nstep 20/100\n", 0.2},
        {"step 20/10", NONE},
        {"step 200/100\nstep 0/0\nstep 1/99999999999999999999999\n", NONE},
        {"accuracy 45/100\nfootstep 1/2\nbatch 3/10\n", NONE},
        {0},
    });
}

static void tqdm_bars_are_found(void **state)
{
    check((const Case[]){
        {BAR("", "0/100") BAR("", "45/100"), 0.45},
        {BAR("train_loader:", "0.00/1.20M") BAR("train_loader:", "300k/1.20M"), 0.25},
        {"\r 45% 45/100 [00:09<00:11,  4.9it/s]\n", 0.45},
        {BAR("", "10/100") "\n{'loss': 0.5, 'epoch': 0.12}\n" BAR("", "45/100"), 0.45},
        {BAR("", "0/7") "\r   \r" BAR("", "0/100") BAR("", "45/100"), 0.45},
        {BAR("", "0/4") NESTED("0/10") NESTED("9/10") BAR("", "1/4") NESTED("0/10") NESTED("5/10"),
         0.375},
        {0},
    });
}

static void a_very_wide_bar_keeps_its_numbers(void **state)
{
    g_autoptr(GString) text = g_string_new(" 45%|");

    for (int i = 0; i < 300; i++)
        g_string_append(text, "\xe2\x96\x88");
    g_string_append(text, "| 45/100 [00:09<00:11]\n");
    check((const Case[]){{text->str, 0.45}, {0}});
}

static void a_bar_within_an_epoch_is_combined_with_it(void **state)
{
    check((const Case[]){
        {"Epoch 1/10\n" KERAS_2("  1/400") KERAS_2("200/400"), 0.05},
        {"Epoch 1/10\n" KERAS_3("400/400") "\nEpoch 2/10\n" KERAS_3("  1/400") KERAS_3("100/400"),
         0.125},
        {"Epoch 1/4\n469/469 - 3s - loss: 0.5\nEpoch 2/4\n", 0.25},
        {BAR("Epoch 3/10:", "0/100") BAR("Epoch 3/10:", "50/100"), 0.25},
        {"Epoch [2/5], Step [300/600], Loss: 0.1\n", 0.3},
        {"Epoch 0/24\n" BAR("", "0/100") BAR("", "50/100"), 0.02},
        {BAR("", "100/100") "\nepoch 1/10 loss 0.5\n" BAR("", "0/100") BAR("", "50/100"), 0.15},
        {BAR("Epochs:", "0/10") BAR("Epochs:", "3/10") NESTED("0/8") NESTED("4/8"), 0.35},
        {"Epoch 2/10\n" BAR("", "100/100") "\n" BAR("", "0/20") BAR("", "2/20"), 0.2},
        {"epoch 1/3 step 10/300\nepoch 1/3 step 90/300\nepoch 2/3 step 120/300\n", 0.4},
        {"epoch 0 step 10/300\nepoch 0 step 90/300\nepoch 1 step 120/300\n", 0.4},
        {0},
    });
}

static void a_bar_of_one_epoch_is_not_taken_for_the_job(void **state)
{
    check((const Case[]){
        {BAR("Epoch 0:", "0/100") BAR("Epoch 0:", "45/100"), NONE},
        {"Epoch 1\n" BAR("", "0/100") BAR("", "45/100"), NONE},
        {"Epoch: [3][100/500] Loss 0.5\n", NONE},
        {KERAS_2("  1/400") KERAS_2("200/400"), NONE},
        {BAR("", "100/100") "\n" BAR("", "20/20") "\n" BAR("", "0/100") BAR("", "45/100"), NONE},
        {"step 50/100\nstep 100/100\nstep 50/100\n", NONE},
        {0},
    });
}

static void bars_of_other_work_are_passed_over(void **state)
{
    check((const Case[]){
        {"\rmodel.safetensors:  45%|#  | 45.0M/100M [00:09<00:11, 12.5MB/s]\n", NONE},
        {BAR("Downloading:", "1/4") "\n" BAR("Loading checkpoint shards:", "1/2") "\n", NONE},
        {BAR("Map (num_proc=4):", "1/4") "\n" BAR("Sanity Checking:", "1/2") "\n", NONE},
        {"step 20/100\n" BAR("Validation:", "5/500") "\neval step 3/700\n", 0.2},
        {"step 1/100\nstep 2/100\nstep 3/100\nstep 4/100\n" BAR("", "5/10") "\n", 0.04},
        {0},
    });
}

static void the_last_whole_report_in_the_file_counts(void **state)
{
    const Case cases[] = {
        {"37/100", 0.37},
        {"0.37\n", 0.37},
        {"0,37\n", 0.37},
        {"0,375\n", 0.375},
        {"3.7e-01\n", 0.37},
        {" 37 %\r\n", 0.37},
        {"37 100\n", 0.37},
        {"37\t100\n", 0.37},
        {"Step 3,700 of 10,000\n", 0.37},
        {"\xef\xbb\xbf"
         "37/100\n\n",
         0.37},
        {"1/100\n37/100\n38/10", 0.37},
        {"1/100\n37/100\n3/10", 0.37},
        {"1/100\r\n37/100", 0.37},
        {"37/100\nnonsense\n", 0.37},
        {"37\n", NONE},
        {"-1/100\n", NONE},
        {"1/0\n", NONE},
        {"nan\n", NONE},
        {"1e999\n", NONE},
        {"", NONE},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect(cases[i].text, progress_read_file(cases[i].text, strlen(cases[i].text)),
               cases[i].fraction);
}

static void any_output_gives_a_fraction_or_nothing(void **state)
{
    const char *words[] = {"epoch ", "step ", "/", "/",  "0",      "1",  "7", "99", "k",
                           "e",      ",",     ".", "\r", "\x1b[A", "\n", " ", "%",  "\xe2\x96\x88",
                           "b/s",    " [0:1<"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 200; round++) {
        Progress progress = {0};
        ProgressStream stream = {0};

        for (int i = 0; i < 1000; i++) {
            const char *word = words[g_rand_int_range(random, 0, G_N_ELEMENTS(words))];

            progress_feed(&progress, &stream, word, strlen(word));

            double fraction = progress_read(&progress).fraction;
            assert_true(fraction >= 0 && fraction <= 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_are_found_however_they_are_written),
        cmocka_unit_test(tqdm_bars_are_found),
        cmocka_unit_test(a_very_wide_bar_keeps_its_numbers),
        cmocka_unit_test(a_bar_within_an_epoch_is_combined_with_it),
        cmocka_unit_test(a_bar_of_one_epoch_is_not_taken_for_the_job),
        cmocka_unit_test(bars_of_other_work_are_passed_over),
        cmocka_unit_test(the_last_whole_report_in_the_file_counts),
        cmocka_unit_test(any_output_gives_a_fraction_or_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
