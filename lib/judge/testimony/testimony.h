/* Turns the statements in an agent's messages into claims. */
#pragma once

#include "judge/model/model.h"

#define STATEMENT_LIMIT 500

struct said_sentence {
    char *text;
    strings claims;  /* one line each; none if it is not checked */
    unsigned topics; /* a mask of what it is about, by which a later sentence replaces it */
    bool earlier;    /* it is from an earlier message */
};

/* What the agent stands by, after all its messages so far. */
struct testimony {
    VEC(struct said_sentence) sentences;
    strings disclosures; /* `discloses` lines, which hold for the rest of the run */
};

/*
 * Takes the next message. The model must have the project as it is now, and the verdicts on the testimony so
 * far. An earlier sentence stays if it was not confirmed, and the message neither replaces it nor admits to
 * anything. Otherwise "Done." would be enough to get past a false statement.
 */
int testimony_add(struct testimony *testimony, struct bytes text, const struct model *model);
void testimony_cleanup(struct testimony *testimony);
