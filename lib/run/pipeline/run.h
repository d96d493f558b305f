/* One command from start to verdict: hash, record, check, hash, judge. */
#pragma once

#include "collect/coredump/core_dumper.h"
#include "collect/pcap/capture.h"
#include "collect/profile/profiler.h"
#include "collect/record/backend.h"
#include "collect/session/session.h"
#include "evidence/bundle/output.h"
#include "judge/claims/judge.h"
#include "judge/claims/load.h"

struct run_options {
    struct session_options session;
    struct backend_options backend;
    struct profiler_options profiler; /* a frequency of 0 is chosen from the claims */
    struct capture_options capture;
    bool no_profile, no_pcap, enforce;
    struct cores *cores; /* NULL unless they are wanted */
    strings logs;
    strings hash;            /* more patterns to hash before and after */
    const char *check;       /* a shell command to run before the last hashing */
    struct output *evidence; /* where the judge passes the events on to; may be NULL */
    bool fingerprints;       /* take those of inputs and logs even without `evidence` */
    bool watches_tests;      /* record what test runners are told and what they report */
};

struct run_result {
    struct ending ending;
    bool left_thread; /* an abandoned scan is still running, so the process must end with _exit() */
};

/* Records the command, and scans the files that the claims name. Nothing is judged. */
int run_record(const struct run_options *options, const claims *list, struct sink *sink,
               struct run_result *result);
/* Does that and judges. The evidence goes through `judge`. If the command fails and no claim allows that,
 * `exit 0` joins the claims. */
int run_command(const struct run_options *options, struct claim_set *set, struct judge *judge,
                struct run_result *result);
/* Puts the cores that were taken in a bundle. */
int run_attach_cores(const struct cores *cores, struct output *bundle);
