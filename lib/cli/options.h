/* One table of options drives a tool's parsing and its --help. */
#pragma once

#include "base/alloc.h"

enum exit_code {
    EXIT_FINE = 0,
    EXIT_FAILED = 1, /* a claim failed, or runs differ */
    EXIT_TROUBLE = 2,
    EXIT_UNDECIDED = 3, /* the evidence is damaged or cannot decide */
};

/* Each comment gives the type that option_spec.value points to. */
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
    char letter; /* the short option, or 0 */
    enum option_kind kind;
    void *value;
    const char *argument; /* the placeholder in --help, such as "FILE" */
    const char *help;
};

struct tool {
    const char *name, *usage, *summary;
    const struct option_spec *options; /* ends with an entry that has no name */
    bool takes_command;                /* the first operand ends the options */
};

/*
 * Every main() calls this first. It prepares the process, which includes rights_init(), stores the options,
 * and returns the operands. It prints and exits for --help, --version and bad usage.
 */
strings options_parse(const struct tool *tool, int argc, char **argv);
/*
 * Parses the command line `words` of another tool, for which messages speak from then on. Its options point
 * into `words`. Returns whether that tool would run a command. It exits on bad usage.
 */
bool options_parse_wrapper(const struct tool *tool, const strings *words, strings *operands);
/* Makes messages begin with this tool's name. */
void options_speak_as(const struct tool *tool);
/* For a tool that takes evidence or a command: moves the operands that followed "--" to `command`. */
void options_take_command(strings *operands, strings *command);
/* Prints the problem with a pointer to --help, and exits with EXIT_TROUBLE. */
_Noreturn void usage_error(const char *format, ...) PRINTF(1, 2);
/* Prints one line on standard error, under the tool's name and safe for a terminal. */
void notice(const char *format, ...) PRINTF(1, 2);
/* The same without a format, for use as a `warn` callback. */
void notice_text(const char *message);
