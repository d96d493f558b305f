/* The stage of the recorder that knows about ks-jail; audit.c says what it does. */
#pragma once

#include "collect/record/stage.h"

/* A record_stage_maker. */
struct record_stage *jail_audit_new(struct sink *sink, bool translates_mounts);
