/* Starts the collectors of a session. */
#pragma once

#include "collect/session/session.h"

typedef VEC(struct collector *) collectors;

/*
 * Appends the collectors that started to `started`, in the order of options->plans. It does so even when it
 * fails, which it does if a required one did not start.
 */
int start_collectors(const struct session_options *options, const struct scope *scope,
                     struct timeline *timeline, collectors *started);
