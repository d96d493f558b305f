/* The few figures of a pulse by which a host is plotted, stored and exported. */
#pragma once

#include "base/units.h"
#include "evidence/stream/event.h"

struct vital {
    const char *name;  /* of a column, and of a metric */
    const char *title; /* for people */
    enum {
        VITAL_RATIO,
        VITAL_BYTES,
        VITAL_NUMBER
    } kind;
};

enum {
    VITAL_BUSY,
    VITAL_WAITING,
    VITAL_AVAILABLE,
    VITAL_MEMORY_STALL,
    VITAL_IO_STALL,
    VITAL_FORKS,
    VITAL_SWITCHES,
    VITAL_RETRANSMITS,
    VITAL_COUNT
};

extern const struct vital vitals[VITAL_COUNT];

void vitals_read(const struct pulse_fields *pulse, double values[VITAL_COUNT]);
struct shown show_vital(size_t vital, double value);
