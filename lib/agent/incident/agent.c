#include "agent/incident/agent.h"

#include <strings.h>
#include <unistd.h>

#include "agent/incident/incident.h"
#include "agent/incident/incident_bundle.h"
#include "base/error.h"
#include "base/file.h"
#include "base/host.h"

#define OPEN_LIMIT 200
#define REMEMBERED 16
#define LATELY (5 * SECOND)
/* Two processes each take their own reading of how the clocks relate. */
#define CLOCK_SLACK (20 * MILLISECOND)

struct agent {
    struct sink sink;
    struct station station;
    enum approval approval; /* as it was given */
    VEC(struct incident *) open;
    diagnoses concluded;
    struct prologue prologue;
    struct map origins; /* of each host's latest pulse */
    int64_t began;
    int directory_lock;
    bool recovered;
};

static void retire(struct agent *agent, struct incident *incident)
{
    diagnoses *concluded = &agent->concluded;
    if (incident->dossier && output_finish(incident->dossier) < 0)
        agent->station.options->warn(error_message());
    output_free(incident->dossier);
    if (concluded->count == REMEMBERED) {
        diagnosis_free(concluded->at[0]);
        memmove(concluded->at, concluded->at + 1, --concluded->count * sizeof(*concluded->at));
    }
    vec_push(concluded, incident->diagnosis);
    free(incident);
}

static void retire_closed(struct agent *agent)
{
    size_t kept = 0;
    vec_each(incident, &agent->open) {
        if ((*incident)->stage == INCIDENT_CLOSED)
            retire(agent, *incident);
        else
            agent->open.at[kept++] = *incident;
    }
    agent->open.count = kept;
}

/* A fork storm saturates the CPUs too, and is one incident. */
static bool is_covered(const struct agent *agent, const struct diagnosis *diagnosis)
{
    vec_each(incident, &agent->open) {
        const struct diagnosis *other = (*incident)->diagnosis;
        if (other->host == diagnosis->host && other->trouble == diagnosis->trouble &&
            other->focus.culprit == diagnosis->focus.culprit)
            return true;
    }
    return agent->open.count >= OPEN_LIMIT;
}

static void take_signal(struct agent *agent, const struct event *event)
{
    struct station *station = &agent->station;
    const struct scene_host *seen = map_get(&station->scene.hosts, bytes_of(event->signal.host));
    const enum origin *origin = map_get(&agent->origins, bytes_of(event->signal.host));
    vec_each(incident, &agent->open)
        if (streq((*incident)->diagnosis->signal->signal.id, event->signal.id))
            (*incident)->cleared = !signal_is_raised(event);
    AUTO(diagnosis) struct diagnosis *diagnosis =
        seen && origin && signal_is_raised(event) ? diagnosis_new(event, &seen->host) : NULL;
    if (!diagnosis || is_covered(agent, diagnosis))
        return;
    struct incident *incident = NEW(struct incident);
    *incident = (struct incident){.station = station, .diagnosis = TAKE(diagnosis), .origin = *origin};
    if (station->options->directory &&
        !(incident->dossier =
              dossier_open(station->options->directory, &agent->prologue, event, &seen->host)))
        station->options->warn(error_message());
    vec_push(&agent->open, incident);
    incident_open(incident);
}

static enum origin find_origin(const struct agent *agent, const struct event *pulse)
{
    if (agent->station.options->recorded || pulse->time < agent->began)
        return ORIGIN_REPLAYED;
    if (!*pulse->pulse.boot_id || !streq(pulse->pulse.boot_id, host_boot_id()))
        return ORIGIN_REMOTE;
    return pulse->time > host_now() + CLOCK_SLACK ? ORIGIN_REPLAYED : ORIGIN_HERE;
}

static void take_pulse(struct agent *agent, const struct event *pulse, struct scene_host *ended)
{
    struct station *station = &agent->station;
    enum origin origin = find_origin(agent, pulse);
    *(enum origin *)map_make(&agent->origins, bytes_of(pulse->pulse.host), sizeof(origin)) = origin;
    if (origin == ORIGIN_HERE && !agent->recovered && station->approval != APPROVE_NEVER) {
        agent->recovered = true;
        if (station_open_journal(station, false) < 0 ||
            (station->journal && journal_recover(station->journal, station->options->warn) < 0))
            station->options->warn(error_message());
    }
    station_resume(station, host_now());
    vec_each(incident, &agent->open)
        if ((*incident)->diagnosis->host == &ended->host)
            incident_step(*incident, origin);
    scene_move_on(ended);
}

