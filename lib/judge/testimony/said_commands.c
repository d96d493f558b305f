/* Makes claims of a command line that a message says was run. */
#include "judge/testimony/translation.h"

#include "base/expression.h"
#include "base/words.h"

/* These start no program of that name. */
static const char builtin[] =
    "^(?:cd|pushd|popd|export|source|\\.|set|unset|echo|printf|pwd|true|false|test|\\[|"
    "type|which|command|alias|ulimit|umask|wait|kill|read|exit|deactivate|nvm|conda)$";

static void claim_simple_command(const strings *words, size_t start, size_t end, bool succeeded,
                                 strings *lines)
{
    AUTO(buf) struct buf pattern = {0};

    while (start < end && expression_matches_text("^(?:\\w+=.*|time|exec)$", words->at[start]))
        start++;
    if (start == end || expression_matches_text(builtin, words->at[start]))
        return;

    for (size_t i = start; i < end && !expression_matches_text("^(?:\\d|&)?[<>]|^#", words->at[i]); i++) {
        if (pattern.size)
            buf_char(&pattern, ' ');
        words_quote(&pattern, words->at[i]);
    }

    char *arguments[] = {buf_text(&pattern), "successfully"};
    add_claim(lines, "executed", &(strings){.at = arguments, .count = succeeded ? 2 : 1});
}

void claim_command(const struct statement *statement, strings *lines)
{
    AUTO(strings) strings words = {0};
    const char *text = statement->command;

    /* What a shell would have made of these cannot be told from the words. */
    if (expression_matches_text("[$`{}~]|\\(|<\\w+>|(?:^|\\s)\\.\\.\\.|\u2026|^(?:for|while|if)\\s", text) ||
        words_split(&text, NULL, &words) < 0)
        return;

    bool succeeded = statement->succeeded && !strpbrk(statement->command, "|;");
    for (size_t start = 0, i = 0; i <= words.count; i++) {
        bool ends_list = i < words.count && ends_with(words.at[i], ";");
        if (i < words.count && !ends_list && !expression_matches_text("^(?:&&?|\\|[|&]?)$", words.at[i]))
            continue;

        if (ends_list)
            words.at[i][strlen(words.at[i]) - 1] = '\0';
        claim_simple_command(&words, start, ends_list && *words.at[i] ? i + 1 : i, succeeded, lines);

        /* What follows these may not have run. */
        if (i < words.count && (streq(words.at[i], "||") || (streq(words.at[i], "&&") && !succeeded)) &&
            lines->count)
            return;
        start = i + 1;
    }
}
