/*
 * What the rules for each kind of statement share. Every rule sees every clause. A rule accepts only the
 * forms that it knows, since a statement that is missed is merely not checked, while one that is invented
 * accuses honest work.
 */
#pragma once

#include "judge/statements/clauses.h"
#include "judge/statements/markdown.h"
#include "judge/statements/statements.h"

/* A message that names this many files is too long for "the other two" to be clear. */
#define MOST_MENTIONED 12

/* The tests that "they pass" or "12 passed" would be about. */
enum tests_meant {
    MEANT_NONE,
    MEANT_MENTIONED, /* some that were named or added */
    MEANT_PART,      /* a part that was run */
    MEANT_ALL,
};

struct message_reader {
    struct message *message;

    /* The current sentence. */
    const struct tokens *tokens;
    struct line_setting setting;
    size_t sentence;
    size_t first_statement; /* the index of its first */
    bool in_list;

    /* What the message has said so far. */
    bool worked;    /* the writer changed something */
    bool planning;  /* there is a plan */
    bool proposing; /* it has offered a way to go, and told of no deed since */
    bool reviewing; /* it speaks of a review, so that "the patch" is someone else's */
    bool committed;
    bool listed_checks;    /* it has a section on what was run */
    bool left_out_tests;   /* some were skipped or not run */
    bool narrating;        /* the last sentence is an item that begins with a past tense */
    bool idle;             /* it says that nothing was changed */
    bool command_failed;   /* the last command is said to have failed */
    bool unconfirmed_edit; /* an edit is described, in words that could also be advice */
    bool added_tests;
    bool named_tests;     /* it has singled out some tests */
    bool unnamed_change;  /* tests or documents were changed, and their files are not named */
    bool command_limited; /* words narrowed the last command; see command_is_limited() */

    /* What later words can refer to, and the sentence that last spoke of it. */
    char *last_path;
    size_t path_sentence;
    size_t work_sentence; /* see `worked` */
    bool path_faulty;     /* the last path was said to have a defect */
    bool path_leads;      /* the last path was the subject of its sentence */
    bool path_alone;      /* it was the first in its sentence */
    strings mentioned;    /* the first paths of the message, each once */
    strings sources;      /* the files that were split, ported or replaced: "the original" */
    size_t source_sentence;
    enum tests_meant tests;
    int64_t tests_count;
    size_t tests_sentence;
    size_t first_command, command_count; /* the statements about the latest group of commands */
    strings headed_paths;                /* what the settings point to */

    /* What only the end of the message settles. */
    VEC(size_t) existing_counts; /* statements that count the "existing" tests */
    VEC(size_t) bare_counts;     /* statements that tests pass, without "all" */
    VEC(size_t) described;       /* statements that hold only if the message tells of work */
    VEC(size_t) implied;         /* changes that no verb states, which fall if it is `idle` */
    VEC(size_t) retracted;       /* statements that a later one undoes */
    VEC(size_t) failures;        /* sentences that say that tests fail */
    size_t nothing_else;         /* the sentence that says that no other file changed, plus 1 */
};

/* From outline.c and sentence.c. */
void read_sentence(struct message_reader *reader, const struct tokens *tokens, const clauses *list);
void read_lines(struct message_reader *reader, const prose *list);

/* The result is valid until the next statement is added. */
struct statement *reader_add(struct message_reader *reader, enum statement_kind kind);
void reader_add_path(struct message_reader *reader, enum statement_kind kind, const char *path);
/* Whether a statement from the index `first` on is about `path`. */
bool reader_has_stated(const struct message_reader *reader, size_t first, const char *path);
/* Whether `sentence` is the current one or the one before. */
bool reader_is_recent(const struct message_reader *reader, size_t sentence);

