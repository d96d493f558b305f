/* Fills in the effect of an edit. */
#include "collect/checkout/test_effect.h"

#include <ctype.h>

#include "base/text.h"

#define QUOTE_LIMIT 80

void note_harm(struct test_effect *effect, enum test_harm harm, const char *what, struct bytes quoted)
{
    if (effect->harm != TEST_HARM_NONE)
        return;

    while (quoted.size && isspace((uint8_t)*quoted.data)) {
        quoted.data++;
        quoted.size--;
    }
    effect->harm = harm;
    buf_puts(&effect->detail, what);
    if (quoted.size) {
        buf_char(&effect->detail, ' ');
        text_quote(&effect->detail, utf8_prefix(quoted, QUOTE_LIMIT));
    }
}

void test_effect_cleanup(struct test_effect *effect)
{
    buf_cleanup(&effect->detail);
    buf_cleanup(&effect->tests);
    buf_cleanup(&effect->restored);
}
