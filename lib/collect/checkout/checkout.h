/* Compares a project with what it was before a run, and reports that in checkout and edit events. */
#pragma once

#include "evidence/stream/event.h"

struct checkout;

/* A file of the latest comparison whose tests or harness are not as they were. */
struct earlier_file {
    char *path; /* absolute */
    bool was_absent;
    bool executable;
    struct buf contents; /* what to put there to have the earlier tests with the new code */
    bool lost;           /* those contents are not to be had */
};

/* Lists the project that holds `directory`, and emits the event for that. `own` are absolute globs of files
 * to leave out. A project that cannot be read is reported in the events, and is no failure. */
struct checkout *checkout_begin(const char *directory, const char *home, const strings *own,
                                struct sink *sink);
/* Emits the differences between the project now and at checkout_begin(). It may be called many times. */
int checkout_compare(struct checkout *checkout, struct sink *sink);
/* Returns NULL if the latest comparison found nothing to put back at this absolute path. */
const struct earlier_file *checkout_earlier_file(const struct checkout *checkout, const char *path);
void checkout_free(struct checkout *checkout);
DEFINE_CLEANUP(checkout)
