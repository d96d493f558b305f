/* Claims about memory, and about which code ran: no-leak, max-memory and called. */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/glob.h"
#include "base/text.h"

/* A longer name is not matched, which bounds the recursion in names_function(). */
#define FUNCTION_NAME_LIMIT (4 * KIB)

void judge_no_leak(struct finding *finding, const struct claim *claim)
{
    const struct memory *memory = &finding->model->memory;
    const struct growth *leak = &memory->leak;
    const struct event *end = finding->model->end;

    /* Brief growth in a helper that soon exits is harmless. If it took over a quarter of the run, it might
     * have gone on with more work. */
    if (!leak->to && memory->brief.to && end && memory->brief.active_time > end->end.duration / 4) {
        conclude(finding, RESULT_UNKNOWN, "%s grew from %s to %s, but %s of work is too short to tell a leak",
                 format_command(finding, memory->brief.exec), show_size(memory->brief.from).text,
                 show_size(memory->brief.to).text, show_duration(memory->brief.active_time).text);
        advise(finding, "give it more repeated work");
        return;
    }
    if (!leak->to) {
        conclude(finding, RESULT_PASS,
                 "no process kept growing; over its second half, none grew by more than %s",
                 show_size(memory->most_growth).text);
        return;
    }

    finding->needs_undropped = ASPECT_MEMORY; /* the dropped events could be the releases */
    conclude(finding, RESULT_FAIL,
             "%s kept growing to the end: from %s to %s %s in %s of work, with %s allocations from the "
             "kernel and %s releases",
             format_command(finding, leak->exec), show_size(leak->from).text, show_size(leak->to).text,
             leak->resident ? "resident" : "mapped", show_duration(leak->active_time).text,
             show_count(leak->allocations).text, show_count(leak->releases).text);
    advise(finding, "free what each round of work allocates, or bound the cache that keeps it");
    cite_witness(finding, leak->exec);
    cite_witness(finding, memory->largest);
}

void judge_max_memory(struct finding *finding, const struct claim *claim)
{
    const struct memory *memory = &finding->model->memory;
    struct shown least = show_size(memory->peak_lower_bound);
    struct shown most = show_size(memory_peak_upper_bound(memory));

    cite(finding, memory->largest);
    if (memory->peak_lower_bound >= (uint64_t)claim->number) {
        conclude(finding, RESULT_FAIL, "the peak was %s%s", streq(least.text, most.text) ? "" : "at least ",
                 least.text);
        advise(finding, "hold less at once: stream the data, or run fewer processes together");
        cite_witness(finding, memory->largest);
        return;
    }

    conclude(finding,
             memory_peak_upper_bound(memory) < (uint64_t)claim->number ? RESULT_PASS : RESULT_UNKNOWN,
             "the peak was ");
    if (streq(least.text, most.text))
        add_reason(finding, "%s", most.text);
    else
        add_reason(finding, "between %s and %s, depending on how the processes' own peaks fell together",
                   least.text, most.text);
    advise(finding, "claim a limit outside that range");
}

/* The compiler's copies of a function are named NAME.part.0, NAME.cold and so on; C++ adds its scopes. */
static bool names_function(const char *pattern, const char *name)
{
    AUTO_FREE char *plain = xmemdup(name, strcspn(name, "."));
    const char *scope = strstr(name, "::");
    return glob_match_word(pattern, name) || glob_match_word(pattern, plain) ||
           (scope && names_function(pattern, scope + 2));
}

/* In a script, what comes before a dot is a package, a class or an enclosing function. */
static bool names_script_function(const char *pattern, const char *name)
{
    const char *dot = strchr(name, '.');
    return glob_match_word(pattern, name) || (dot && names_script_function(pattern, dot + 1));
}

static bool names_cost(const char *pattern, const struct cost *cost)
{
    return cost->in_script ? names_script_function(pattern, cost->name) : names_function(pattern, cost->name);
}

void judge_called(struct finding *finding, const struct claim *claim)
{
    const struct samples *samples = &finding->model->samples;
    const struct cost *best = NULL;

    map_each(entry, &samples->functions) {
        const struct cost *cost = entry->value;
        bool has_symbol = *cost->name != '[';

        if (has_symbol && strlen(cost->name) < FUNCTION_NAME_LIMIT && (!best || cost->total > best->total) &&
            names_cost(claim->word, cost))
            best = cost;
    }

    if (best) {
        conclude(finding, RESULT_PASS, "%s of %s is on the stack in %" PRIu64 " of %" PRIu64 " CPU sample%s",
                 format_path(finding, best->name), format_path(finding, best->library), best->total,
                 samples->count, plural(samples->count));
        finding->witnessed = true; /* by the samples, of which the model keeps only the counts */
        return;
    }

    finding->needs_complete = ASPECT_SAMPLES;
    conclude(finding, RESULT_UNKNOWN,
             "it is in none of %" PRIu64
             " CPU sample%s, which miss a function that is short, inlined or without a symbol",
             samples->count, plural(samples->count));
    advise(finding, "raise --frequency, or give it more work");
}
