/* Reconstructs the processes, open files and connections of a run at one point in time, for ks-cat --at. */
#pragma once

#include "evidence/stream/event.h"
#include "evidence/time_arg.h"

struct process_state;

struct process_state *process_state_new(struct time_arg when);
/* Takes the events of the run. Those after the chosen time are ignored. */
struct sink *process_state_sink(struct process_state *state);
/*
 * Emits, for each live process, the `exec` of the program that it is running and then the event that opened
 * each of its descriptors. All of them carry the chosen time.
 */
int process_state_report(struct process_state *state, struct sink *sink);
void process_state_free(struct process_state *state);
DEFINE_CLEANUP(process_state)
