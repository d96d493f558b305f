#include "base/resemble.h"

#include <ctype.h>

#include "base/text.h"

/* Short names differ by one letter all the time: .env and .venv, or lib and lid. */
#define SHORTEST_FOR_ONE_LETTER 5

/* Appends the name without the differences that RESEMBLES_IN_FORM allows. */
static char *plain_form(struct buf *out, const char *name)
{
    name += *name == '.';
    for (const char *at = name; *at; at++) {
        char c = (char)tolower((uint8_t)*at);
        bool plural_ending =
            c == 's' && at - name >= 3 && isalpha((uint8_t)at[-1]) && (!at[1] || at[1] == '.');
        if (!plural_ending)
            buf_char(out, (char)(c == '_' || c == ' ' ? '-' : c));
    }
    return buf_text(out);
}

/* Numbered files and one-letter extensions, such as main.c and main.h, are told apart on purpose. */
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
    if (streq(plain_form(&typed_form, typed), plain_form(&actual_form, actual)))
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
