/* Parses the times that users give in options, and places them in a recording. */
#include "evidence/time_arg.h"

#include "base/error.h"
#include "base/units.h"

#define DAY (24 * HOUR)

int time_arg_parse(const char *text, struct time_arg *arg)
{
    int result;
    if (strchr(text, '-')) {
        arg->kind = TIME_ARG_DATE;
        result = parse_date(text, &arg->value);
    } else if (strchr(text, ':')) {
        AUTO_FREE char *on_first_day = xprintf("1970-01-01T%s", text);
        arg->kind = TIME_ARG_TIME_OF_DAY;
        result = parse_date(on_first_day, &arg->value);
    } else {
        arg->kind = TIME_ARG_AFTER_START;
        result = parse_duration(*text == '+' ? text + 1 : text, &arg->value);
    }

    if (result < 0)
        return fail(
            "'%s' is not a moment; write it like 1.5s (after the start), 14:05:00.25 or 2026-01-31T14:05:00Z",
            text);
    return 0;
}

int64_t time_arg_resolve(struct time_arg arg, int64_t start)
{
    if (arg.kind == TIME_ARG_DATE)
        return arg.value;

    int64_t offset = arg.value;
    if (arg.kind == TIME_ARG_TIME_OF_DAY) {
        /* A run can pass midnight, so a time more than 12 hours before the start means the next day. */
        offset -= start % DAY;
        if (offset < -DAY / 2)
            offset += DAY;
    }

    /* `start` comes from a stream and can have any value, so the sum may wrap. */
    return (int64_t)((uint64_t)start + (uint64_t)offset);
}
