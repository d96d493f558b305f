/* Builds and formats the JSON result of an iteration. */
#include "run/loop/progress.h"

#include "base/json.h"
#include "base/text.h"

static const char *const stage_names[] = {
    [LOOP_STAGE_GENERATE] = "generate",
    [LOOP_STAGE_BUILD] = "build",
    [LOOP_STAGE_RUN] = "run",
};

static bool array_has(const json_t *array, const json_t *value)
{
    json_each(item, array)
        if (json_equal(item, value))
            return true;
    return false;
}

/* Returns a new array of the items of `array` that are not in `others`. */
static json_t *without(const json_t *array, const json_t *others)
{
    json_t *rest = json_array();

    json_each(item, array)
        if (!array_has(others, item))
            json_array_append(rest, item);
    return rest;
}

static void add_verdicts(json_t *result, const json_t *failing_before, const events *verdicts)
{
    json_t *all = json_array(), *failing = json_array();
    vec_each(event, verdicts) {
        const struct verdict_fields *verdict = &(*event)->verdict;
        json_t *claim = json_text(bytes_of(verdict->claim));
        if (result_of(verdict->result) != RESULT_PASS)
            json_array_append(failing, claim);
        json_array_append_new(all, json_pack("{s:o, s:s, s:o}", "claim", claim, "result", verdict->result,
                                             "reason", json_text(bytes_of(verdict->reason))));
    }

    json_object_set_new(result, "verdicts", all);
    json_object_set_new(result, "failing", failing);
    json_object_set_new(result, "fixed", without(failing_before, failing));
    json_object_set_new(result, "regressed",
                        failing_before ? without(failing, failing_before) : json_array());
}

static const char *outcome_name(const struct loop_attempt *attempt)
{
    if (attempt->problem || !attempt->verdicts)
        return "error";

    struct tally tally = tally_verdicts(attempt->verdicts);
    if (tally.failed)
        return "fail";
    return tally.unknown ? "unknown" : "pass";
}

/*
 * Returns the number of the first iteration that had the same code, or 0. An iteration whose generator failed
 * has no code of its own.
 */
static size_t find_repeated(const json_t *earlier, const struct loop_attempt *attempt)
{
    if (attempt->stage == LOOP_STAGE_GENERATE)
        return 0;

    for (size_t i = 0; i < json_array_size(earlier); i++) {
        const json_t *other = json_array_get(earlier, i);
        if (!streq(member_text(other, "stage") ?: "", stage_names[LOOP_STAGE_GENERATE]) &&
            streq(member_text(other, "digest") ?: "", attempt->digest))
            return i + 1;
    }
    return 0;
}

json_t *progress_result(const json_t *earlier, const struct loop_attempt *attempt)
{
    json_t *result =
        json_pack("{s:I, s:s, s:s, s:s, s:s, s:s*}", "iteration", (json_int_t)json_array_size(earlier) + 1,
                  "digest", attempt->digest, "result", outcome_name(attempt), "stage",
                  stage_names[attempt->stage], "bundle", attempt->bundle, "problem", attempt->problem);

    size_t repeated = find_repeated(earlier, attempt);
    if (repeated)
        json_object_set_new(result, "repeats", json_integer((json_int_t)repeated));

    /* Compare with the latest iteration that was judged. */
    const json_t *failing_before = NULL;
    json_each(other, earlier)
        failing_before = json_object_get(other, "failing") ?: failing_before;
    if (attempt->verdicts)
        add_verdicts(result, failing_before, attempt->verdicts);

    json_object_set_new(result, "feedback", json_text(attempt->feedback));
    return result;
}

bool progress_passed(const json_t *result)
{
    return streq(member_text(result, "result") ?: "", "pass");
}

void progress_line(struct buf *out, const json_t *result)
{
    static const char *const lists[] = {"fixed", "regressed", "failing"};
    buf_printf(out, "iteration %d, code %.12s: %s", (int)member_number(result, "iteration", 0),
               member_text(result, "digest"), member_text(result, "result"));
    if (member_text(result, "problem"))
        buf_printf(out, ": %s", member_text(result, "problem"));
    if (json_object_get(result, "repeats"))
        buf_printf(out, "; the generator repeats iteration %d", (int)member_number(result, "repeats", 0));
    buf_char(out, '\n');

    for (size_t i = 0; i < LENGTH(lists); i++) {
        AUTO(strings) strings texts = {0};
        member_list(result, lists[i], &texts);
        vec_each(text, &texts) {
            buf_printf(out, "  %-10s ", lists[i]);
            text_escape(out, bytes_of(*text));
            buf_char(out, '\n');
        }
    }
}

static void add_claims(struct buf *out, const char *title, const json_t *list)
{
    if (json_array_size(list))
        buf_puts(out, title);
    json_each(claim, list)
        buf_printf(out, "- %s\n", json_string_value(claim) ?: "");
}

void progress_prompt(struct buf *out, const char *task, const claims *list, const strings *command,
                     const json_t *last)
{
    buf_printf(out, "# Task\n%s\n\nIt will be run as:",
               task ? task : "Write or revise the program in this directory so that the claims hold.");
    vec_each(word, command) {
        buf_char(out, ' ');
        text_shell_word(out, *word);
    }

    buf_puts(out, "\n\n# Claims\nThese are checked against what the kernel sees it do, not what it prints. "
                  "You cannot change them.\n");
    vec_each(claim, list)
        buf_printf(out, "- %s\n", (*claim)->text);
    if (!last)
        return;

    json_auto_t *still = without(json_object_get(last, "failing"), json_object_get(last, "regressed"));
    buf_printf(out, "\n# Attempt %d\n", (int)member_number(last, "iteration", 0));
    if (json_object_get(last, "repeats"))
        buf_printf(out, "Its code was the same as in attempt %d. Try something different.\n",
                   (int)member_number(last, "repeats", 0));
    add_claims(out, "Fixed:\n", json_object_get(last, "fixed"));
    add_claims(out, "Still failing:\n", still);
    add_claims(out, "Regressed:\n", json_object_get(last, "regressed"));
    buf_printf(out, "\n%s", member_text(last, "feedback") ?: "");
}
