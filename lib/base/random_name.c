/* There is no telling that text is random, so this tests for the opposite: that a person could have chosen
 * it. */
#include "base/random_name.h"

#include <ctype.h>

/* A number that a person puts in a name, such as a year or the 256 of sha256, has at most this many digits.
 */
#define LONGEST_CHOSEN_NUMBER 4
/* A word may have this many consonants in a row, as "lengths" has. */
#define LONGEST_CONSONANT_RUN 4
/* Letters this few may be an abbreviation, which needs no vowel. */
#define LONGEST_ABBREVIATION 4
/* The words of a name in camel case are at least this long on average. */
#define SHORTEST_MEAN_WORD 3

bool token_next(struct bytes *rest, struct bytes *token)
{
    size_t start = 0;
    while (start < rest->size && !is_token_character(rest->data[start]))
        start++;
    if (start == rest->size)
        return false;

    size_t end = start;
    while (end < rest->size && is_token_character(rest->data[end]))
        end++;

    *token = (struct bytes){rest->data + start, end - start};
    *rest = (struct bytes){rest->data + end, rest->size - end};
    return true;
}

static bool is_pronounceable(struct bytes word)
{
    size_t vowels = 0, rare = 0, consonant_run = 0;

    for (size_t i = 0; i < word.size; i++) {
        int letter = tolower((uint8_t)word.data[i]);
        bool vowel = strchr("aeiouy", letter);

        vowels += vowel;
        rare += strchr("jqxz", letter) != NULL;
        consonant_run = vowel ? 0 : consonant_run + 1;
        if (consonant_run > LONGEST_CONSONANT_RUN)
            return false;
    }
    return word.size <= LONGEST_ABBREVIATION || (vowels && rare < 2);
}

/* A word of camel case ends before a capital that follows a small letter, or that begins the next word. */
static bool word_ends_before(struct bytes letters, size_t at)
{
    if (at == letters.size)
        return true;

    bool small_follows = at + 1 < letters.size && islower((uint8_t)letters.data[at + 1]);
    return isupper((uint8_t)letters.data[at]) && (islower((uint8_t)letters.data[at - 1]) || small_follows);
}

static bool reads_as_words(struct bytes letters)
{
    size_t words = 0, start = 0;

    for (size_t at = 1; at <= letters.size; at++) {
        if (!word_ends_before(letters, at))
            continue;
        if (!is_pronounceable((struct bytes){letters.data + start, at - start}))
            return false;
        words++;
        start = at;
    }
    return words == 1 || letters.size >= words * SHORTEST_MEAN_WORD;
}

bool token_looks_random(struct bytes token)
{
    if (token.size < RANDOM_PART_LENGTH)
        return false;

    struct bytes letters = token;
    while (letters.size && isdigit((uint8_t)letters.data[letters.size - 1]))
        letters.size--;
    if (token.size - letters.size > LONGEST_CHOSEN_NUMBER)
        return true;

    for (size_t i = 0; i < letters.size; i++)
        if (isdigit((uint8_t)letters.data[i]))
            return true;
    return !reads_as_words(letters);
}

bool name_looks_random(struct bytes name)
{
    for (struct bytes token; token_next(&name, &token);)
        if (token_looks_random(token))
            return true;
    return false;
}

void name_replace_random(struct buf *out, struct bytes name, const char *placeholder)
{
    const char *copied = name.data;

    for (struct bytes token; token_next(&name, &token);) {
        if (!token_looks_random(token))
            continue;
        buf_add(out, copied, (size_t)(token.data - copied));
        buf_puts(out, placeholder);
        copied = token.data + token.size;
    }
    buf_add(out, copied, (size_t)(name.data + name.size - copied));
}
