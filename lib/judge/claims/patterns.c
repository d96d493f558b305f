#include "judge/claims/patterns.h"

#include "base/path.h"
#include "judge/claims/finding.h"
#include "judge/model/launchers.h"

/* As in: ld.so busybox sh script. */
#define LAUNCH_DEPTH_LIMIT 4

static enum match match_arguments(char *const *pattern, char *const *end, struct bytes argv, bool cut)
{
    char *const *retry_pattern = NULL;
    enum match certainty = MATCH_YES;
    const char *word = argv.data, *retry_word = NULL, *last = argv.data + argv.size;
    for (;;) {
        if (pattern < end && streq(*pattern, "**")) {
            if (++pattern == end)
                return certainty;
            retry_pattern = pattern;
            retry_word = word;
        } else if (word == last) {
            return cut ? MATCH_MAYBE : pattern == end ? certainty : MATCH_NO;
        } else if (pattern < end && glob_match_word(*pattern, word)) {
            pattern++;
            word += strlen(word) + 1;
        } else if (pattern < end && could_be_redacted(*pattern, word)) {
            certainty = MATCH_MAYBE;
            pattern++;
            word += strlen(word) + 1;
        } else if (retry_pattern) {
            pattern = retry_pattern;
            word = retry_word += strlen(retry_word) + 1;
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

/* ldd has the loader list a program's libraries, by a variable that the evidence does not show. */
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
        enum match match = match_words(pattern, argv, NULL, cut);
        best = MAX(best, match);
    }
    return best;
}

enum match match_command(const strings *pattern, const struct command *command, bool by_file_too)
{
    const struct exec_fields *exec = &command->exec->exec;
    AUTO(buf) struct buf interpreted = {0};
    enum match best = match_words(pattern, exec->argv, NULL, exec->cut), other = MATCH_NO;

    if (exec->interpreter.size) {
        buf_add(&interpreted, exec->interpreter.data, exec->interpreter.size);
        buf_add(&interpreted, exec->argv.data, exec->argv.size);
        other = match_words(pattern, buf_bytes(&interpreted), NULL, exec->cut);
    } else if (!is_started_by_ldd(command)) {
        other = match_launched(pattern, exec->argv, exec->path, exec->cut);
    }
    best = MAX(best, other);

    const char *files[] = {exec->path, exec->requested};
    for (size_t i = 0; by_file_too && i < LENGTH(files); i++) {
        other = *files[i] ? match_words(pattern, exec->argv, files[i], exec->cut) : MATCH_NO;
        best = MAX(best, other);
    }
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
