/*
 * Detects a command that tampers with its own recording. A stream is written under its final name while the
 * command runs, and the file belongs to the command's user. We keep a digest of what we wrote, and compare
 * the file with it at the end.
 */
#pragma once

#include "base/buf.h"

struct tamper_check;

/* Covers what will be written to `fd` from now on. Returns NULL unless that is a regular file. */
struct tamper_check *tamper_check_new(int fd);
/* Call it with all bytes that are written to `fd`. */
void tamper_check_add(struct tamper_check *check, struct bytes written);
/*
 * Fails if the file was changed, replaced or removed. No forgery is left under its name: the true recording
 * is put back if it still exists, and otherwise the file is emptied.
 */
int tamper_check_finish(struct tamper_check *check);
void tamper_check_free(struct tamper_check *check);
