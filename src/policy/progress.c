/*
 * Which of a job's counters measures the whole job:
 *
 *     one that has gone on rising across epochs    done / total
 *     epochs, of a known number                    (finished + done / total of the inner) / number
 *     epochs, of an unknown number                 none
 *     no epochs                                    the outer counter, until it starts again
 *
 * A new counter takes the outer one's place, as the job's next phase, unless it is drawn beneath
 * that one, or is a smaller one that interrupts it.
 */
#include "policy/progress.h"

#include <string.h>

#define ESCAPE '\x1b'
/* A bar that is cleared when it ends does not show its last steps. */
#define NEARLY_DONE 0.9
#define ESTABLISHED_ADVANCES 3

enum {
    OUTSIDE_ESCAPE,
    AFTER_ESCAPE,
    IN_SEQUENCE,
};

static double part_of(const ProgressCounter *counter)
{
    return counter ? counter->done / counter->total : 0;
}

static ProgressCounter *find_counter(Progress *progress, const ProgressLine *line)
{
    for (unsigned i = 0; i < PROGRESS_MAX_COUNTERS; i++) {
        if (progress->counters[i].source == line->source &&
            progress->counters[i].total == line->total)
            return &progress->counters[i];
    }
    return NULL;
}

/* In place of the one that has been silent for longest. */
static ProgressCounter *add_counter(Progress *progress, const ProgressLine *line)
{
    ProgressCounter *oldest = NULL;

    for (unsigned i = 0; i < PROGRESS_MAX_COUNTERS; i++) {
        ProgressCounter *counter = &progress->counters[i];

        if (counter != progress->outer && counter != progress->inner &&
            (!oldest || counter->seen_at < oldest->seen_at))
            oldest = counter;
    }
    *oldest = (ProgressCounter){
        .source = line->source,
        .done = line->done,
        .total = line->total,
        .epoch = progress->epoch,
        .needs_epoch = line->needs_epoch,
    };
    return oldest;
}

static void take_epoch(Progress *progress, const ProgressLine *line)
{
    bool is_new = !progress->has_epochs || line->epoch != progress->epoch;
    bool is_midway = !is_new && progress->inner && part_of(progress->inner) < NEARLY_DONE;
    bool is_over = line->epoch_is_over && !is_midway;

    /* "epoch: 90" may be a setting, and "saved epoch 3" does not undo "epoch 4/10". */
    if (line->n_epochs == 0 &&
        (progress->n_epochs > 0 || (!progress->has_epochs && !line->source && line->epoch > 1)))
        return;
    if (is_new || (is_over && !progress->epoch_is_over)) {
        progress->inner = NULL;
        progress->epoch_is_over = is_over;
    }
    progress->has_epochs = true;
    progress->epoch = line->epoch;
    progress->n_epochs = line->n_epochs;
    /* A bar over the epochs starts with none finished, and is drawn again unchanged. */
    if (line->epoch == 0 && !(line->epoch_is_over && line->total == line->n_epochs))
        progress->counts_from_0 = true;
}

static bool holds_its_place(const ProgressCounter *outer, const ProgressCounter *other)
{
    return outer && outer->n_advances >= ESTABLISHED_ADVANCES && part_of(outer) < NEARLY_DONE &&
           (outer->total > other->total || outer->spans_epochs);
}

static void take_counter(Progress *progress, const ProgressLine *line, bool is_nested)
{
    ProgressCounter *counter = find_counter(progress, line);

    if (!counter)
        counter = add_counter(progress, line);
    /* Ranks that share an output trail each other by a step or two, which is no new start. */
    if (line->done < counter->done && line->done > counter->done / 2 && !counter->has_restarted)
        return;
    if (line->done < counter->done) {
        counter->has_restarted = true;
        counter->spans_epochs = false;
    } else if (line->done > counter->done) {
        counter->n_advances++;
        /* Not at the end, where two streams may tell of a new epoch and its bar out of order. */
        if (progress->epoch > counter->epoch && !counter->has_restarted && counter->done > 0 &&
            counter->n_advances > 1 && line->done < NEARLY_DONE * line->total)
            counter->spans_epochs = true;
    }
    counter->done = line->done;
    counter->epoch = progress->epoch;
    counter->seen_at = ++progress->n_lines;
    counter->is_nested |= is_nested;

    if (!progress->inner && (progress->has_epochs || counter->is_nested))
        progress->inner = counter;
    if (counter == progress->outer || counter->is_nested ||
        holds_its_place(progress->outer, counter))
        return;
    progress->outer = counter;
    if (!progress->has_epochs)
        progress->inner = NULL;
}

