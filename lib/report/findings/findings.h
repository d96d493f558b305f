/*
 * Why a run failed, hung or took as long as it did. Every kind of report begins with these findings.
 *
 * Each function appends lines, which hold recorded text and are not escaped. The first line can stand alone,
 * and `limit` bounds the number of items in a list.
 */
#pragma once

#include "judge/cause/failure.h"
#include "judge/cause/wall_time.h"
#include "judge/model/races.h"
#include "report/findings/last_words.h"

/* The beginning of a line that the recorded command printed. */
#define PRINTED_PREFIX "  | "

struct findings {
    const struct model *model;
    struct process_tree tree;
    strings hang; /* the wait chain of a snapshot, which must be shown whole */
    struct failure failure;
    struct last_words words; /* of the culprit */
    races races;
    struct wall_time time;
    bool hang_explains_time; /* the account of the time could only repeat the wait chain, or contradict it */
};

/* The findings must not be moved afterwards. */
void findings_init(struct findings *findings, const struct model *model, const struct output_log *log);
void findings_cleanup(struct findings *findings);

/* Whether the run failed, hung or was stopped. */
bool findings_have_cause(const struct findings *findings);
/* The same, or a claim does not hold. If neither, the time is what is left to explain. */
bool findings_have_trouble(const struct findings *findings);
/* Whether the run was too short for the details of its time to be of interest. */
bool findings_are_brief(const struct findings *findings);

/* cause_text.c: the command that failed, or those that were running when a run without a snapshot was
 * stopped. */
void findings_cause(strings *lines, const struct findings *findings, size_t limit);
/* The races on files, other than one that findings_cause() gives. */
void findings_races(strings *lines, const struct findings *findings, size_t limit);

/* time_text.c: what the time on the critical path was spent on, the longest commands on that path in the
 * order of time, and the commands that took longest anywhere. */
void findings_time(strings *lines, const struct findings *findings, size_t limit);
void findings_path(strings *lines, const struct findings *findings, size_t limit);
void findings_slowest(strings *lines, const struct findings *findings, size_t limit);
/* Appends, for example, " (slept for 1.90 s)", or nothing if that is not known. */
void findings_main_activity(struct buf *out, const struct findings *findings,
                            const struct process_node *node);
