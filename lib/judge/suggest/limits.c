/* Learns limits that catch a large regression, and that no busy machine reaches: max-memory, max-time and
 * no-leak. */
#include "judge/suggest/gate.h"

#include <inttypes.h>

#include "base/units.h"

#define MEMORY_MARGIN (64 * MIB)
/* What is added for the compilers of a cold build, if the runs have not shown them. */
#define COLD_BUILD_MEMORY GIB
#define TIME_FACTOR 10
#define TIME_MARGIN MINUTE

/* no-leak takes this many runs, each long enough and this far from the 4 MB of growth at which it fails. */
#define LEAK_RUNS 3
#define LEAK_DURATION SECOND
#define LEAK_GROWTH_LIMIT MIB

/* Evidence can hold any figure, and no sum of those below this overflows. */
#define FIGURE_LIMIT (UINT64_C(1) << 56)

/* The least and the greatest of a figure over the runs. */
struct spread {
    uint64_t least, most;
};

static void spread_add(struct spread *spread, uint64_t figure)
{
    figure = MIN(figure, FIGURE_LIMIT);
    spread->least = MIN(spread->least, figure);
    spread->most = MAX(spread->most, figure);
}

/* Rounds up to a number of units that has two significant digits, so that it reads as a choice. */
static uint64_t round_up(uint64_t figure, uint64_t unit)
{
    uint64_t count = howmany(figure, unit), step = 1;

    while (count > 100 * step)
        step *= 10;
    return roundup(count, step);
}

void learn_limits(struct gate *gate)
{
    struct spread certain_peak = {.least = FIGURE_LIMIT}, possible_peak = certain_peak;
    struct spread duration = certain_peak, growth = certain_peak;

    vec_each(run, gate->runs) {
        const struct model *model = run_model(run);

        spread_add(&certain_peak, model->memory.peak_lower_bound);
        spread_add(&possible_peak, memory_peak_upper_bound(&model->memory));
        spread_add(&duration, (uint64_t)model->end->end.duration);
        spread_add(&growth, model->memory.most_growth);
    }

    bool only_warm = gate->builds && !gate->compiles;
    if (only_warm)
        gate_warn(gate, "No run compiled anything, so what a cold build needs is not known: changes-only "
                        "may lack its outputs, max-memory is a guess, and there is no max-time. Add a run "
                        "from a clean checkout.");

    /* A limit between the two bounds of a peak would be UNKNOWN, so it must clear the upper one. The next run
     * may be as far above the highest as that is above the lowest. */
    uint64_t memory = MAX(2 * certain_peak.most, possible_peak.most * 3 / 2) + MEMORY_MARGIN;
    if (!gate->builds)
        memory += possible_peak.most - possible_peak.least;
    if (only_warm)
        memory += COLD_BUILD_MEMORY;
    if (!gate_offer(gate, "max-memory %" PRIu64 "M", round_up(memory, MIB)))
        gate_warn_refused(gate, "max-memory");

    if (!only_warm)
        gate_offer(gate, "max-time %" PRIu64 "m",
                   round_up(TIME_FACTOR * duration.most + TIME_MARGIN, MINUTE));

    /* Runners and builders hold on to what they have done, so whether they seem to leak is chance. */
    if (!gate->tests && !gate->builds && gate->runs->count >= LEAK_RUNS && duration.least >= LEAK_DURATION &&
        growth.most < LEAK_GROWTH_LIMIT)
        gate_offer(gate, "no-leak");
}
