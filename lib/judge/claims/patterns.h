/* Matches a claim's PATTERN against the commands of a run. */
#pragma once

#include "judge/model/commands.h"

enum match {
    MATCH_NO,
    MATCH_MAYBE, /* the arguments were cut short or redacted, and what is left fits */
    MATCH_YES
};

/* Matches one list of arguments. `program` stands in for the first of them, unless it is NULL. `cut` says
 * that the end of the list is missing. */
enum match match_words(const strings *pattern, struct bytes argv, const char *program, bool cut);
/* Matches the command as it was given, as its interpreter got it, and what it launches (see launchers.h). */
enum match match_command(const strings *pattern, const struct command *command);
/* The same, but it also tries the names of the program's file in place of argv[0], which can be anything. */
enum match match_command_or_file(const strings *pattern, const struct command *command);

/* Returns a copy of the pattern that takes any further arguments. */
strings pattern_open_ended(const strings *pattern);
/* Whether the glob might have matched `word` before ks-redact took a secret out of that word. */
bool may_match_redacted(const char *glob, const char *word);
