/* Parts of the regular expressions in the tables of runners and of tools. */
#pragma once

/* An option with one of these names, with or without a value. */
#define OPTION(names) "^(?:" names ")(?:=|$)"
/* A command whose program has one of these names. */
#define PROGRAM(names) "^(?:" names ")(?: |$)"
/* Any words, and then one of these, unless it names the directory for -C. */
#define THEN(words) "(?: \\S*)*?(?<! -C) (?:" words ")(?: |$)"
/* The same if only options, each perhaps with a value, come between. */
#define SUBCOMMAND(words) "(?: [-+]\\S*(?: [^-\\s]\\S*)?)*? (?:" words ")(?: |$)"

#define NODE_PACKAGE_MANAGER "^(?:npm|pnpm|yarn)(?:-cli)?(?:\\.c?js)?"
