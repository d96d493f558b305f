/* Makes evidence fit to share, in two passes: one to learn the secrets, one to take them out. */
#pragma once

#include "evidence/bundle/output.h"
#include "report/redact/secrets.h"

struct redact_options {
    strings secret_files;
};

/* `summary` gets an account of what went and what remains, for the sender to read. */
int redact(struct input *input, const struct redact_options *options, struct output *output,
           struct buf *summary);
