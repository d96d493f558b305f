/* Opens an incident for each raised signal of the stream, and steps the open ones at each interval. */
#include "agent/incident/agent.h"

#include <strings.h>
#include <unistd.h>

#include "agent/incident/incident_bundle.h"
#include "agent/incident/lifecycle.h"
#include "base/error.h"
#include "base/file.h"
#include "base/host.h"

#define OPEN_INCIDENT_LIMIT 200
#define KEPT_DIAGNOSES 16
#define RECENT_DECAY_TIME (5 * SECOND)
/* ks-watch and the agent each take their own reading of the offset between the clocks, so an event from the
 * live host can seem to be a little in the future. */
#define CLOCK_SLACK (20 * MILLISECOND)

struct agent {
    struct sink sink;
    struct agent_context context;
    enum approval given_approval; /* from --approve; agent_reset() may set another in the context */
    VEC(struct incident *) open_incidents;
    diagnoses closed_diagnoses; /* those of the latest closed incidents, for the tools */
    struct recent_events recent_events;
    struct map origins; /* the enum telemetry_origin of each host's latest interval, by the host's name */
    int64_t start_time;
    int directory_lock;
    bool recovered; /* agent_context_recover() has been called */
};

/* Frees a closed incident, and keeps its diagnosis. */
static void release_incident(struct agent *agent, struct incident *incident)
{
    if (incident->bundle && output_finish(incident->bundle) < 0)
        agent->context.options->warn(error_message());
    output_free(incident->bundle);

    diagnoses *kept = &agent->closed_diagnoses;
    if (kept->count == KEPT_DIAGNOSES) {
        diagnosis_free(kept->at[0]);
        kept->count--;
        memmove(kept->at, kept->at + 1, kept->count * sizeof(*kept->at));
    }
    vec_push(kept, incident->diagnosis);
    free(incident);
}

static void release_closed_incidents(struct agent *agent)
{
    size_t kept = 0;
    vec_each(incident, &agent->open_incidents) {
        if ((*incident)->stage == INCIDENT_CLOSED)
            release_incident(agent, *incident);
        else
            agent->open_incidents.at[kept++] = *incident;
    }
    agent->open_incidents.count = kept;
}

/* Signals of the same problem and culprit make one incident: a fork storm raises cpu_saturation too. */
static bool is_already_open(const struct agent *agent, const struct diagnosis *diagnosis)
{
    vec_each(incident, &agent->open_incidents) {
        const struct diagnosis *other = (*incident)->diagnosis;
        if (other->host == diagnosis->host && other->problem == diagnosis->problem &&
            other->focus.culprit == diagnosis->focus.culprit)
            return true;
    }
    return false;
}

static void open_incident(struct agent *agent, const struct event *event)
{
    struct agent_context *context = &agent->context;
    const struct observed_host *observed = map_get(&context->host_state.hosts, bytes_of(event->signal.host));
    const enum telemetry_origin *origin = map_get(&agent->origins, bytes_of(event->signal.host));
    if (!observed || !origin || agent->open_incidents.count >= OPEN_INCIDENT_LIMIT)
        return;

    AUTO(diagnosis) struct diagnosis *diagnosis = diagnosis_new(event, &observed->host);
    if (is_already_open(agent, diagnosis))
        return;

    struct incident *incident = NEW(struct incident);
    *incident = (struct incident){.context = context, .diagnosis = TAKE(diagnosis), .origin = *origin};
    if (context->options->directory) {
        incident->bundle =
            incident_bundle_open(context->options->directory, &agent->recent_events, event, &observed->host);
        if (!incident->bundle)
            context->options->warn(error_message());
    }

    vec_push(&agent->open_incidents, incident);
    incident_open(incident);
}

static void take_signal(struct agent *agent, const struct event *event)
{
    vec_each(incident, &agent->open_incidents)
        if (streq((*incident)->diagnosis->signal->signal.id, event->signal.id))
            (*incident)->signal_cleared = !signal_is_raised(event);

    if (signal_is_raised(event))
        open_incident(agent, event);
}

static enum telemetry_origin find_origin(const struct agent *agent, const struct event *event)
{
    if (agent->context.options->recorded || event->time < agent->start_time)
        return ORIGIN_REPLAYED;
    if (!*event->pulse.boot_id || !streq(event->pulse.boot_id, host_boot_id()))
        return ORIGIN_REMOTE;
    return event->time > host_now() + CLOCK_SLACK ? ORIGIN_REPLAYED : ORIGIN_LIVE;
}

