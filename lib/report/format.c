/* Cuts dates and citations into the parts that reports show. */
#include "report/format.h"

#define DAY_LENGTH (sizeof("2026-01-02") - 1)
#define TIME_LENGTH (sizeof("03:04:05") - 1)
#define PRECISE_TIME_LENGTH (sizeof("03:04:05.000006") - 1)

struct shown show_day_and_time(int64_t date)
{
    struct shown shown = show_date(date);

    shown.text[DAY_LENGTH] = ' ';
    shown.text[DAY_LENGTH + 1 + TIME_LENGTH] = '\0';
    return shown;
}

static struct shown show_time(int64_t date, size_t length)
{
    struct shown whole = show_date(date), time = {0};

    memcpy(time.text, whole.text + DAY_LENGTH + 1, length);
    return time;
}

struct shown show_time_of_day(int64_t date)
{
    return show_time(date, TIME_LENGTH);
}

struct shown show_precise_time_of_day(int64_t date)
{
    return show_time(date, PRECISE_TIME_LENGTH);
}

/* What follows the first `separator`, or "" if there is none. */
static const char *after(const char *text, char separator)
{
    const char *found = strchr(text, separator);

    return found ? found + 1 : "";
}

const char *citation_without_date(const char *citation)
{
    return after(citation, ' ');
}

const char *citation_text(const char *citation)
{
    return after(citation_without_date(citation), ' ');
}

uint32_t citation_pid(const char *citation)
{
    return (uint32_t)strtoul(citation_without_date(citation), NULL, 10);
}

struct bytes citation_time(const char *citation)
{
    const char *time = after(citation, 'T');

    return (struct bytes){time, strnlen(time, PRECISE_TIME_LENGTH)};
}
