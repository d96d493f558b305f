/* For each kind of problem: the signals that indicate it, and how its cause and its harm are measured. */
#pragma once

#include "agent/diagnosis/measurement.h"
#include "agent/remedy/catalogue.h"

/* Any of the metrics may be METRIC_NONE. */
struct symptom {
    enum process_metric load_metric; /* what the offenders do; without it only the culprit itself is blamed */
    enum process_metric harm_metric; /* what the victims suffer; without it the harm is `harm_gauge` */
    enum process_metric work_metric; /* what the victims get done */
    enum gauge harm_gauge;
    const char *unit;      /* of the harm */
    double unit_size;      /* the harm's raw amount a second that makes one `unit` */
    const char *mechanism; /* how the load leads to the harm, as a clause of the explanation */
};

extern const struct symptom symptoms[PROBLEM_COUNT];

enum problem_kind problem_of_signal(const struct signal_fields *signal);
