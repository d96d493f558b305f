/* Short names for processes, and words for what they did. */
#pragma once

#include "judge/cause/wall_time.h"

#define LABEL_SIZE 72

/* The whole command if it is short. Otherwise its program and the arguments that tell it from others of that
 * program, such as "cc1 ... src/main.c". */
struct label {
    char text[LABEL_SIZE + sizeof("... (forked)")];
};

struct label process_label(const struct model *model, const struct process *process);
/* Appends the program's name, or the pid if that is not known. */
void describe_program(struct buf *out, const struct process *process);
/* Appends, for example, "waited for 127.0.0.1:80" or "ran on a CPU". */
void describe_activity(struct buf *out, const struct model *model, enum wait_kind kind, const char *object);
/* Appends "exited with status 2" or "was killed by SIGSEGV". The process must have ended. */
void describe_ending(struct buf *out, const struct process *process);
/* Appends "in the script at f (a.py:3) < g (a.py:9)", or nothing if the crash has no such frames. */
void describe_script_frames(struct buf *out, const struct model *model, const struct crash_fields *crash);
