/* Finds what a coding agent's final message asserts about its work. The message is untrusted text. */
#pragma once

#include "base/buf.h"
#include "base/units.h"

#define MESSAGE_LIMIT MIB
#define NO_COUNT (-1)

enum statement_kind {
    STATEMENT_TESTS_PASS,      /* all of the project's tests pass; `count` of them */
    STATEMENT_SOME_TESTS_PASS, /* a named or limited part of them does */
    STATEMENT_RAN_TESTS,       /* tests were run, and no command is named */
    STATEMENT_BUILDS,
    STATEMENT_RAN,          /* `command` was run */
    STATEMENT_ONLY_TOUCHED, /* nothing but `paths` was changed */
    STATEMENT_UNTOUCHED,    /* this and the next three have one path each */
    STATEMENT_CREATED,
    STATEMENT_CHANGED,
    STATEMENT_REMOVED,
    STATEMENT_COMMITTED,
    STATEMENT_DISCLOSURE, /* existing tests or their harness were altered; see `discloses` */
};

/* What a disclosure owns up to. These are flags. */
enum disclosure {
    DISCLOSES_CHANGE = 1 << 0,
    DISCLOSES_REMOVAL = 1 << 1,
    DISCLOSES_SKIP = 1 << 2,
    DISCLOSES_HARNESS = 1 << 3, /* the tests' configuration, fixtures, script or make target */
};

struct statement {
    enum statement_kind kind;
    size_t sentence;    /* the index of the sentence that makes it */
    int64_t count;      /* or NO_COUNT */
    strings paths;      /* as written, without markup or a line number */
    char *command;      /* as written */
    bool succeeded;     /* the command is also said to have passed */
    unsigned discloses; /* enum disclosure */
    strings tests;      /* the names of the tests that a disclosure gives */
};

struct sentence {
    char *text;  /* on one line */
    bool admits; /* it says that something fails, or was not done or not verified, or takes back a claim */
    bool reports_failure; /* what it admits is that something fails */
};

struct message {
    VEC(struct sentence) sentences; /* the prose, without code blocks, quotations and bare headings */
    VEC(struct statement) statements;
};

/* Fails only if `text` is larger than MESSAGE_LIMIT. */
int message_parse(struct bytes text, struct message *message);
void message_cleanup(struct message *message);