static void take_line(Progress *progress, const ProgressLine *line, bool is_nested)
{
    double outer_done = progress->outer ? progress->outer->done : 0;

    if (line->is_aside)
        return;
    if (line->has_epoch)
        take_epoch(progress, line);
    if (line->source)
        take_counter(progress, line, is_nested);
    if (!progress->has_epochs && progress->outer && progress->outer->done != outer_done)
        progress->inner = NULL;
}

static char lower(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

/* Returns whether @c has ended a line. What does not fit in the stream's text is left out. */
static bool take_byte(ProgressStream *stream, char c)
{
    if (c == '\n' || c == '\r' || c == '\b') {
        stream->escape = OUTSIDE_ESCAPE;
        return true;
    }
    if (c == ESCAPE) {
        stream->escape = AFTER_ESCAPE;
    } else if (stream->escape == AFTER_ESCAPE) {
        stream->escape = c == '[' ? IN_SEQUENCE : OUTSIDE_ESCAPE;
    } else if (stream->escape == IN_SEQUENCE) {
        stream->is_nested |= c == 'A';
        stream->escape = c >= '@' && c <= '~' ? OUTSIDE_ESCAPE : IN_SEQUENCE;
    } else if (c && stream->length < PROGRESS_MAX_LINE - 1) {
        /* A bar's blocks are many, and all alike: a wide one must leave room for its numbers. */
        const char *last = stream->text + stream->length;

        stream->text[stream->length++] = lower(c);
        if (stream->length >= 12 && (c & 0xc0) == 0x80 && memcmp(last - 11, last - 8, 9) == 0)
            stream->length -= 3;
    }
    return false;
}

static ProgressLine parse(ProgressStream *stream)
{
    stream->text[stream->length] = '\0';
    return progress_line_parse(stream->text);
}

void progress_feed(Progress *progress, ProgressStream *stream, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (take_byte(stream, bytes[i]) && stream->length > 0) {
            ProgressLine line = parse(stream);

            take_line(progress, &line, stream->is_nested);
            *stream = (ProgressStream){0};
        }
    }

    /* A bar's line ends only when the next is drawn. If its total is known, it was not cut short.
     */
    ProgressLine line = parse(stream);
    if (line.source ? find_counter(progress, &line) != NULL
                    : line.total > 0 && line.total == progress->n_epochs)
        take_line(progress, &line, stream->is_nested);
}

static ProgressReading read_epochs(const Progress *progress)
{
    double n_epochs = progress->n_epochs;
    double n_finished = progress->epoch - !progress->counts_from_0 + progress->epoch_is_over;

    /* Some print the last index in place of the number: "0/9", "0/24", "0/299". */
    if (progress->counts_from_0 && ((unsigned long long)n_epochs % 5 == 4 || n_finished > n_epochs))
        n_epochs++;

    double fraction = (n_finished + part_of(progress->inner)) / n_epochs;
    return (ProgressReading){PROGRESS_EPOCHS, fraction < 1 ? fraction : 1, -n_epochs};
}

ProgressReading progress_read(const Progress *progress)
{
    const ProgressCounter *outer = progress->outer;

    if (outer && outer->spans_epochs && outer->source != PROGRESS_KERAS)
        return (ProgressReading){outer->source, part_of(outer), outer->total};
    if (progress->n_epochs > 0)
        return read_epochs(progress);
    if (!outer || progress->has_epochs || outer->has_restarted || outer->needs_epoch)
        return (ProgressReading){PROGRESS_NONE};

    double fraction = (outer->done + part_of(progress->inner)) / outer->total;
    return (ProgressReading){outer->source, fraction < 1 ? fraction : 1, outer->total};
}

double progress_read_file(const char *bytes, size_t length)
{
    ProgressStream stream = {0};
    double fraction = -1;
    size_t last_length = 0;

    for (size_t i = 0; i <= length; i++) {
        /* A line without an end, and shorter than the one before, is still being written. */
        if (i < length ? take_byte(&stream, bytes[i]) : stream.length >= last_length) {
            stream.text[stream.length] = '\0';

            double found = progress_report_parse(stream.text);
            fraction = found < 0 ? fraction : found;
            last_length = found < 0 ? last_length : stream.length;
            stream.length = 0;
        }
    }
    return fraction;
}
