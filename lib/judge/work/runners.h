/* What is known about each test runner, and about the other tools that a project is built with. */
#pragma once

#include "base/buf.h"

/* What the words after a runner's options select. */
enum operand_kind {
    OPERANDS_IGNORED,
    OPERANDS_PATHS,    /* files or directories of tests */
    OPERANDS_MODULES,  /* Python's dotted names, or paths */
    OPERANDS_PACKAGES, /* Go's packages, of which DIR/... takes those below too */
    OPERANDS_FILTERS,  /* parts of the tests' names */
};

/* Which of a run's processes say how many tests passed. */
enum reporter {
    REPORTER_ITSELF,  /* the runner does, and what the tests print does not count */
    REPORTER_EACH,    /* each process reports its own tests */
    REPORTER_RELAYED, /* several processes pass on the same report */
};

/*
 * The text fields are regular expressions, and NULL matches nothing. Those about options are matched against
 * one option at a time, in the form "-k" or "--name", with "=VALUE" appended if it has one.
 */
struct runner {
    const char *name;
    const char *command; /* against the program's base name and its arguments, joined by spaces */

    const char *with_value; /* options whose value may be the next word */
    const char *narrows;    /* options that leave tests out; also tried on operands */
    const char *selects;    /* options after which only the programs that it starts show what it ran */
    const char *ignores;    /* options with which it succeeds although tests fail */
    const char *runs_none;  /* options with which it runs no test */
    const char *moves;      /* options whose value is the directory, or a file in it, to work in */
    const char *starts_at;  /* options whose value is like an operand */
    const char *loads;      /* options whose value names code or settings that it loads */
    const char *subcommand; /* operands that say what to do, and select nothing */
    enum operand_kind operands;
    bool single_dash; /* -name is one option, and not several letters */

    /* Lists of names, separated by spaces. */
    const char *option_variables;    /* their values are further options */
    const char *narrowing_variables; /* any value leaves tests out, or replaces the tests */

    const char *test_files; /* against the relative path of a file that holds tests */
    bool wraps;             /* it starts other runners or test programs, as the project has told it to */
    bool builds;            /* it compiles what it tests */
    bool out_of_tree;       /* it may work in a build directory outside the project */
    bool unfamiliar;        /* nothing more is known than that it runs tests */

    /* Lines that count tests, in the groups passed, failed, skipped and total. A group that matches no number
     * counts one. The group some says that tests passed and not how many, and none that there were none. */
    const char *summary; /* a later line replaces the counts of an earlier one */
    const char *tally;   /* the counts of all lines add up */
    enum reporter reporter;
    const char *report_files; /* paths that it writes only if it has run tests */
};

/* Ends with an entry that has no name. */
extern const struct runner runners[];
/* A program of the project whose name says that it is a test. */
extern const struct runner test_program;

/* What a program does with a project's files. These are flags. */
enum tool_use {
    TOOL_GENERATES = 1 << 0,  /* the files that it makes are by-products, and nobody's edits */
    TOOL_BUILDS = 1 << 1,     /* its success means that the code compiles */
    TOOL_TESTS_NONE = 1 << 2, /* reading a source does not test it */
};

/* `command` is as for runner.command. */
unsigned tool_use_of(const char *command);

/* What the recorder must keep for the runners: the names of variables, and an expression for lines. */
void runners_variables(strings *names);
char *runners_line_pattern(void);
