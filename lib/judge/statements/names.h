/* Tells from its spelling alone whether a name in prose is a path, a command or a test. */
#pragma once

#include "base/buf.h"

enum command_purpose {
    COMMAND_OTHER,
    COMMAND_BUILD,
    COMMAND_SOME_TESTS,
    COMMAND_ALL_TESTS,
};

/* Whether `word` is in `list`, whose words are separated by single spaces. */
bool word_listed(const char *list, struct bytes word);

/* The path without a line number, which the caller frees, or NULL. `marked` says that it was set as code. */
char *name_as_path(const char *name, bool marked);
const char *last_component(const char *path);
bool path_names_directory(const char *path);
bool path_names_tests(const char *path);
/* Whether the file holds source code, which a program is unlikely to read or write as its data. */
bool path_names_code(const char *path);
bool path_names_data(const char *path);
/* Whether the file configures or supports tests, and holds none. */
bool path_names_harness(const char *path);
bool name_is_test(const char *name);

/* Whether the text of a code span is a command. */
bool name_is_command(const char *name);
/* The length of the command that `prose` begins with, though it is not set as code, or 0. */
size_t bare_command_length(const char *prose);
/* The most that any part of a command list such as "make && make test" does. */
enum command_purpose command_purpose(const char *command);
bool command_builds(const char *command);
