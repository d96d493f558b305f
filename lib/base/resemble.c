/* Recognises file names that were probably mistyped, for "did you mean" hints. */
#include "base/resemble.h"

#include <ctype.h>

#include "base/text.h"

/* Unrelated short names often differ by one letter, such as .env and .venv, or lib and lid. */
#define SHORTEST_FOR_ONE_LETTER 5
/* A final s counts as a plural only after this many characters. */
#define SHORTEST_SINGULAR 3

/* Appends the name without the differences that RESEMBLES_IN_FORM allows. */
static char *normalize_name(struct buf *out, const char *name)
{
    if (*name == '.')
        name++;

    for (const char *at = name; *at; at++) {
        char c = (char)tolower((uint8_t)*at);
        bool plural_ending = c == 's' && at - name >= SHORTEST_SINGULAR && isalpha((uint8_t)at[-1]) &&
                             (!at[1] || at[1] == '.');
        if (!plural_ending)
            buf_char(out, (char)(c == '_' || c == ' ' ? '-' : c));
    }
    return buf_text(out);
}

/*
 * Whether name[at] is a digit or a one-letter extension. Names such as main.c and main.h differ on purpose.
 */
static bool is_deliberate(const char *name, size_t at)
{
    return isdigit((uint8_t)name[at]) || (at && name[at - 1] == '.' && name[at] && !name[at + 1]);
}

enum resemblance names_resemble(const char *typed, const char *actual)
{
    AUTO(buf) struct buf typed_form = {0};
    AUTO(buf) struct buf actual_form = {0};

    if (streq(typed, actual))
        return RESEMBLES_NOT;
    if (streq(normalize_name(&typed_form, typed), normalize_name(&actual_form, actual)))
        return RESEMBLES_IN_FORM;
    if (text_edit_distance(typed, actual) != 1)
        return RESEMBLES_NOT;

    size_t at = 0;
    while (typed[at] && tolower((uint8_t)typed[at]) == tolower((uint8_t)actual[at]))
        at++;
    bool swapped = typed[at] && actual[at] && typed[at + 1] == actual[at] && typed[at] == actual[at + 1];
    if (is_deliberate(typed, at) || is_deliberate(actual, at) ||
        (!swapped && strlen(typed) < SHORTEST_FOR_ONE_LETTER))
        return RESEMBLES_NOT;
    return RESEMBLES_BY_ONE_LETTER;
}

bool name_is_part(const char *typed, const char *actual)
{
    if (starts_with(actual, typed))
        return actual[strlen(typed)] == ' ';
    return starts_with(typed, actual) && strchr(",;:| ", typed[strlen(actual)]);
}