static int take(struct sink *sink, const struct event *event)
{
    struct agent *agent = CONTAINER_OF(sink, struct agent, sink);
    struct station *station = &agent->station;
    struct scene_host *ended;
    if (event->type == EVENT_PHASE)
        return 0;
    if (station->next->take(station->next, event) < 0 || scene_observe(&station->scene, event, &ended) < 0)
        return -1;
    if (station->options->directory)
        prologue_add(&agent->prologue, event);
    vec_each(incident, &agent->open)
        if ((*incident)->dossier && event->type != EVENT_SIGNAL)
            dossier_add((*incident)->dossier, (*incident)->diagnosis->host->name, event);
    if (ended)
        take_pulse(agent, event, ended);
    else if (event->type == EVENT_SIGNAL)
        take_signal(agent, event);
    retire_closed(agent);
    return station->failure;
}

static int parse_approval(const char *text, enum approval *approval)
{
    static const char *const names[] = {
        [APPROVE_ASK] = "ask", [APPROVE_NEVER] = "never", [APPROVE_AUTO] = "auto"};
    for (*approval = 0; *approval < LENGTH(names); ++*approval)
        if (strcasecmp(text ?: "ask", names[*approval]) == 0)
            return 0;
    return fail("--approve is ask, never or auto");
}

struct agent *agent_new(const struct agent_options *options, struct chat *chat, struct sink *next)
{
    AUTO(agent) struct agent *agent = NEW(struct agent);
    *agent = (struct agent){
        .sink = {take},
        .station = {.options = options, .chat = chat, .scene = {.horizon = LATELY}, .next = next},
        .began = host_now(),
        .directory_lock = -1};
    struct station *station = &agent->station;
    if (parse_approval(options->approve, &agent->approval) < 0 ||
        policy_load(options->policy, options->scope, &station->policy) < 0 ||
        (options->database && !(station->journal = database_open(options->database, DATABASE_DURABLE))) ||
        (options->directory && (agent->directory_lock = file_lock_directory(options->directory)) < 0))
        return NULL;
    station->approval = agent->approval;
    return TAKE(agent);
}

struct sink *agent_sink(struct agent *agent)
{
    return &agent->sink;
}

int agent_conclude(struct agent *agent)
{
    vec_each(incident, &agent->open)
        incident_cut_short(*incident);
    retire_closed(agent);
    return agent->station.failure;
}

static void forget(struct agent *agent)
{
    vec_each(diagnosis, &agent->concluded)
        diagnosis_free(*diagnosis);
    agent->concluded.count = 0;
    scene_cleanup(&agent->station.scene);
    map_cleanup(&agent->origins);
}

void agent_start_over(struct agent *agent, const struct proposal *wish)
{
    forget(agent);
    agent->station.scene = (struct scene){0};
    agent->station.approval = wish ? agent->approval : APPROVE_NEVER;
    agent->station.wish = wish ? *wish : (struct proposal){0};
}

int agent_finish(struct agent *agent)
{
    agent_conclude(agent);
    station_resume(&agent->station, INT64_MAX);
    return agent->station.failure;
}

bool agent_is_busy(const struct agent *agent)
{
    return agent->open.count;
}

struct tool_context agent_tool_context(const struct agent *agent)
{
    return (struct tool_context){.reply_limit = TOOL_REPLY_LIMIT,
                                 .database = agent->station.journal,
                                 .scene = &agent->station.scene,
                                 .diagnoses = &agent->concluded};
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    agent_finish(agent);
    forget(agent);
    free(agent->open.at);
    free(agent->concluded.at);
    free(agent->station.pauses.at);
    prologue_cleanup(&agent->prologue);
    policy_cleanup(&agent->station.policy);
    database_free(agent->station.journal);
    fd_cleanup(&agent->directory_lock);
    free(agent);
}
