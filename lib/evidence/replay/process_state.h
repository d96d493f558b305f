/* The processes, open files and connections of a run at one moment. */
#pragma once

#include "evidence/filter.h"

struct still;

struct still *still_new(struct moment moment);
struct sink *still_sink(struct still *still);
/* Gives each live process as the exec that it is running, then its descriptors, all with the moment's time.
 */
int still_report(struct still *still, struct sink *sink);
void still_free(struct still *still);
DEFINE_CLEANUP(still)