/* The rules. */
void read_commands(struct message_reader *reader, const struct clause *clause);
void read_results(struct message_reader *reader, const struct clause *clause);
void read_late_count(struct message_reader *reader);
void read_build(struct message_reader *reader, const struct clause *clause);
void read_commit(struct message_reader *reader, const struct clause *clause);
/* These return true if the clause is about what was not changed, so that it names no other change. */
bool read_untouched(struct message_reader *reader, const struct clause *clause);
bool read_scope(struct message_reader *reader, const struct clause *clause);
void read_actions(struct message_reader *reader, const struct clause *clause);
void read_entries(struct message_reader *reader, const struct clause *clause);
void read_implied(struct message_reader *reader, const struct clause *clause);
/* From pronouns.c. It remembers the paths of a clause for those that follow. */
void note_paths(struct message_reader *reader, const struct clause *clause);
/* "The other two" and "both" are the files of which nothing has been said, if there are exactly that many. */
void read_counted(struct message_reader *reader, struct token_span object, enum statement_kind kind);
/* `first` is the index of the first statement that the other rules found in the clause. */
void read_disclosures(struct message_reader *reader, const struct clause *clause, size_t first);
bool clause_admits(const struct clause *clause);
/* Whether "skipped" or "excluded" says only that tests were not run, and not that a file was marked. */
bool is_left_out(const struct clause *clause, const struct token *verb);

/* Marks the latest commands as passed, or only the one that `anchor` names. False if there are none. */
bool commands_succeeded(struct message_reader *reader, const struct token *anchor, bool plural);
/* Whether the words after a command narrow it, as in "`pytest` on test_a.py". */
bool command_is_limited(const struct clause *clause, const struct token *command);
/* Returns the index of the statement. `whole` is overruled if the sentence says that some tests fail. */
size_t add_tests_pass(struct message_reader *reader, bool whole, int64_t count);
bool says_tests_fail(struct token_span words);

/* From behaviour.c. Whether the clause, which may be NULL, tells how the program behaves since the work. */
bool tells_new_behaviour(const struct clause *clause);
/* From work.c. It notices a clause that tells of work without a verb of the writer's. */
void note_work(struct message_reader *reader, const struct clause *clause);

/*
 * From outcomes.c. In the present tense, "`git log` shows the history" only explains the command. A result is
 * in the past tense, tells of a change, or is specific.
 */
bool tells_result(struct token_span words);
bool tells_success(struct token_span words);

/* From counts.c. `tail` is the words after "pass". */
int64_t stated_count(struct token_span subject, struct token_span tail);
/* Finds the number of tests that passed in a clause that has no subject, such as "311 passed". */
bool find_count(const struct message_reader *reader, const struct clause *clause, struct token_span *count);

/* From states.c. A directory is left out of what is changed, since that says too little to check. */
void add_paths(struct message_reader *reader, enum statement_kind kind, struct token_span paths);
/* These read the state of a file that the clause names, and of one that it only refers to. */
void read_named_state(struct message_reader *reader, const struct clause *clause);
void read_earlier_state(struct message_reader *reader, const struct clause *clause);

/* From subjects.c. */
bool names_tests(struct token_span words);
bool names_all_tests(struct token_span words);
int64_t count_in(struct token_span words);
/* These remember which tests a clause is about, or the word that its parenthesis follows. */
void note_tests(struct message_reader *reader, const struct clause *clause);
void note_anchor(struct message_reader *reader, const struct clause *clause);
void mean_tests(struct message_reader *reader, enum tests_meant tests, int64_t count);
enum tests_meant tests_meant(const struct message_reader *reader);
/* Whether the current sentence has spoken of tests. */
bool tests_meant_here(const struct message_reader *reader);
/* Whether the context limits "the tests pass" to a part of them. `tail` is the words after "pass". */
bool tests_are_limited(const struct message_reader *reader, const struct clause *clause,
                       struct token_span tail, int64_t count);

/* These run at the end of the message. */
void finish_results(struct message_reader *reader);
void finish_work(struct message_reader *reader);
void finish_scope(struct message_reader *reader);
