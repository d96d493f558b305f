/* The differences as text: the likely causes, what differs, and a last line that sums them up. */
#include "judge/diff/diff.h"

#include "base/text.h"
#include "evidence/pack/patch_text.h"

/* Without --inputs, only this many of the likely causes are listed. */
#define CAUSE_LIMIT 10

/* Values that together are longer than this get a line each. */
#define INLINE_VALUES_LIMIT 60

#define PATCH_INDENT "        "

#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_RESET "\033[0m"

/* Returns the character with which the difference's line begins. */
static char sign_of(const struct difference_fields *difference)
{
    enum difference_weight weight = difference_weight_of(difference->weight);

    if (weight == DIFFERENCE_WEIGHT_SHOWN)
        return ' ';
    if (weight == DIFFERENCE_WEIGHT_UNDECIDED)
        return '?';
    if (*difference->before && *difference->after)
        return '~';
    return *difference->after ? '+' : '-';
}

static const char *colour_of(char sign)
{
    switch (sign) {
    case ' ':
        return "";
    case '+':
        return COLOUR_GREEN;
    case '-':
        return COLOUR_RED;
    default:
        return COLOUR_YELLOW;
    }
}

static void add_escaped(struct buf *out, const char *prefix, const char *text)
{
    buf_puts(out, prefix);
    text_escape(out, bytes_of(text));
}

static void format_difference(struct buf *out, const struct difference_fields *difference, bool colour)
{
    char sign = sign_of(difference);
    bool both = *difference->before && *difference->after;

    buf_printf(out, "%s%c %-8s%s", colour ? colour_of(sign) : "", sign, difference->category,
               colour ? COLOUR_RESET : "");
    add_escaped(out, " ", difference->name);

    if (both && strlen(difference->before) + strlen(difference->after) > INLINE_VALUES_LIMIT) {
        add_escaped(out, "\n      was ", difference->before);
        add_escaped(out, "\n      now ", difference->after);
    } else {
        add_escaped(out, ": ", difference->before);
        add_escaped(out, both ? " -> " : "", difference->after);
    }
    buf_char(out, '\n');
}

static void add_with_patch(struct buf *out, const struct diff *diff, size_t index, bool colour)
{
    const struct event *patch = diff_patch(diff, index);

    format_difference(out, &diff->differences.at[index]->difference, colour);
    if (patch)
        patch_text(out, &patch->patch, PATCH_INDENT, colour ? PATCH_COLOURED : PATCH_PLAIN);
}

bool diff_text_lists(const struct diff *diff, size_t index)
{
    return index < CAUSE_LIMIT || index >= diff->cause_count ||
           difference_weight_of(diff->differences.at[index]->difference.weight) != DIFFERENCE_WEIGHT_SHOWN;
}

static void add_causes(struct buf *out, const struct diff *diff, bool colour)
{
    size_t left_out = 0;

    if (diff->cause_count)
        buf_puts(out, "Likely causes, the most likely first:\n");
    for (size_t i = 0; i < diff->cause_count; i++) {
        if (diff_text_lists(diff, i))
            add_with_patch(out, diff, i, colour);
        else
            left_out++;
    }

    if (left_out)
        buf_printf(out, "  and %zu more, which --inputs lists\n", left_out);
    if (diff->cause_count)
        buf_char(out, '\n');
}

/* Appends what a reader must know before taking two runs for the same. */
static void add_reservations(struct buf *out, const struct diff *diff)
{
    AUTO(strings) strings parts = {0};
    size_t possible = diff->cause_count - diff->certain_causes;

    if (diff->certain_causes)
        vec_push(&parts, xprintf("%zu input%s changed", diff->certain_causes, plural(diff->certain_causes)));
    if (possible)
        vec_push(&parts, xprintf("%zu input%s may have changed", possible, plural(possible)));
    if (diff->inputs_unknown)
        strings_add(&parts, "not all inputs could be compared");

    if (diff->output_differs)
        strings_add(&parts, "the output differs");
    else if (diff->output_unknown)
        strings_add(&parts, "not all output could be compared");
    else if (diff->output_reordered)
        strings_add(&parts, "the output is in another order");

    if (diff->races)
        vec_push(&parts, xprintf("processes raced for %zu file%s", diff->races, plural(diff->races)));

    for (size_t i = 0; i < parts.count; i++) {
        const char *joint = i + 1 < parts.count ? ", " : " and ";
        buf_printf(out, "%s%s", i ? joint : ", but ", parts.at[i]);
    }
}

void diff_text(struct buf *out, const struct diff *diff, bool colour)
{
    add_causes(out, diff, colour);
    for (size_t i = diff->cause_count; i < diff->differences.count; i++)
        add_with_patch(out, diff, i, colour);

    if (diff->patches_left_out)
        buf_printf(out,
                   "The diffs of %zu more file%s are past the limit; ks-cat --file prints any version.\n",
                   diff->patches_left_out, plural(diff->patches_left_out));
    if (diff->lookups_may_explain)
        buf_puts(out,
                 "No cause shows. A file that was only looked for could be one; record with --lookups.\n");
    if (diff->differing) {
        buf_printf(out, "The runs differ in %zu way%s.\n", diff->differing, plural(diff->differing));
    } else if (diff->undecided) {
        buf_puts(out, "No difference shows, but the evidence cannot rule one out.\n");
    } else {
        bool is_alike = !diff->certain_causes && !diff->output_differs;

        buf_puts(out, is_alike ? "The runs behaved the same" : "The runs took the same steps");
        add_reservations(out, diff);
        buf_puts(out, ".\n");
    }
}
