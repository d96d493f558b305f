/* Makes evidence fit to share, by removing its secrets. The top of redactor.c explains how. */
#pragma once

#include "evidence/bundle/output.h"
#include "report/redact/secrets.h"

struct redact_options {
    strings secret_files;
    bool keeps_pack;
};

/*
 * `summary` gets an account of what was removed and what remains, for the user to check before sharing.
 * `warning` gets what the user must know about a pack that is kept.
 */
int redact(struct input *input, const struct redact_options *options, struct output *output,
           struct buf *summary, struct buf *warning);
