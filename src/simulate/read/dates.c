/* A date is taken apart into three numbers or a month's name, and then a time of day. */
#include "simulate/read/dates.h"

#include <math.h>
#include <string.h>

#include "simulate/read/fields.h"

#define DAY_S 86400.0
#define FIRST_EPOCH_S 1e8
#define SHEET_DAY_OF_1970 25569
#define LAST_SHEET_DAY 80000
#define JULIAN_DAY_OF_1970 719163
#define DIGITS "0123456789"

typedef struct {
    int numbers[3];
    int n_numbers;
    bool starts_with_year;
    int named_month; /* or 0 */
    bool has_dots;
} Parts;

DateOrder dates_guess_order(const char *text)
{
    bool day_first = g_regex_match_simple(
        "(?<![\\w/.-])(1[3-9]|[23]\\d)([/-])\\d\\d?\\2\\d\\d(\\d\\d)?[ T,]+\\d+:", text, 0, 0);
    bool month_first = g_regex_match_simple(
        "(?<![\\w/.-])\\d\\d?([/-])(1[3-9]|[23]\\d)\\1\\d\\d(\\d\\d)?[ T,]+\\d+:", text, 0, 0);

    if (day_first == month_first)
        return DATES_UNKNOWN;
    return day_first ? DATES_DAY_FIRST : DATES_MONTH_FIRST;
}

static int month_named(const char *word)
{
    static const char MONTHS[] = "janfebmaraprmayjunjulaugsepoctnovdec";

    for (size_t month = 0; month < 12; month++) {
        if (g_ascii_strncasecmp(word, MONTHS + 3 * month, 3) == 0)
            return (int)month + 1;
    }
    return 0;
}

static const char *read_digits(const char *text, int *number)
{
    size_t length = strspn(text, DIGITS);

    *number = 0;
    if (length < 1 || length > 4)
        return NULL;
    for (size_t i = 0; i < length; i++)
        *number = *number * 10 + (text[i] - '0');
    return text + length;
}

/* Returns what follows the day, or NULL. */
static const char *read_day(const char *text, Parts *parts)
{
    *parts = (Parts){.starts_with_year = strspn(text, DIGITS) == 4};
    for (int i = 0; i < 3 && text; i++) {
        parts->has_dots |= i > 0 && *text == '.';
        text += i > 0 ? strspn(text, "-/., ") : 0;
        if (!parts->named_month && (parts->named_month = month_named(text))) {
            while (g_ascii_isalpha(*text))
                text++;
        } else {
            text = read_digits(text, &parts->numbers[parts->n_numbers++]);
        }
    }
    return text;
}

bool dates_resembles(const char *text)
{
    Parts parts;

    /* Grouped thousands have three parts too, of which the last two have three digits. */
    return strlen(text) >= 6 && read_day(text, &parts) &&
           (parts.named_month || (parts.numbers[1] > 0 && parts.numbers[1] <= 31 &&
                                  strspn(text + strspn(text, DIGITS) + 1, DIGITS) <= 2));
}

static const char *read_zone(const char *text, double *seconds)
{
    int sign = *text == '-' ? -1 : 1, hours = 0, minutes = 0;

    if (*text == 'Z' || g_str_has_prefix(text, "UTC") || g_str_has_prefix(text, "GMT"))
        return text + (*text == 'Z' ? 1 : 3);
    if (*text != '+' && *text != '-')
        return text;

    const char *rest = read_digits(text + 1, &hours);
    if (rest && rest - text == 5) {
        minutes = hours % 100;
        hours /= 100;
    } else if (rest && *rest == ':') {
        rest = read_digits(rest + 1, &minutes);
    }
    *seconds -= sign * (hours * 3600 + minutes * 60);
    return hours < 24 && minutes < 60 ? rest : NULL;
}

