/* One table of options drives a tool's parsing and its --help. */
#pragma once

#include "base/alloc.h"

enum option_kind {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_OPTIONAL, /* const char *: a value only after '=', otherwise "" */
    OPTION_LIST,     /* strings: repeatable */
    OPTION_NUMBER,   /* int64_t */
    OPTION_SIZE,     /* int64_t */
    OPTION_DURATION, /* int64_t */
};

struct option_spec {
    const char *name;
    char letter;
    enum option_kind kind;
    void *value;
    const char *argument, *help;
};

struct tool {
    const char *name, *usage, *summary;
    const struct option_spec *options; /* ends with an entry that has no name */
    bool takes_command;                /* the first operand ends the options */
};

/* Returns the operands. Prints and exits for --help, --version and bad usage. */
strings options_parse(const struct tool *tool, int argc, char **argv);
/* For a tool that takes either: moves the operands that followed "--" to `command`. */
void options_take_command(strings *operands, strings *command);
/* Prints the problem with a pointer to --help, and exits with 2. */
_Noreturn void usage_error(const char *format, ...) PRINTF(1, 2);
/* Prints one line on standard error, under the tool's name and safe for a terminal. */
void notice(const char *format, ...) PRINTF(1, 2);
/* The same, for a library to warn through. */
void notice_text(const char *message);
