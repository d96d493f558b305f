/* Which file a path means in a mount namespace that the run has made; places.c says how that is decided. */
#pragma once

#include "collect/record/strace/step.h"

/* The devices of the file systems that the run mounts are not in the log. They get numbers from here on,
 * which no real device has. */
#define FIRST_INVENTED_DEVICE (UINT64_C(1) << 32)

/* The table of a namespace other than 0. It is empty if the namespace has ended. */
mounts *places_table(const struct step *step, uint32_t mount_namespace);

/* Gives a description a copy of `place`, and the paths that follow from it. */
void places_assign(struct step *step, struct description *description, uint32_t mount_namespace,
                   const struct place *place);
/* Works out a description's paths again, after a change to its place or to the table. */
void places_refresh(struct step *step, struct description *description);
/* Takes note of the annotation of a description that has a place. */
void places_correct(struct step *step, struct description *description, const char *annotation);
/* Removes the identity that a description got from our file of the same path, if that is another file. */
void places_correct_identity(struct step *step, struct description *description);

/* Whether /proc/self/fd is what it seems to the task. */
bool places_has_proc_fd(struct step *step);
/* Marks the loaded operands whose paths start at a directory that the task's table does not show. */
void places_check_operands(struct step *step);
/* Finds where a loaded operand leads, for a task in a namespace other than 0. Returns false if in doubt. */
bool places_find_operand(struct step *step, int index, struct place *place);

/* Makes a description that has only the paths and the place of the file that an open gave. `reopened` is the
 * result of procfs_reopened(). The caller must put the result in a table. */
struct description *places_name_opened(struct step *step, unsigned flags, const char *annotation,
                                       const struct description *reopened);
/* Corrects a description that was made from the annotation in `text` alone. */
void places_adopt(struct step *step, struct description *description, const char *text);
