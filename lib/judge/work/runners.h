/* What is known about each test runner. */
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
    const char *no_value;   /* long options that have none; of any other, that is not known */
    const char *narrows;    /* options that leave tests out; also tried on operands */
    const char *selects;    /* options after which only the programs that it starts show what it ran */
    const char *ignores;    /* options with which it succeeds although tests fail */
    const char *runs_none;  /* options with which it runs no test */
    const char *moves;      /* options whose value is the directory, or a file in it, to work in */
    const char *starts_at;  /* options whose value is like an operand */
    const char *loads;      /* options whose value names code or settings that it loads */
    const char *recurses;   /* if set, a directory includes those below it only with one of these */
    const char *subcommand; /* operands that say what to do, and select nothing */
    const char *positional; /* the letters of the options that the operands after those stand for */
    enum operand_kind operands;
    bool single_dash; /* -name is one option, and not several letters */

    /* Lists of names, separated by spaces. */
    const char *option_variables;    /* their values are further options */
    const char *narrowing_variables; /* any value leaves tests out, or replaces the tests */

    const char *test_files;      /* against the relative path of a file that holds tests */
    const char *package_tests;   /* paths of the programs that it starts in each package that it tests */
    const char *package_sources; /* paths of the sources that belong to such packages */
    bool wraps;                  /* it starts other runners or test programs, as the project has told it to */
    bool builds;                 /* it compiles what it tests */
    bool out_of_tree;            /* it may work in a build directory outside the project */
    bool unfamiliar;             /* nothing more is known than that it runs tests */
    enum reporter reporter;

    /*
     * Lines that count tests, in the groups passed, failed, errors, skipped, expected (to fail) and total. A
     * group that matches no number counts one. The group some says that tests passed and not how many, none
     * that there were none, and cached that a result is from an earlier run.
     */
    const char *summary;      /* a later line replaces the counts of an earlier one */
    const char *tally;        /* the counts of all lines add up */
    const char *report_files; /* paths that it writes only if it has run tests */
};

/* Ends with an entry that has no name. */
extern const struct runner runners[];
/* A program of the project whose name says that it is a test. */
extern const struct runner test_program;

/* What the recorder must keep for the runners: the names of variables, and an expression for lines. */
void runners_variables(strings *names);
char *runners_line_pattern(void);
