/* The few figures of a pulse by which a host is plotted, stored and exported. */
#pragma once

#include "stream/event.h"

struct vital {
    const char *name;  /* of a column, and of a metric */
    const char *title; /* for people */
    enum {
        VITAL_RATIO,
        VITAL_BYTES,
        VITAL_NUMBER
    } kind;
};

#define VITAL_COUNT 8

extern const struct vital vitals[VITAL_COUNT];

void vitals_read(const struct pulse_fields *pulse, double values[VITAL_COUNT]);
