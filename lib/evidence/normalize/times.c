/*
 * A time in a program's results can be data, and a difference in data must not be hidden. So the form of a
 * time is not enough here. A moment must fall within the run, in some time zone. A duration must be no longer
 * than the run, and stand where programs report one.
 */
#include "evidence/normalize/times.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "base/random_name.h"
#include "base/units.h"

/* A program rounds its times, and reads the clock a little before or after the events that we have. */
#define SLACK_SECONDS 2
/* Time zones differ from UTC by at most 14 hours, and by a multiple of a quarter of an hour. */
#define LARGEST_ZONE_SECONDS (14 * 3600)
#define ZONE_STEP_SECONDS 900
#define DAY_SECONDS 86400
/* Only this many days of a long run are known. */
#define DAY_LIMIT 8
#define DATE_NOTATIONS "%Y-%m-%d|%Y/%m/%d|%Y%m%d|%a %b %e|%a %b %d|%b %e|%b %d|%a, %d %b %Y|%d %b %Y|%d/%b/%Y"
#define EPOCH_DIGITS 10
#define CONTEXT_WIDTH 24
#define LONGEST_NUMBER 24
#define BENCHMARK_LINE_WIDTH 80
#define MINUTE_DIGITS 4

void run_times_init(struct run_times *times, int64_t earliest, int64_t latest)
{
    *times = (struct run_times){
        .first = earliest / SECOND - SLACK_SECONDS,
        .last = latest / SECOND + SLACK_SECONDS,
        .duration = time_between(earliest, latest),
    };

    int64_t first_day = (times->first - LARGEST_ZONE_SECONDS) / DAY_SECONDS;
    int64_t last_day = MIN((times->last + LARGEST_ZONE_SECONDS) / DAY_SECONDS, first_day + DAY_LIMIT);
    for (int64_t day = first_day; day <= last_day; day++) {
        struct tm parts;
        char text[256];

        gmtime_r(&(time_t){day * DAY_SECONDS}, &parts);
        if (!strftime(text, sizeof(text), DATE_NOTATIONS, &parts))
            continue;
        for (char *rest = text, *date; (date = strsep(&rest, "|"));) {
            strings_add(&times->dates, date);
            if (day >= earliest / SECOND / DAY_SECONDS && day <= latest / SECOND / DAY_SECONDS)
                strings_add(&times->utc_dates, date);
        }
    }
}

void run_times_cleanup(struct run_times *times)
{
    strings_cleanup(&times->dates);
    strings_cleanup(&times->utc_dates);
}

static char character_at(struct bytes line, size_t at)
{
    return at < line.size ? line.data[at] : '\0';
}

static bool is_one_of(struct bytes line, size_t at, const char *set)
{
    return character_at(line, at) && strchr(set, line.data[at]);
}

static size_t count_digits(struct bytes line, size_t at)
{
    size_t count = 0;

    while (isdigit((uint8_t)character_at(line, at + count)))
        count++;
    return count;
}

/* The value of `count` digits, or -1 if they are not all there. */
static int64_t read_digits(struct bytes line, size_t at, size_t count)
{
    int64_t value = 0;

    for (size_t i = 0; i < count; i++) {
        if (!isdigit((uint8_t)character_at(line, at + i)))
            return -1;
        value = value * 10 + (line.data[at + i] - '0');
    }
    return value;
}

/* The length of a fraction, with one of the `marks` before it. */
static size_t match_fraction(struct bytes line, size_t at, const char *marks)
{
    size_t digits = is_one_of(line, at, marks) ? count_digits(line, at + 1) : 0;
    return digits ? digits + 1 : 0;
}

/* Moments. */

/* Whether a clock in some time zone showed this minute, and this second unless it is negative, during the
 * run. */
static bool is_within_run(const struct run_times *times, int64_t minute, int64_t second)
{
    int64_t first = second < 0 ? times->first - 59 : times->first;
    int64_t offset = (minute * 60 + MAX(second, 0) - first) % ZONE_STEP_SECONDS;

    return (offset + ZONE_STEP_SECONDS) % ZONE_STEP_SECONDS <= times->last - first;
}

