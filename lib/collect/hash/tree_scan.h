/* Lists and hashes files on all cores, and reports them in a fixed order. */
#pragma once

#include "evidence/hash_plan.h"
#include "evidence/stream/event.h"

struct survey;

/* `phase` is "before", "after" or "". */
struct survey *survey_new(const char *phase, struct sink *sink);
/* Everything that matches, and the directories on the way. Links are followed only to reach a glob's root. */
int survey_globs(struct survey *survey, const globs *set, enum detail detail);
/* One name, without what is below it. */
int survey_name(struct survey *survey, const char *path);
/* Waits for the files under way and reports them. More may be added afterwards. */
int survey_flush(struct survey *survey);
void survey_free(struct survey *survey);
DEFINE_CLEANUP(survey)
