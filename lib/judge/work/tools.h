/* What is known about the programs that a project is built and examined with. */
#pragma once

/* What a program does with a project's files. These are flags. */
enum tool_use {
    TOOL_GENERATES = 1 << 0,  /* the files that it makes are by-products, and nobody's edits */
    TOOL_BUILDS = 1 << 1,     /* its success means that the code compiles */
    TOOL_TESTS_NONE = 1 << 2, /* reading a source does not test it */
    TOOL_COMPILES = 1 << 3,   /* it is the part of a build that reads the sources */
    TOOL_DRIVES = 1 << 4,     /* it reads every source to plan a build, and has other programs compile them */
};

/* `command` is as for runner.command. Returns 0 for a program that is not known. */
unsigned tool_use_of(const char *command);
