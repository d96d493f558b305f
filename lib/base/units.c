#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "base/error.h"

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
    {"m min mins minute minutes", 60 * SECOND},
    {"h hour hours", 3600 * SECOND},
    {"d day days", 86400 * SECOND},
    {0},
};

static bool has_name(const char *names, const char *name)
{
    for (size_t length; *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        if (length == strlen(name) && strncasecmp(names, name, length) == 0)
            return true;
    }
    return false;
}

/* A decimal number and one of the units, of which the first is the default. */
static bool parse_scaled(const char *text, const struct unit *unit, int64_t *value)
{
    __int128 digits = 0, scale = 1;
    size_t count = 0;
    for (bool fraction = false; count < 20; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
            continue;
        }
        if (!isdigit((uint8_t)*text))
            break;
        digits = digits * 10 + (*text - '0');
        scale *= fraction ? 10 : 1;
        count++;
    }
    text += *text == ' ';
    while (*text && unit->names && !has_name(unit->names, text))
        unit++;
    if (!count || !unit->names || digits * unit->factor / scale > INT64_MAX / 2)
        return false;
    *value = (int64_t)(digits * unit->factor / scale);
    return true;
}

int parse_number(const char *text, int64_t *number)
{
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > 18 || text[digits])
        return fail("'%s' is not a whole number", text);
    *number = strtoll(text, NULL, 10);
    return 0;
}

int parse_size(const char *text, int64_t *bytes)
{
    return parse_scaled(text, sizes, bytes)
               ? 0
               : fail("'%s' is not a size; write it like 512K, 64M or 1.5G", text);
}

int parse_duration(const char *text, int64_t *duration)
{
    if (!parse_scaled(text, durations, duration))
        return fail("'%s' is not a time; write it like 500ms, 1.5s or 2m", text);
    return 0;
}

int parse_date(const char *text, int64_t *date)
{
    struct tm parts = {0}, zone = {0};
    const char *at = strptime(text, "%Y-%m-%d", &parts);
    int64_t fraction = 0;
    if (at && *at)
        at = strchr("Tt ", *at) ? strptime(at + 1, "%H:%M:%S", &parts) : NULL;
    if (at && (*at == '.' || *at == ','))
        for (int64_t place = SECOND / 10; isdigit((uint8_t) * ++at); place /= 10)
            fraction += (*at - '0') * place;
    if (at && *at)
        at = strptime(at, "%z", &zone);
    if (!at || *at || parts.tm_year < 70 || parts.tm_year > 360)
        return fail("'%s' is not a date; write it like 2026-01-31T14:05:00Z", text);
    *date = (timegm(&parts) - zone.tm_gmtoff) * SECOND + fraction;
    return 0;
}

struct shown show_count(uint64_t count)
{
    struct shown shown = {0};
    char digits[24], *out = shown.text;
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return shown;
}

struct shown show_size(uint64_t bytes)
{
    struct shown shown;
    double value = (double)bytes / 1024;
    const char *unit = "KMGTPE";
    for (; value >= 1024; unit++)
        value /= 1024;
    if (bytes < 1024)
        snprintf(shown.text, sizeof(shown.text), "%" PRIu64 " B", bytes);
    else
        snprintf(shown.text, sizeof(shown.text), "%.1f %cB", value, *unit);
    return shown;
}

struct shown show_duration(int64_t duration)
{
    struct shown shown;
    int64_t hundredths = duration / (MILLISECOND / 100);
    if (duration < SECOND)
        snprintf(shown.text, sizeof(shown.text), "%.4g ms", (double)hundredths / 100);
    else
        snprintf(shown.text, sizeof(shown.text), "%.2f s", (double)duration / SECOND);
    return shown;
}

struct shown show_date(int64_t date)
{
    /* Events come many to the second, and the calendar is the slow part. */
    static _Thread_local struct shown cached;
    static _Thread_local time_t cached_second;
    int64_t fraction = date % SECOND;
    time_t second = date / SECOND - (fraction < 0);
    fraction += fraction < 0 ? SECOND : 0;
    if (!cached.text[0] || second != cached_second) {
        struct tm parts;
        strftime(cached.text, sizeof(cached.text), "%Y-%m-%dT%H:%M:%S.000000000Z", gmtime_r(&second, &parts));
        cached_second = second;
    }
    struct shown shown = cached;
    for (int i = 28; fraction; i--, fraction /= 10)
        shown.text[i] = (char)('0' + fraction % 10);
    return shown;
}
