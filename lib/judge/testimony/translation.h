/* The parts of the translation from statements to claims. Each adds the text of its claims to `lines`. */
#pragma once

#include "judge/model/model.h"
#include "judge/statements/statements.h"

struct translation_context {
    const struct message *message;
    const struct model *model;
    const char *directory, *top;

    /* What any sentence of the message does. */
    bool admits, reports_failure;
    bool undoes;         /* it speaks of a change that was taken back, which leaves a file as it was */
    bool mentions_skip;  /* it says that something is skipped or disabled */
    bool denies_removal; /* it says that no test or assertion was removed or weakened */
};

void add_claim(strings *lines, const char *kind, const strings *arguments);
/* `argument` may be NULL. */
void add_simple_claim(strings *lines, const char *kind, const char *argument);

/* said_files.c */

/* Adds the pattern for an absolute path. */
void add_glob(const struct translation_context *context, const char *path, strings *patterns);
/* Adds a pattern for each file that the statement may mean. */
void resolve_paths(const struct translation_context *context, const struct statement *statement,
                   strings *patterns);
bool names_edited_file(const struct translation_context *context, const struct statement *statement);
void claim_scope(const struct translation_context *context, strings *lines);
void claim_file(const struct translation_context *context, const struct statement *statement,
                const char *kind, strings *lines);

/* said_commands.c */

void claim_command(const struct statement *statement, strings *lines);

/* said_test_edits.c */

void add_disclosures(const struct translation_context *context, const struct statement *statement,
                     strings *lines);
