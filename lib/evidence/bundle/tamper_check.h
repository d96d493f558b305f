/*
 * A stream is written under its own name while the command runs, and the file belongs to the command's user.
 * A seal keeps a digest of what we wrote, to find out at the end whether the file is still that.
 */
#pragma once

#include "base/buf.h"

struct seal;

/* For what will be written to `fd` from now on. Returns NULL unless that is a regular file. */
struct seal *seal_new(int fd);
void seal_add(struct seal *seal, struct bytes written);
/*
 * Fails if the file was changed, replaced or removed. No forgery is left under its name: the true recording
 * is put back if it still exists, and otherwise the file is emptied.
 */
int seal_check(struct seal *seal);
void seal_free(struct seal *seal);