/* After a date, a time of day may have any separator or none, and may lack its seconds. */
static size_t match_clock(const struct run_times *times, struct bytes line, size_t start, bool after_date)
{
    const char *separators = after_date ? ":-_" : ":";
    size_t step = is_one_of(line, start + 2, separators) ? 3 : 2;
    int64_t hour = read_digits(line, start, 2), minute = read_digits(line, start + step, 2);
    if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || (step == 2 && !after_date))
        return 0;

    size_t end = start + step + 2;
    int64_t second =
        step == 2 || is_one_of(line, end, separators) ? read_digits(line, start + 2 * step, 2) : -1;
    if ((second < 0 && !after_date) || !is_within_run(times, minute, second))
        return 0;

    if (second >= 0) {
        end += step;
        end += match_fraction(line, end, ".,_") ?: count_digits(line, end);
    }
    return end - start;
}

static size_t match_date(const struct run_times *times, struct bytes line, size_t at)
{
    vec_each(date, &times->dates) {
        if (**date != line.data[at])
            continue;

        size_t length = strlen(*date);
        if (length > line.size - at || memcmp(*date, line.data + at, length) != 0)
            continue;

        size_t gap = is_one_of(line, at + length, "T _-:");
        size_t clock = match_clock(times, line, at + length + gap, true);
        if (clock)
            return length + gap + clock;

        /* Without a time to confirm it, the day before or after may be the very mistake that is looked for.
         */
        if (!count_digits(line, at + length) && strings_contain(&times->utc_dates, *date))
            return length;
    }
    return 0;
}

static size_t match_epoch(const struct run_times *times, struct bytes line, size_t at)
{
    int64_t seconds = read_digits(line, at, EPOCH_DIGITS);
    if (seconds < 0 || seconds < times->first || seconds > times->last)
        return 0;

    /* Milliseconds, microseconds and nanoseconds each have three more digits. */
    size_t digits = count_digits(line, at);
    if ((digits - EPOCH_DIGITS) % 3 || digits > EPOCH_DIGITS + 9)
        return 0;
    return digits + match_fraction(line, at + digits, ".");
}

size_t run_times_match_moment(const struct run_times *times, struct bytes line, size_t at)
{
    static const char *const announcing[] = {"at", "time", NULL};

    if (islower((uint8_t)line.data[at]))
        return 0;

    /* In a long run every time of day fits some zone, so one without a date must stand where a log has it. */
    size_t clock = match_clock(times, line, at, false);
    if (clock && (!at || line.data[at - 1] == '[' || line_has_word_before(line, at, announcing)))
        return clock;
    return match_date(times, line, at) ?: match_epoch(times, line, at);
}

/* Durations. */

static bool token_is(struct bytes token, const char *word)
{
    return token.size == strlen(word) && strncasecmp(token.data, word, token.size) == 0;
}

bool line_has_word_before(struct bytes line, size_t at, const char *const *words)
{
    size_t start = at > CONTEXT_WIDTH ? at - CONTEXT_WIDTH : 0;
    while (start && start < at && is_token_character(line.data[start - 1]))
        start++;

    struct bytes rest = {line.data + start, at - start};
    for (struct bytes token; token_next(&rest, &token);)
        for (const char *const *word = words; *word; word++)
            if (token_is(token, *word))
                return true;
    return false;
}

/* Returns the length of a unit of time, with any space before it, and stores its nanoseconds. */
static size_t match_unit(struct bytes line, size_t at, double *unit)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"ns", 1},    {"us", 1e3},   {"ms", 1e6},     {"s", 1e9},
                 {"sec", 1e9}, {"secs", 1e9}, {"seconds", 1e9}};

    size_t space = is_one_of(line, at, " ");
    struct bytes word = {line.data + at + space, 0};
    while (word.size < LONGEST_NUMBER && is_token_character(character_at(line, at + space + word.size)))
        word.size++;

    for (size_t i = 0; i < LENGTH(units); i++) {
        if (token_is(word, units[i].name)) {
            *unit = units[i].nanoseconds;
            return space + word.size;
        }
    }
    return 0;
}

/* Test runners put a time in brackets after a test's name, or in a last column. */
static bool stands_apart(struct bytes line, size_t start, size_t end)
{
    if (start && is_one_of(line, start - 1, "(["))
        return is_one_of(line, end, ")]");

    size_t before = start;
    while (before && isblank((uint8_t)line.data[before - 1]))
        before--;
    bool in_column = before && (start - before > 1 || line.data[before] == '\t');
    return in_column && end == line.size && !is_one_of(line, before - 1, ":=");
}

