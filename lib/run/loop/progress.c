#include "run/loop/progress.h"

#include "base/json.h"
#include "base/text.h"

static bool array_has(const json_t *array, const json_t *value)
{
    size_t index;
    const json_t *item;
    json_array_foreach(array, index, item) if (json_equal(item, value)) return true;
    return false;
}

static json_t *without(const json_t *array, const json_t *others)
{
    size_t index;
    json_t *item, *rest = json_array();
    json_array_foreach(array, index, item) if (!array_has(others, item)) json_array_append(rest, item);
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
        json_array_append_new(all, json_pack("{sossso}", "claim", claim, "result", verdict->result, "reason",
                                             json_text(bytes_of(verdict->reason))));
    }
    json_object_update_new(result,
                           json_pack("{sosososo}", "verdicts", all, "failing", failing, "fixed",
                                     without(failing_before, failing), "regressed",
                                     failing_before ? without(failing, failing_before) : json_array()));
}

json_t *progress_result(const json_t *earlier, const struct attempt *attempt)
{
    struct tally tally = attempt->verdicts ? tally_verdicts(attempt->verdicts) : (struct tally){0};
    const char *outcome = attempt->problem || !attempt->verdicts ? "error"
                          : tally.failed                         ? "fail"
                          : tally.unknown                        ? "unknown"
                                                                 : "pass";
    json_t *result = json_pack("{sIssssssssss*}", "iteration", (json_int_t)json_array_size(earlier) + 1,
                               "digest", attempt->digest, "result", outcome, "stage", attempt->stage,
                               "bundle", attempt->bundle, "problem", attempt->problem);
    const json_t *other, *failing_before = NULL;
    size_t index;
    json_array_foreach(earlier, index, other)
    {
        failing_before = json_object_get(other, "failing") ?: failing_before;
        bool generated =
            !streq(attempt->stage, "generate") && !streq(member_text(other, "stage") ?: "", "generate");
        if (generated && json_equal(json_object_get(other, "digest"), json_object_get(result, "digest")) &&
            !json_object_get(result, "repeats"))
            json_object_set_new(result, "repeats", json_integer((json_int_t)index + 1));
    }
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
    size_t index;
    const json_t *claim;
    json_array_foreach(list, index, claim)
        buf_printf(out, "%s- %s\n", index ? "" : title, json_string_value(claim) ?: "");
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
