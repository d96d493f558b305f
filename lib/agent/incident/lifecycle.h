/* Moves an incident through its stages. It is over when its stage is INCIDENT_CLOSED. */
#pragma once

#include "agent/incident/incident.h"

void incident_open(struct incident *incident);
/* Takes the interval that has just ended on the incident's host. */
void incident_step(struct incident *incident, enum telemetry_origin origin);
/* Closes the incident because the stream has ended. */
void incident_cut_short(struct incident *incident);
