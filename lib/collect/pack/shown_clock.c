/* Converts the machine's times to the command's, by the anchors that tie the two together. */
#include "collect/pack/shown_clock.h"

#include <time.h>

#include "base/file.h"
#include "base/units.h"

/* The kernel stamps files by a clock that lags by up to one tick. */
#define TICK (10 * MILLISECOND)
/* A replay may be far slower than its recording. Between two anchors the command's time passes so many times
 * more slowly than the machine's, so as not to overtake the next recorded reading. */
#define SLOWDOWN 1024

int64_t wall_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return file_time(now);
}

void shown_clock_init(struct shown_clock *clock, int64_t start)
{
    *clock = (struct shown_clock){0};
    vec_push(&clock->anchors, (struct clock_anchor){wall_clock() - TICK, start});
}

void shown_clock_cleanup(struct shown_clock *clock)
{
    free(clock->anchors.at);
    set_cleanup(&clock->stamps);
}

int64_t shown_clock_latest(const struct shown_clock *clock)
{
    return clock->anchors.at[clock->anchors.count - 1].shown;
}

void shown_clock_advance(struct shown_clock *clock, int64_t shown)
{
    if (shown > shown_clock_latest(clock))
        vec_push(&clock->anchors, (struct clock_anchor){wall_clock(), shown});
}

bool shown_clock_has_stamped(const struct shown_clock *clock, int64_t mtime)
{
    return (mtime >= clock->anchors.at[0].real && mtime <= wall_clock()) ||
           set_has(&clock->stamps, KEY(mtime));
}

int64_t shown_clock_convert(const struct shown_clock *clock, int64_t mtime)
{
    size_t low = 0, high = clock->anchors.count;
    if (set_has(&clock->stamps, KEY(mtime)))
        return mtime;

    /* The anchor at `low` is at or before the stamp, and any at `high` is after it. */
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        if (clock->anchors.at[middle].real <= mtime)
            low = middle;
        else
            high = middle;
    }

    int64_t shown = clock->anchors.at[low].shown + (mtime - clock->anchors.at[low].real) / SLOWDOWN;
    return high < clock->anchors.count ? MIN(shown, clock->anchors.at[high].shown) : shown;
}

void shown_clock_note_stamp(struct shown_clock *clock, int64_t mtime)
{
    set_add(&clock->stamps, KEY(mtime));
}