static const char *const measuring[] = {"time", "took", "elapsed", "duration", NULL};
static const char *const leading[] = {"in", "after", "exception" /* of ctest */, NULL};

static bool has_text_at(struct bytes line, size_t at, const char *text)
{
    return line.size - at >= strlen(text) && memcmp(line.data + at, text, strlen(text)) == 0;
}

/*
 * Past a minute, a tool changes its notation: cargo to "1m 28s", Go to "1m28.5s" and Maven to "01:28 min". So
 * the same line can have either on a slower machine. `at` is at a number of `digits` digits.
 */
static size_t match_minutes(const struct run_times *times, struct bytes line, size_t at, size_t digits)
{
    size_t end = at + digits;
    bool has_colon = is_one_of(line, end, ":");
    if (digits > MINUTE_DIGITS || !is_one_of(line, end, "m:"))
        return 0;

    end += 1 + (!has_colon && is_one_of(line, end + 1, " "));
    size_t second_digits = count_digits(line, end);
    if (!second_digits || second_digits > 2)
        return 0;

    int64_t seconds = read_digits(line, at, digits) * 60 + read_digits(line, end, second_digits);
    const char *unit = has_colon ? " min" : "s";
    end += second_digits + match_fraction(line, end + second_digits, ".");
    if (!has_text_at(line, end, unit) || is_token_character(character_at(line, end + strlen(unit))))
        return 0;

    end += strlen(unit);
    bool is_measured = line_has_word_before(line, at, measuring) || line_has_word_before(line, at, leading) ||
                       stands_apart(line, at, end);
    return is_measured && seconds <= times->duration / SECOND ? end - at : 0;
}

/* Past a minute, pytest adds the same time again, as " (0:01:28)". */
static size_t match_repetition(struct bytes line, size_t at)
{
    const char *form = " (0:00:00)";

    for (size_t i = 0; form[i]; i++)
        if (form[i] == '0' ? !count_digits(line, at + i) : character_at(line, at + i) != form[i])
            return 0;
    return strlen(form);
}

/* Perl's Benchmark module, and so prove, prints "1 wallclock secs ( 0.03 usr 0.00 sys ... = 0.08 CPU)". */
static bool is_before_benchmark_label(struct bytes line, size_t at)
{
    static const char *const labels[] = {" wallclock secs", " usr", " sys", " cusr", " csys", " CPU)"};

    for (size_t i = 0; i < LENGTH(labels); i++)
        if (has_text_at(line, at, labels[i]))
            return memmem(line.data, MIN(line.size, BENCHMARK_LINE_WIDTH), labels[0], strlen(labels[0]));
    return false;
}

size_t run_times_match_duration(const struct run_times *times, struct bytes line, size_t at)
{
    static const char *const milliseconds[] = {"ms", NULL};

    size_t digits = count_digits(line, at);
    if (!digits)
        return 0;

    size_t in_minutes = match_minutes(times, line, at, digits);
    if (in_minutes)
        return in_minutes;

    size_t length = digits + match_fraction(line, at + digits, ".");
    if (is_before_benchmark_label(line, at + length))
        return length;

    double unit = SECOND;
    size_t end = at + length + match_unit(line, at + length, &unit);
    bool has_unit = end > at + length, has_fraction = length > digits;
    if (length > LONGEST_NUMBER || is_token_character(character_at(line, end)))
        return 0;

    /* A whole number alone is most likely a count, although a time that is too short to measure shows as 0.
     */
    if (!has_unit && !has_fraction && (digits > 1 || line.data[at] != '0'))
        return 0;

    bool precise = has_unit && (has_fraction || unit < SECOND);
    if (!line_has_word_before(line, at, measuring) &&
        !(precise && (stands_apart(line, at, end) || line_has_word_before(line, at, leading))))
        return 0;

    if (!has_unit && line_has_word_before(line, at, milliseconds))
        unit = MILLISECOND;
    AUTO_FREE char *number = xmemdup(line.data + at, length);
    if (strtod(number, NULL) * unit > (double)times->duration + 10 * MILLISECOND)
        return 0;
    return end - at + match_repetition(line, end);
}