/* `event` is the pulse event that has ended an interval on the host `ended`. */
static void end_interval(struct agent *agent, const struct event *event, struct observed_host *ended)
{
    struct agent_context *context = &agent->context;
    enum telemetry_origin *origin = map_make(&agent->origins, bytes_of(event->pulse.host), sizeof(*origin));
    *origin = find_origin(agent, event);

    /* Recovery changes the host, so like any action it waits for live telemetry. */
    if (*origin == ORIGIN_LIVE && !agent->recovered && context->approval != APPROVE_NEVER) {
        agent->recovered = true;
        if (agent_context_recover(context) < 0)
            context->options->warn(error_message());
    }
    agent_context_end_pauses(context, host_now());

    vec_each(incident, &agent->open_incidents)
        if ((*incident)->diagnosis->host == &ended->host)
            incident_step(*incident, *origin);
    host_state_next_interval(ended);
}

static int take_event(struct sink *sink, const struct event *event)
{
    struct agent *agent = CONTAINER_OF(sink, struct agent, sink);
    struct agent_context *context = &agent->context;
    if (event->type == EVENT_PHASE)
        return 0;

    struct observed_host *ended;
    if (context->next->take(context->next, event) < 0 ||
        host_state_observe(&context->host_state, event, &ended) < 0)
        return -1;

    if (context->options->directory)
        recent_events_add(&agent->recent_events, event);
    vec_each(incident, &agent->open_incidents)
        if ((*incident)->bundle && event->type != EVENT_SIGNAL)
            incident_bundle_add((*incident)->bundle, (*incident)->diagnosis->host->name, event);

    if (ended)
        end_interval(agent, event, ended);
    else if (event->type == EVENT_SIGNAL)
        take_signal(agent, event);

    release_closed_incidents(agent);
    return context->emit_result;
}

static int parse_approval(const char *text, enum approval *approval)
{
    static const char *const names[] = {
        [APPROVE_ASK] = "ask", [APPROVE_NEVER] = "never", [APPROVE_AUTO] = "auto"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *approval = (enum approval)i;
            return 0;
        }
    }
    return fail("--approve is ask, never or auto");
}

struct agent *agent_new(const struct agent_options *options, struct chat *chat, struct sink *next)
{
    AUTO(agent) struct agent *agent = NEW(struct agent);
    *agent = (struct agent){.sink = {take_event},
                            .context = {.options = options,
                                        .chat = chat,
                                        .host_state = {.decay_time = RECENT_DECAY_TIME},
                                        .next = next},
                            .given_approval = APPROVE_ASK,
                            .start_time = host_now(),
                            .directory_lock = -1};
    struct agent_context *context = &agent->context;

    if (options->approve && parse_approval(options->approve, &agent->given_approval) < 0)
        return NULL;
    context->approval = agent->given_approval;

    if (policy_load(options->policy, options->scope, &context->policy) < 0)
        return NULL;
    if (options->database) {
        context->journal = database_open(options->database, DATABASE_DURABLE);
        if (!context->journal)
            return NULL;
    }
    if (options->directory) {
        agent->directory_lock = file_lock_directory(options->directory);
        if (agent->directory_lock < 0)
            return NULL;
    }
    return TAKE(agent);
}

struct sink *agent_sink(struct agent *agent)
{
    return &agent->sink;
}

int agent_end_stream(struct agent *agent)
{
    vec_each(incident, &agent->open_incidents)
        incident_cut_short(*incident);
    release_closed_incidents(agent);
    return agent->context.emit_result;
}

static void forget_stream(struct agent *agent)
{
    vec_each(diagnosis, &agent->closed_diagnoses)
        diagnosis_free(*diagnosis);
    agent->closed_diagnoses.count = 0;
    host_state_cleanup(&agent->context.host_state);
    map_cleanup(&agent->origins);
}

void agent_reset(struct agent *agent, const struct proposal *requested)
{
    forget_stream(agent);

    /* The decay_time becomes 0, so that the tools report on the whole of the next stream. */
    agent->context.host_state = (struct host_state){0};
    agent->context.approval = requested ? agent->given_approval : APPROVE_NEVER;
    agent->context.requested_action = requested ? *requested : (struct proposal){0};
}

int agent_finish(struct agent *agent)
{
    agent_end_stream(agent);
    agent_context_end_pauses(&agent->context, INT64_MAX);
    return agent->context.emit_result;
}

bool agent_has_open_incidents(const struct agent *agent)
{
    return agent->open_incidents.count > 0;
}

struct tool_context agent_tool_context(const struct agent *agent)
{
    return (struct tool_context){.reply_limit = TOOL_REPLY_LIMIT,
                                 .database = agent->context.journal,
                                 .host_state = &agent->context.host_state,
                                 .diagnoses = &agent->closed_diagnoses};
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;

    agent_finish(agent);
    forget_stream(agent);

    free(agent->open_incidents.at);
    free(agent->closed_diagnoses.at);
    free(agent->context.pauses.at);
    recent_events_cleanup(&agent->recent_events);
    policy_cleanup(&agent->context.policy);
    database_free(agent->context.journal);
    fd_cleanup(&agent->directory_lock);
    free(agent);
}
