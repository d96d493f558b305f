#include "signal/engine/settings.h"

#include <strings.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"

#define LONGEST_HOLD (SECOND * 24 * 60 * 60)

static int apply(const strings *words, void *context)
{
    settings *all = context;
    struct suggestion suggestion = {.typed = words->at[0]};
    size_t index = 0;
    for (; detectors[index].name && strcasecmp(detectors[index].name, words->at[0]) != 0; index++)
        suggestion_offer(&suggestion, detectors[index].name);
    if (index >= all->count)
        return suggestion.best
                   ? fail("there is no signal '%s'; did you mean '%s'?", words->at[0], suggestion.best)
                   : fail("there is no signal '%s'", words->at[0]);
    struct setting *setting = &all->at[index];
    if (words->count == 2 && strcasecmp(words->at[1], "off") == 0)
        setting->off = true;
    else if (words->count == 3 && strcasecmp(words->at[1], "threshold") == 0)
        return parse_number(words->at[2], &setting->threshold) < 0 || !setting->threshold
                   ? fail("the threshold is a whole number above 0, of %s", detectors[index].measure)
                   : 0;
    else if (words->count != 3 || strcasecmp(words->at[1], "hold") != 0)
        return fail("after the signal comes 'threshold N', 'hold TIME' or 'off'");
    else if (parse_duration(words->at[2], &setting->hold) < 0)
        return -1;
    return setting->hold > LONGEST_HOLD || (detectors[index].windowed && setting->hold < SECOND)
               ? fail("the hold must be from %s to 24h", detectors[index].windowed ? "1s" : "0")
               : 0;
}

int settings_load(const char *path, settings *all)
{
    for (const struct detector *detector = detectors; detector->name; detector++)
        vec_push(all, detector->usual);
    return path ? words_each_line(path, apply, all) : 0;
}
