/* Collects from the table of runners what the recorder must keep for them. */
#include "judge/work/runners.h"

static void add_names(strings *names, const char *list)
{
    AUTO_FREE char *copy = xstrdup(list ?: "");

    for (char *rest = copy, *name; (name = strsep(&rest, " "));)
        if (*name && !strings_contain(names, name))
            strings_add(names, name);
}

void runners_variables(strings *names)
{
    /* With these, the tests can be run again as they were. */
    add_names(names, "PATH PYTHONPATH NODE_PATH LD_LIBRARY_PATH VIRTUAL_ENV CARGO_TARGET_DIR");

    add_names(names, test_program.narrowing_variables);
    for (const struct runner *runner = runners; runner->name; runner++) {
        add_names(names, runner->option_variables);
        add_names(names, runner->narrowing_variables);
    }
}

static void add_alternative(struct buf *pattern, const char *expression)
{
    if (expression && !strstr(buf_text(pattern), expression))
        buf_printf(pattern, "%s(?:%s)", pattern->size ? "|" : "", expression);
}

char *runners_line_pattern(void)
{
    struct buf pattern = {0};

    for (const struct runner *runner = runners; runner->name; runner++) {
        add_alternative(&pattern, runner->summary);
        add_alternative(&pattern, runner->tally);
    }
    return buf_take(&pattern);
}
