/* A gate is the claims file that is being learnt. Each part of this folder offers it candidates. */
#pragma once

#include "judge/model/model.h"
#include "judge/suggest/suggest.h"

struct gate {
    const good_runs *runs;
    struct buf *out;
    void (*warn)(const char *message);

    const char *heading; /* the comment above the next line, or NULL */
    struct buf refusal;  /* why the latest candidate did not hold */
    bool shows_work;     /* it has a claim that fails for a command which does nothing */

    /* What the runs' commands are, which learn_commands() finds out. */
    bool tests;    /* a test runner ran */
    bool builds;   /* a program ran that builds whatever is out of date */
    bool updates;  /* a program ran that copies only what is out of date */
    bool compiles; /* a compiler ran */
};

static inline const struct model *run_model(const struct good_run *run)
{
    return judge_model(run->judge);
}

/* The text of a claim of this kind with these arguments, quoted. The caller frees it. */
char *claim_text_of(const char *kind, const strings *words);

/* Whether the claim passes on every run. */
bool gate_holds(struct gate *gate, const char *claim);
/* Adds the claim if it holds, and returns whether it does. */
bool gate_offer(struct gate *gate, const char *format, ...) PRINTF(2, 3);
/* The same for a list of arguments, which may be spread over several lines. */
bool gate_offer_list(struct gate *gate, const char *kind, const strings *words);

/* Adds a comment, which may hold recorded text. */
void gate_comment(struct gate *gate, const char *format, ...) PRINTF(2, 3);
/* Adds a comment, and also gives it to `warn`. */
void gate_warn(struct gate *gate, const char *format, ...) PRINTF(2, 3);
/* Warns that the latest candidate, of this kind, is missing from the file, and says why. */
void gate_warn_refused(struct gate *gate, const char *kind);

/* The parts, each in the file of its name. */
void learn_commands(struct gate *gate);
void learn_outputs(struct gate *gate);
void learn_changes(struct gate *gate);
void learn_secrets(struct gate *gate);
void learn_peers(struct gate *gate);
void learn_limits(struct gate *gate);
