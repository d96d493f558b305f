/*
 * Runs the hash stage so that it can be abandoned at any moment.
 *
 * Hashing and decoding take as long as the files are large, and can block in the kernel, so each scan runs on
 * a thread of its own. When the deadline of a cancellation passes, that thread is cut off from the evidence
 * and left running, with all the memory that it uses. A blind spot then stands for what it did not do.
 */
#pragma once

#include "collect/hash/hash_stage.h"
#include "run/pipeline/cancel.h"

struct hash_worker;

/* Takes over the plan. The stage's events go to `next`. */
struct hash_worker *hash_worker_new(struct hash_plan *plan, struct sink *next,
                                    struct cancellation *cancellation);
struct hash_stage *hash_worker_stage(struct hash_worker *worker);
/* As hash_stage_scan(). Once a scan has been abandoned, the later ones do nothing. */
int hash_worker_scan(struct hash_worker *worker, enum when when);
/* Abandons the remaining scans, for a run that was cancelled. */
int hash_worker_abandon(struct hash_worker *worker);
/* Whether a thread is still at work. Then the process must end with _exit(). */
bool hash_worker_left_thread(const struct hash_worker *worker);
void hash_worker_free(struct hash_worker *worker);
DEFINE_CLEANUP(hash_worker)
