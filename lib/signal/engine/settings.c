/* Parses the thresholds file. */
#include "signal/engine/settings.h"

#include <strings.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"

#define LONGEST_HOLD (24 * HOUR)

/* Returns the index in detectors[], or -1. */
static int find_detector(const char *name)
{
    struct suggestion suggestion = {.typed = name};

    for (int i = 0; detectors[i].name; i++) {
        if (strcasecmp(detectors[i].name, name) == 0)
            return i;
        suggestion_offer(&suggestion, detectors[i].name);
    }

    if (suggestion.best)
        return fail("there is no signal '%s'; did you mean '%s'?", name, suggestion.best);
    return fail("there is no signal '%s'", name);
}

static int parse_threshold(const char *text, const struct detector *detector, struct setting *setting)
{
    if (parse_number(text, &setting->threshold) < 0 || !setting->threshold)
        return fail("the threshold is a whole number above 0, of %s", detector->measure);
    return 0;
}

static int parse_hold(const char *text, const struct detector *detector, struct setting *setting)
{
    if (parse_duration(text, &setting->hold) < 0)
        return -1;
    if (setting->hold > LONGEST_HOLD || (detector->windowed && setting->hold < SECOND))
        return fail("the hold must be from %s to 24h", detector->windowed ? "1s" : "0");
    return 0;
}

static int parse_line(const strings *words, void *context)
{
    settings *all = context;
    int index = find_detector(words->at[0]);
    if (index < 0)
        return -1;

    struct setting *setting = &all->at[index];
    if (words->count == 2 && strcasecmp(words->at[1], "off") == 0) {
        setting->off = true;
        return 0;
    }
    if (words->count == 3 && strcasecmp(words->at[1], "threshold") == 0)
        return parse_threshold(words->at[2], &detectors[index], setting);
    if (words->count == 3 && strcasecmp(words->at[1], "hold") == 0)
        return parse_hold(words->at[2], &detectors[index], setting);
    return fail("after the signal comes 'threshold N', 'hold TIME' or 'off'");
}

int settings_load(const char *path, settings *all)
{
    for (const struct detector *detector = detectors; detector->name; detector++)
        vec_push(all, detector->defaults);

    return path ? words_each_line(path, parse_line, all) : 0;
}
