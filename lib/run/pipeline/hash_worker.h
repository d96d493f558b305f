/*
 * The hash stage of a run, made so that it can be given up at any moment. Hashing and decoding take as long
 * as the files are large, and can block in the kernel, so each look at the files has a thread of its own.
 * Past the deadline of a cancellation that thread is cut off from the evidence and left behind, with all that
 * it uses, and a blind spot stands for what it did not do.
 */
#pragma once

#include "collect/hash/hash_stage.h"
#include "run/pipeline/cancel.h"

struct hashing;

/* Takes over the plan. The examiner's events go to `next`. */
struct hashing *hashing_new(struct hash_plan *plan, struct sink *next, struct cancellation *cancellation);
struct hash_stage *hashing_stage(struct hashing *hashing);
/* As hash_stage_scan(). Once one has been given up, the later ones do nothing. */
int hashing_scan(struct hashing *hashing, enum when when);
/* Gives up the looks that are left, for a run that was cancelled. */
int hashing_give_up(struct hashing *hashing);
/* Whether a thread is still at work. Then the process must end with _exit(). */
bool hashing_left_thread(const struct hashing *hashing);
void hashing_free(struct hashing *hashing);
DEFINE_CLEANUP(hashing)
