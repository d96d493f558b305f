/* Decides which files and variables stay out of a pack. ks-replay(1) lists the rules. */
#pragma once

#include "collect/pack/setup.h"

/* Globs for paths and for the names of variables, as they were typed. */
struct screen_options {
    strings excluded;
    strings included; /* these override the built-in rules, but not `excluded` */
};

struct secret_screen;

/* `environment` is the command's, with a NULL at its end. */
struct secret_screen *secret_screen_new(const struct screen_options *options, const char *directory,
                                        char *const *environment);
/* For the pack of a replay: leaves out the files that `pack` does, and keeps those that it was told to. */
void secret_screen_follow(struct secret_screen *screen, const struct pack *pack);
/* Whether an argument of --pack-exclude stands for anything that the packed run had. */
bool secret_screen_pattern_matches(const char *pattern, const struct pack *pack);
const struct pack_screen *secret_screen_of_files(const struct secret_screen *screen);
/* Lists: NAME=VALUE of the variables that may be packed, and the names of the others. */
struct bytes secret_screen_environment(const struct secret_screen *screen);
struct bytes secret_screen_hidden_variables(const struct secret_screen *screen);
/* Whether the data has the value of a variable that is a secret. */
bool secret_screen_finds_value(const struct secret_screen *screen, struct bytes data);
void secret_screen_free(struct secret_screen *screen);
DEFINE_CLEANUP(secret_screen)
