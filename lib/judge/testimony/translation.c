/*
 * The words of a message end up only in claims, which are matched against the evidence. Each claim is built
 * from quoted words and parsed like any other, so nothing in a message can become more than one claim.
 */
#include "judge/testimony/translation.h"

#include "base/words.h"
#include "judge/claims/claim.h"

/* A claim that does not parse, such as one with braces in a path, leaves its sentence unchecked. */
void add_claim(strings *lines, const char *kind, const strings *arguments)
{
    AUTO(buf) struct buf line = {0};
    AUTO(claims) claims parsed = {0};

    buf_puts(&line, kind);
    vec_each(word, arguments) {
        buf_char(&line, ' ');
        words_quote(&line, *word);
    }
    if (claims_parse(buf_text(&line), "the message", &(strings){0}, &parsed) == 0 && parsed.count == 1 &&
        !strings_contain(lines, parsed.at[0]->text))
        strings_add(lines, parsed.at[0]->text);
}

void add_simple_claim(strings *lines, const char *kind, const char *argument)
{
    add_claim(lines, kind, &(strings){.at = (char **)&argument, .count = argument != NULL});
}
