/* One signal worked through: who does the harm, who suffers how much, and what each action would make of it.
 * It reads nothing but events. */
#pragma once

#include "agent/diagnosis/sample.h"
#include "agent/remedy/catalogue.h"

/* Less harm than this, in its own unit, is noise. */
#define LEAST_HARM 10

struct candidate {
    const struct action *action;
    double predicted;
    unsigned confidence; /* in percent */
    char *obstacle;      /* why it cannot be taken, or NULL */
    char *words;         /* what it would do on the live host, or NULL */
    bool chosen;
};

/* The harm over one stretch of time. */
struct harm {
    double figure;
    double work; /* what the victims got done a second, or 0 if that is too little to go by */
};

struct diagnosis {
    struct event *signal;
    const struct host *host;
    struct focus focus;
    enum trouble trouble;
    struct sample seen;

    /* From diagnosis_conclude(). */
    strings offenders, victims; /* names */
    struct harm harm;
    double usual; /* the figure before the fault, or 0 where that is not known */
    bool per_work, same_group;
    double load, share; /* the offenders': a second, and as a part of everyone's */
    VEC(struct candidate) candidates;
};

struct diagnosis *diagnosis_new(const struct event *event, const struct host *host);
/* How long the harm must be watched to be measured, given the usual time. */
int64_t diagnosis_window(const struct diagnosis *diagnosis, int64_t usual);
/* From what has been added to `seen`. */
void diagnosis_conclude(struct diagnosis *diagnosis);
/* The same victims' harm in another sample. */
struct harm diagnosis_measure(const struct diagnosis *diagnosis, const struct sample *sample);
/* Takes a later measure for the harm, and scales the predictions to it. */
void diagnosis_rebase(struct diagnosis *diagnosis, struct harm harm);
/* What the figure counts. */
const char *diagnosis_unit(const struct diagnosis *diagnosis);
/* Whether the harm is to other processes, and none of those is left. */
bool diagnosis_lost_victims(const struct diagnosis *diagnosis);
/* All but the targets, which are for the live host to say. */
struct order diagnosis_order(const struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);
DEFINE_CLEANUP(diagnosis)

typedef VEC(struct diagnosis *) diagnoses;

static inline bool trouble_is_growth(enum trouble trouble)
{
    return trouble >= TROUBLE_MEMORY_GROWTH;
}

static inline uint64_t whole_figure(double figure)
{
    return figure > 0 ? (uint64_t)MIN(figure + 0.5, 1e18) : 0;
}

/* simulate.c */
/* Fills in the candidates, the least risky first. */
void diagnosis_simulate(struct diagnosis *diagnosis);

/* explain.c. The texts are not escaped. */
/* The chain from the culprit to the harm, and the figures behind it as a list. */
void diagnosis_explain(const struct diagnosis *diagnosis, struct buf *summary, struct buf *evidence);
/* What would come of a candidate or, for NULL, of doing nothing. */
void diagnosis_foretell(const struct diagnosis *diagnosis, const struct candidate *candidate,
                        struct buf *out);
/* Such as "writes 5.0 MB a second". */
void show_metric(struct buf *out, enum process_metric metric, double rate);

/* How a trouble is measured. */
struct symptom {
    const char *unit;
    enum process_metric cause, suffering, work; /* without a suffering, the harm is the gauge's */
    enum gauge gauge;
    double scale; /* of the unit */
    const char *chain;
};

extern const struct symptom symptoms[TROUBLE_COUNT];
