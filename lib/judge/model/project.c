/* Keeps the events of the latest examination and of the latest message, each of which replaces the last. */
#include "judge/model/project.h"

void project_observe(struct project *project, const struct event *event)
{
    switch (event->type) {
    case EVENT_CHECKOUT:
        free(TAKE(project->checkout));
        free(TAKE(project->rerun));
        events_cleanup(&project->edits);
        if (scan_phase_of(event->checkout.phase) == SCAN_PHASE_AFTER)
            project->checkout = event_clone(event);
        break;
    case EVENT_EDIT:
        vec_push(&project->edits, event_clone(event));
        break;
    case EVENT_RERUN:
        event_keep(&project->rerun, event);
        break;
    case EVENT_SAID:
        event_keep(&project->said, event);
        events_cleanup(&project->sentences);
        break;
    case EVENT_SENTENCE:
        vec_push(&project->sentences, event_clone(event));
        break;
    default:
        break;
    }
}

void project_cleanup(struct project *project)
{
    free(project->checkout);
    free(project->rerun);
    free(project->said);
    events_cleanup(&project->edits);
    events_cleanup(&project->sentences);
}
