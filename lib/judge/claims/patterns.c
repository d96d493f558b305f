/* A PATTERN is a list of globs, one for each argument, in which ** stands for any number of arguments. */
#include "judge/claims/patterns.h"

#include "base/glob.h"
#include "base/path.h"
#include "judge/model/launchers.h"

/* Launchers can nest, as in "ld.so busybox sh script". */
#define LAUNCH_DEPTH_LIMIT 4

static enum match better_match(enum match a, enum match b)
{
    return a == MATCH_YES || b == MATCH_NO ? a : b;
}

bool may_match_redacted(const char *glob, const char *word)
{
    const char *mark = strstr(word, REDACTED_MARK);
    if (!mark || strstr(glob, REDACTED_MARK))
        return false;

    /* The text before the mark must agree with the text before the first wildcard. */
    size_t unredacted = (size_t)(mark - word);
    size_t literal = strcspn(glob, "*?[");
    if (strncmp(glob, word, MIN(unredacted, literal)) != 0)
        return false;

    /* A glob without wildcards must be long enough to have held a secret. */
    return glob[literal] || literal >= unredacted + SHORTEST_SECRET;
}

/* On a mismatch this backtracks to the latest **, and lets it take one more word. */
static enum match match_arguments(char *const *pattern, char *const *end, struct bytes argv, bool cut)
{
    char *const *retry_pattern = NULL;
    enum match certainty = MATCH_YES;
    const char *word = argv.data, *retry_word = NULL, *last = argv.data + argv.size;

    for (;;) {
        if (pattern < end && streq(*pattern, "**")) {
            pattern++;
            if (pattern == end)
                return certainty;
            retry_pattern = pattern;
            retry_word = word;
        } else if (word == last) {
            if (cut)
                return MATCH_MAYBE;
            return pattern == end ? certainty : MATCH_NO;
        } else if (pattern < end && glob_match_word(*pattern, word)) {
            pattern++;
            word += strlen(word) + 1;
        } else if (pattern < end && may_match_redacted(*pattern, word)) {
            certainty = MATCH_MAYBE;
            pattern++;
            word += strlen(word) + 1;
        } else if (retry_pattern) {
            pattern = retry_pattern;
            retry_word += strlen(retry_word) + 1;
            word = retry_word;
        } else {
            return MATCH_NO;
        }
    }
}

enum match match_words(const strings *pattern, struct bytes argv, const char *program, bool cut)
{
    if (streq(pattern->at[0], "**"))
        return match_arguments(pattern->at, pattern->at + pattern->count, argv, cut);
    if (!argv.size || !glob_match_word(path_basename(pattern->at[0]), path_basename(program ?: argv.data)))
        return MATCH_NO;

    size_t first = strlen(argv.data) + 1;
    return match_arguments(pattern->at + 1, pattern->at + pattern->count,
                           (struct bytes){argv.data + first, argv.size - first}, cut);
}

/* ldd has the loader list a program's libraries, and not run it. It asks for that with an environment
 * variable, which the evidence does not show. */
static bool is_started_by_ldd(const struct command *command)
{
    return command->starter && streq(path_basename(command->starter->exec.path), "ldd");
}

static enum match match_launched(const strings *pattern, struct bytes argv, const char *path, bool cut)
{
    enum match best = MATCH_NO;

    for (int depth = 0; depth < LAUNCH_DEPTH_LIMIT; depth++) {
        argv = inner_command_of(argv, depth ? "" : path).argv;
        if (!argv.size)
            break;
        best = better_match(best, match_words(pattern, argv, NULL, cut));
    }
    return best;
}

static enum match match_interpreted(const strings *pattern, const struct exec_fields *exec)
{
    AUTO(buf) struct buf argv = {0};

    buf_add(&argv, exec->interpreter.data, exec->interpreter.size);
    buf_add(&argv, exec->argv.data, exec->argv.size);
    return match_words(pattern, buf_bytes(&argv), NULL, exec->cut);
}

enum match match_command(const strings *pattern, const struct command *command)
{
    const struct exec_fields *exec = &command->exec->exec;
    enum match direct = match_words(pattern, exec->argv, NULL, exec->cut);

    if (exec->interpreter.size)
        return better_match(direct, match_interpreted(pattern, exec));
    if (is_started_by_ldd(command))
        return direct;
    return better_match(direct, match_launched(pattern, exec->argv, exec->path, exec->cut));
}

enum match match_command_or_file(const strings *pattern, const struct command *command)
{
    const struct exec_fields *exec = &command->exec->exec;
    const char *files[] = {exec->path, exec->requested};
    enum match best = match_command(pattern, command);

    for (size_t i = 0; i < LENGTH(files); i++)
        if (*files[i])
            best = better_match(best, match_words(pattern, exec->argv, files[i], exec->cut));
    return best;
}

strings pattern_open_ended(const strings *pattern)
{
    strings copy = {0};
    vec_each(word, pattern)
        strings_add(&copy, *word);
    if (!streq(pattern->at[pattern->count - 1], "**"))
        strings_add(&copy, "**");
    return copy;
}
