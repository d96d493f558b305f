/* Parses and formats numbers, sizes, durations and dates. */
#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "base/error.h"

#define SCALED_DIGIT_LIMIT 20
/* Any number with this many digits fits in an int64_t. */
#define NUMBER_DIGIT_LIMIT 18
/* Nanoseconds since 1970 overflow an int64_t in 2262. */
#define FIRST_YEAR 1970
#define LAST_YEAR 2260
#define TM_YEAR_BASE 1900

struct unit {
    const char *names; /* separated by spaces */
    int64_t factor;
};

static const struct unit sizes[] = {
    {"b byte bytes", 1}, {"k kb kib", KIB},        {"m mb mib", MIB},
    {"g gb gib", GIB},   {"t tb tib", 1024 * GIB}, {0},
};

static const struct unit durations[] = {
    {"s sec secs second seconds", SECOND},
    {"ns", 1},
    {"us", 1000},
    {"ms", MILLISECOND},
    {"m min mins minute minutes", MINUTE},
    {"h hour hours", HOUR},
    {"d day days", 24 * HOUR},
    {0},
};

static bool has_name(const char *names, const char *name)
{
    while (*names) {
        size_t length = strcspn(names, " ");
        if (length == strlen(name) && strncasecmp(names, name, length) == 0)
            return true;
        names += length;
        names += strspn(names, " ");
    }
    return false;
}

/* The unit that `name` stands for, or NULL. An empty name selects the first of `units`. */
static const struct unit *find_unit(const struct unit *units, const char *name)
{
    for (const struct unit *unit = units; unit->names; unit++)
        if (!*name || has_name(unit->names, name))
            return unit;
    return NULL;
}

/* Parses a decimal number, which may have a fraction, followed by an optional unit. */
static bool parse_scaled(const char *text, const struct unit *units, int64_t *value)
{
    __int128 mantissa = 0, divisor = 1;
    size_t digit_count = 0;
    for (bool in_fraction = false; digit_count < SCALED_DIGIT_LIMIT; text++) {
        if (*text == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!isdigit((uint8_t)*text))
            break;
        mantissa = mantissa * 10 + (*text - '0');
        if (in_fraction)
            divisor *= 10;
        digit_count++;
    }

    if (*text == ' ')
        text++;
    const struct unit *unit = find_unit(units, text);
    if (!digit_count || !unit)
        return false;

    __int128 scaled = mantissa * unit->factor / divisor;
    if (scaled > INT64_MAX / 2)
        return false;
    *value = (int64_t)scaled;
    return true;
}

int parse_number(const char *text, int64_t *number)
{
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > NUMBER_DIGIT_LIMIT || text[digits])
        return fail("'%s' is not a whole number", text);
    *number = strtoll(text, NULL, 10);
    return 0;
}

int parse_size(const char *text, int64_t *bytes)
{
    if (!parse_scaled(text, sizes, bytes))
        return fail("'%s' is not a size; write it like 512K, 64M or 1.5G", text);
    return 0;
}

int parse_duration(const char *text, int64_t *duration)
{
    if (!parse_scaled(text, durations, duration))
        return fail("'%s' is not a time; write it like 500ms, 1.5s or 2m", text);
    return 0;
}

/* Adds the decimal places of a second at `digits` to `*nanoseconds`, and returns their end. */
static const char *parse_fraction(const char *digits, int64_t *nanoseconds)
{
    for (int64_t place = SECOND / 10; isdigit((uint8_t)*digits); place /= 10)
        *nanoseconds += (*digits++ - '0') * place;
    return digits;
}

int parse_date(const char *text, int64_t *date)
{
    struct tm parts = {0}, zone = {0};
    int64_t fraction = 0;

    /* Each part after the day is optional. `at` becomes NULL at the first part that is malformed. */
    const char *at = strptime(text, "%Y-%m-%d", &parts);
    if (at && *at)
        at = strchr("Tt ", *at) ? strptime(at + 1, "%H:%M:%S", &parts) : NULL;
    if (at && (*at == '.' || *at == ','))
        at = parse_fraction(at + 1, &fraction);
    if (at && *at)
        at = strptime(at, "%z", &zone);

    int year = TM_YEAR_BASE + parts.tm_year;
    if (!at || *at || year < FIRST_YEAR || year > LAST_YEAR)
        return fail("'%s' is not a date; write it like 2026-01-31T14:05:00Z", text);
    *date = (timegm(&parts) - zone.tm_gmtoff) * SECOND + fraction;
    return 0;
}

struct shown show_count(uint64_t count)
{
    struct shown result = {0};
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

struct shown show_size(uint64_t bytes)
{
    struct shown result;
    double value = (double)bytes / 1024;
    const char *unit = "KMGTPE";
    for (; value >= 1024; unit++)
        value /= 1024;

    if (bytes < 1024)
        snprintf(result.text, sizeof(result.text), "%" PRIu64 " B", bytes);
    else
        snprintf(result.text, sizeof(result.text), "%.1f %cB", value, *unit);
    return result;
}

struct shown show_duration(int64_t duration)
{
    struct shown result;
    int64_t hundredths = duration / (MILLISECOND / 100);
    if (duration < SECOND)
        snprintf(result.text, sizeof(result.text), "%.4g ms", (double)hundredths / 100);
    else
        snprintf(result.text, sizeof(result.text), "%.2f s", (double)duration / SECOND);
    return result;
}

struct shown show_date(int64_t date)
{
    time_t second = date / SECOND;
    int64_t fraction = date % SECOND;
    if (fraction < 0) {
        second--;
        fraction += SECOND;
    }

    /*
     * gmtime_r() and strftime() are slow, and many events fall in the same second, so their result is cached.
     */
    static _Thread_local struct shown cached;
    static _Thread_local time_t cached_second;
    if (!cached.text[0] || second != cached_second) {
        struct tm parts;
        strftime(cached.text, sizeof(cached.text), "%Y-%m-%dT%H:%M:%S.000000000Z", gmtime_r(&second, &parts));
        cached_second = second;
    }

    /* Write the fraction over the zeros, from the last digit backwards. */
    struct shown result = cached;
    for (size_t end = strlen("2026-01-02T03:04:05.000000006"); fraction; fraction /= 10)
        result.text[--end] = (char)('0' + fraction % 10);
    return result;
}