static bool read_time_of_day(const char *text, double *seconds)
{
    int hour = 0, minute = 0, second = 0;

    *seconds = 0;
    text += strspn(text, "T_, ");
    if (!*text)
        return true;
    if (!(text = read_digits(text, &hour)) || *text != ':' ||
        !(text = read_digits(text + 1, &minute)) ||
        (*text == ':' && !(text = read_digits(text + 1, &second))))
        return false;
    if (*text == '.' || *text == ',') {
        for (size_t n = strspn(text + 1, DIGITS); n > 0; n--)
            *seconds = (*seconds + (text[n] - '0')) / 10;
        text += 1 + strspn(text + 1, DIGITS);
    }
    text += g_str_has_prefix(text, "\u202f") ? strlen("\u202f") : strspn(text, " ");

    bool is_afternoon = g_ascii_strncasecmp(text, "pm", 2) == 0;
    if (is_afternoon || g_ascii_strncasecmp(text, "am", 2) == 0) {
        if (hour > 12)
            return false;
        hour = hour % 12 + (is_afternoon ? 12 : 0);
        text += 2 + strspn(text + 2, " ");
    }
    *seconds += hour * 3600 + minute * 60 + second;
    text = read_zone(text, seconds);
    return text && !*text && hour < 24 && minute < 60 && second <= 60;
}

/* Puts the year, the month and the day in @ymd. Returns false if their order is in doubt. */
static bool arrange(const Parts *parts, DateOrder *order, int ymd[3])
{
    const int *n = parts->numbers;

    if (parts->named_month) {
        ymd[0] = n[!parts->starts_with_year];
        ymd[1] = parts->named_month;
        ymd[2] = n[parts->starts_with_year];
    } else if (parts->starts_with_year) {
        memcpy(ymd, n, 3 * sizeof *n);
    } else {
        if (*order == DATES_UNKNOWN && (parts->has_dots || n[0] > 12))
            *order = DATES_DAY_FIRST;
        else if (*order == DATES_UNKNOWN && n[1] > 12)
            *order = DATES_MONTH_FIRST;
        ymd[0] = n[2];
        ymd[1] = n[*order == DATES_DAY_FIRST];
        ymd[2] = n[*order != DATES_DAY_FIRST];
        if (*order == DATES_UNKNOWN && n[0] != n[1])
            return false;
    }
    if (ymd[0] < 100)
        ymd[0] += ymd[0] < 70 ? 2000 : 1900;
    return true;
}

static bool read_number_as_date(TableReader *table, int column, double *seconds)
{
    if (!table_number(table, column, NAN, seconds, NULL))
        return false;
    if (*seconds > SHEET_DAY_OF_1970 && *seconds < LAST_SHEET_DAY)
        *seconds = round((*seconds - SHEET_DAY_OF_1970) * DAY_S);
    return *seconds >= FIRST_EPOCH_S;
}

bool field_date(TableReader *table, int column, DateOrder *order, double *seconds, GError **error)
{
    const char *text = table_text(table, column);
    Parts parts;
    int ymd[3];

    if (!dates_resembles(text)) {
        if (read_number_as_date(table, column, seconds))
            return true;
    } else if (read_time_of_day(read_day(text, &parts), seconds)) {
        if (!arrange(&parts, order, ymd))
            return table_fail(table, column, error,
                              "in '%.40s' the day or the month could come first; add --dates dmy "
                              "or --dates mdy",
                              text);
        if (ymd[0] >= 1970 && ymd[1] <= 12 && ymd[2] <= 31 &&
            g_date_valid_dmy(ymd[2], ymd[1], ymd[0])) {
            GDate date;

            g_date_clear(&date, 1);
            g_date_set_dmy(&date, ymd[2], ymd[1], ymd[0]);
            *seconds += (g_date_get_julian(&date) - JULIAN_DAY_OF_1970) * DAY_S;
            return true;
        }
    }
    return table_fail(table, column, error,
                      "'%.40s' is not a date; write it like 2024-11-13T08:30:00", text);
}
