/*
 * The analysis of one signal: who does the harm, and who suffers how much. It reads nothing but events, so it
 * gives the same result for a recording as for the live host.
 *
 * The culprit is the process that the signal names. The offenders are the names in the culprit's process tree
 * that bear most of its load. The victims are the names that suffer most from that load. The harm is one
 * figure for what they suffer, in a unit that depends on the problem (see symptoms.h).
 */
#pragma once

#include "agent/diagnosis/measurement.h"
#include "agent/remedy/catalogue.h"

/* Less harm than this, in any problem's unit, is noise. */
#define MIN_HARM 10

/* An action that may relieve the problem. */
struct candidate {
    const struct action_spec *action;
    double predicted;    /* the harm that should remain */
    unsigned confidence; /* in percent */
    char *obstacle;      /* why it cannot be taken, or NULL */
    char *description;   /* what it would do on the live host, or NULL */
    bool chosen;         /* it has been decided on, and is not chosen again */
};

/* The harm in one measurement. */
struct harm {
    double figure;     /* in diagnosis_unit() */
    double throughput; /* the victims' work a second, or 0 if that is too little to go by */
};

struct diagnosis {
    struct event *signal;
    const struct host *host;
    struct focus focus;
    enum problem_kind problem;
    struct measurement measured; /* the owner adds intervals to it before diagnosis_conclude() */

    /* Set by diagnosis_conclude(). */
    strings offenders, victims; /* names, the heaviest and the worst off first */
    struct harm harm;
    double baseline;        /* harm.figure before the problem began, or 0 if that is not known */
    bool harm_per_megabyte; /* the harm is counted for each MB that the victims move, not for each second */
    bool same_scheduling_group; /* offenders and victims compete task by task, so nice values count */
    double load;                /* the offenders' amount of the load metric a second */
    double share;               /* that load as a fraction of all processes' load */

    /* Set by diagnosis_simulate(). */
    VEC(struct candidate) candidates;
};

typedef VEC(struct diagnosis *) diagnoses;

struct diagnosis *diagnosis_new(const struct event *event, const struct host *host);
/* Returns for how long the harm must be measured, given --window. It is 0 if there is nothing to measure. */
int64_t diagnosis_window(const struct diagnosis *diagnosis, int64_t window);
/* Finds the offenders, the victims and the harm in diagnosis->measured. */
void diagnosis_conclude(struct diagnosis *diagnosis);
bool diagnosis_is_offender(const struct diagnosis *diagnosis, const struct comm_group *group);
/* Returns the same victims' harm in another measurement. */
struct harm diagnosis_harm_in(const struct diagnosis *diagnosis, const struct measurement *measurement);
/* Replaces the harm by a later value, and scales the candidates' predictions with it. */
void diagnosis_update_harm(struct diagnosis *diagnosis, struct harm harm);
/* Returns the unit of the harm, such as "ms waited a second". */
const char *diagnosis_unit(const struct diagnosis *diagnosis);
/* Whether the problem is one that slows other processes' work, and all of those have ended. */
bool diagnosis_victims_ended(const struct diagnosis *diagnosis);
/* Fills in everything but the targets, which only the live host can give. */
struct plan_input diagnosis_plan_input(const struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);
DEFINE_CLEANUP(diagnosis)

/* Rounds to the nearest integer. Anything negative or NaN gives 0, and anything huge is clamped. */
static inline uint64_t round_figure(double figure)
{
    return figure > 0 ? (uint64_t)MIN(figure + 0.5, 1e18) : 0;
}
