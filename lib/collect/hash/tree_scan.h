/* Lists and hashes files on all cores, and reports them in a fixed order. */
#pragma once

#include "base/glob.h"
#include "stream/event.h"

enum detail {
    DETAIL_ROOT,   /* only where each glob's root really is */
    DETAIL_LOOK,   /* identity and metadata only */
    DETAIL_SAMPLE, /* digests too, until that gets expensive: for watching trees that can be huge */
    DETAIL_HASH,
    DETAIL_DECODE, /* also what each file decodes to */
};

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
