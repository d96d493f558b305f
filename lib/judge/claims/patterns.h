/* Matching a claim's PATTERN against the commands of a run. */
#pragma once

#include "judge/model/commands.h"

enum match {
    MATCH_NO,
    MATCH_MAYBE,
    MATCH_YES
};

/* Against one list of arguments. `program` stands in for the first word, unless it is NULL. `cut` says that
 * the list's end is missing. */
enum match match_words(const strings *pattern, struct bytes argv, const char *program, bool cut);
/* Against the command, its interpreter's command, and what it launches (see launchers.h). `by_file_too` also
 * tries the names of its file in place of its first argument. */
enum match match_command(const strings *pattern, const struct command *command, bool by_file_too);
/* A copy of the pattern that takes any further arguments. */
strings pattern_open_ended(const strings *pattern);
