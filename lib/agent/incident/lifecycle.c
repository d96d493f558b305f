/* The course of an incident from one phase to the next. */
#include "agent/incident/incident.h"

#include "base/error.h"
#include "base/host.h"

#define PATIENCE (5 * MINUTE)
/* How long it waits for telemetry that is newer than the approval, and how old that may be when it comes. */
#define FRESHNESS_WAIT (30 * SECOND)
#define FRESHNESS (2 * SECOND)
/* Queues take a moment to drain, and levels are read once a second. */
#define SETTLING (400 * MILLISECOND)
#define SLOW_SETTLING (1500 * MILLISECOND)
/* An action that helps, but leaves the harm so many times the usual, stays and is followed by the next. */
#define FAR_FROM_USUAL 3

void station_emit(struct station *station, const struct event *signal, int64_t time,
                  struct phase_fields phase, struct output *dossier)
{
    struct event event = {.type = EVENT_PHASE, .pid = signal->pid, .time = time, .phase = phase};
    event.phase.incident = signal->signal.id;
    station->failure |= sink_emit(station->next, &event);
    if (dossier)
        sink_emit(output_sink(dossier), &event);
}

void incident_emit(struct incident *incident, struct phase_fields phase)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    station_emit(incident->station, diagnosis->signal, MAX(diagnosis->host->time, diagnosis->signal->time),
                 phase, incident->dossier);
}

static void enter(struct incident *incident, unsigned stage)
{
    question_close(&incident->question);
    incident->stage = stage;
    incident->since = host_now();
    sample_cleanup(&incident->fresh);
    if (stage != INCIDENT_CLOSED)
        incident->station->acting = incident;
    else if (incident->station->acting == incident)
        incident->station->acting = NULL;
}

static void close_as(struct incident *incident, const char *outcome, const char *summary)
{
    AUTO_FREE char *text =
        incident->chosen ? xprintf("%s: %s", incident->chosen->action->name, summary) : xstrdup(summary);
    enter(incident, INCIDENT_CLOSED);
    incident_file(incident, incident->helped ? "helped" : outcome, text);
}

/* The last two phases of an incident that comes to no action. */
static void leave(struct incident *incident, const char *outcome, const char *reason)
{
    AUTO_FREE char *summary = xstrdup(reason);
    question_close(&incident->question);
    incident_emit(incident,
                  (struct phase_fields){.phase = "execute",
                                        .summary = incident->chosen ? summary : "nothing is done",
                                        .action = incident->chosen ? incident->chosen->action->name : "none",
                                        .outcome = outcome});
    if (incident->action <= 0)
        incident_emit(incident, (struct phase_fields){.phase = "verify",
                                                      .summary = "the host is as it was",
                                                      .action = "none",
                                                      .outcome = "untouched"});
    close_as(incident, outcome, summary);
}

static void ask(struct incident *incident)
{
    const struct candidate *chosen = incident->chosen;
    AUTO(buf) struct buf text = {0};
    buf_printf(&text, "Against %s, %s: ", incident->diagnosis->signal->signal.name, chosen->words);
    diagnosis_foretell(incident->diagnosis, chosen, &text);
    buf_puts(&text, ". Do it?");
    enter(incident, INCIDENT_ASKING);
    if (!question_ask(&incident->question, buf_text(&text)))
        leave(incident, "proposed", "there is no terminal to ask on; --approve auto acts without asking");
}

static void decide(struct incident *incident, bool first)
{
    const struct station *station = incident->station;
    if (!(incident->chosen = incident_decide(incident, first)))
        leave(incident, "reported", error_message());
    else if (incident->origin != ORIGIN_HERE)
        leave(incident, "proposed",
              incident->origin == ORIGIN_REMOTE ? "a stream from another host never acts"
                                                : "a replayed stream never acts");
    else if (station->approval == APPROVE_NEVER)
        leave(incident, "proposed", "approval is set to never");
    else if (station->approval == APPROVE_ASK)
        ask(incident);
    else if (!policy_automates(&station->policy, incident->chosen->action))
        leave(incident, "proposed", "the policy does not have it done without asking");
    else
        enter(incident, INCIDENT_APPROVED);
}

static void emit_simulation(struct incident *incident, const struct candidate *candidate)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    const struct action *action = candidate ? candidate->action : NULL;
    AUTO(buf) struct buf summary = {0};
    diagnosis_foretell(diagnosis, candidate, &summary);
    incident_emit(incident,
                  (struct phase_fields){
                      .phase = "simulate",
                      .summary = buf_text(&summary),
                      .action = action ? action->name : "none",
                      .outcome = candidate && candidate->obstacle ? "excluded" : NULL,
                      .measure = diagnosis_unit(diagnosis),
                      .before = whole_figure(diagnosis->harm.figure),
                      .predicted = whole_figure(candidate ? candidate->predicted : diagnosis->harm.figure),
                      .measured = 0,
                      .risk = action ? risk_name(action->risk) : NULL,
                      .reversible = action && !(action->traits & TRAIT_FINAL),
                      .confidence = candidate ? candidate->confidence : 0});
}

static void think(struct incident *incident)
{
    struct diagnosis *diagnosis = incident->diagnosis;
    AUTO(buf) struct buf summary = {0};
    AUTO(buf) struct buf evidence = {0};
    diagnosis_conclude(diagnosis);
    diagnosis_explain(diagnosis, &summary, &evidence);
    incident_emit(incident, (struct phase_fields){.phase = "explain",
                                                  .summary = buf_text(&summary),
                                                  .evidence = buf_bytes(&evidence),
                                                  .measure = diagnosis_unit(diagnosis),
                                                  .before = whole_figure(diagnosis->harm.figure),
                                                  .model = "rules"});
    incident_review(incident);
    emit_simulation(incident, NULL);
    vec_each(candidate, &diagnosis->candidates)
        emit_simulation(incident, candidate);
    decide(incident, true);
}

static bool covers_window(const struct incident *incident, const struct sample *sample)
{
    int64_t window = diagnosis_window(incident->diagnosis, incident->station->options->window);
    return !window || (sample->intervals >= 2 && sample->seconds * SECOND >= 0.95 * (double)window);
}

/* While a person thinks the harm may change, and the action must be judged against what it was just before.
 */
static void measure_again(struct incident *incident)
{
    struct diagnosis *diagnosis = incident->diagnosis;
    sample_add(&incident->fresh, diagnosis->host, &diagnosis->focus);
    if (!covers_window(incident, &incident->fresh))
        return;
    diagnosis_rebase(diagnosis, diagnosis_measure(diagnosis, &incident->fresh));
    sample_cleanup(&incident->fresh);
}

static void execute(struct incident *incident)
{
    AUTO(buf) struct buf words = {0};
    bool done = incident_execute(incident, &words) == 0;
    AUTO_FREE char *summary = xstrdup(done ? buf_text(&words) : error_message());
    incident_emit(incident, (struct phase_fields){.phase = "execute",
                                                  .summary = summary,
                                                  .action = incident->chosen->action->name,
                                                  .outcome = done ? "done" : "failed",
                                                  .undo = done ? (uint64_t)incident->action : 0});
    done ? enter(incident, INCIDENT_VERIFYING) : decide(incident, false);
}

static void await_answer(struct incident *incident)
{
    enum answer answer = question_poll(&incident->question);
    if (answer == ANSWER_YES)
        enter(incident, INCIDENT_APPROVED);
    else if (answer == ANSWER_NO || host_now() - incident->since > PATIENCE)
        leave(incident, "declined", answer == ANSWER_NO ? "the answer was no" : "nobody answered");
}

/* Only a watcher that runs now can give an interval that ends after the approval. No recording can. */
static void await_proof_of_life(struct incident *incident, enum origin origin)
{
    const struct host *host = incident->diagnosis->host;
    if (origin == ORIGIN_HERE && host->time > incident->since && host_now() - host->time < FRESHNESS)
        execute(incident);
    else if (host_now() - incident->since > FRESHNESS_WAIT)
        leave(incident, "proposed", "the stream lags behind the host");
}

static void verify(struct incident *incident, bool early)
{
    struct diagnosis *diagnosis = incident->diagnosis;
    AUTO(buf) struct buf summary = {0};
    const char *outcome = incident_verify(incident, early, &summary);
    struct harm left = diagnosis_measure(diagnosis, &incident->fresh);
    bool failed = streq(outcome, "useless") || streq(outcome, "worse"),
         wanting = streq(outcome, "helped") && diagnosis->usual > 0 &&
                   left.figure > FAR_FROM_USUAL * diagnosis->usual;
    incident->helped |= streq(outcome, "helped");
    if (wanting)
        diagnosis_rebase(diagnosis, left);
    if ((failed || wanting) && !(incident->chosen->action->traits & TRAIT_FINAL))
        decide(incident, false);
    else
        close_as(incident, outcome, buf_text(&summary));
}

static void await_effect(struct incident *incident)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    bool slow = trouble_is_growth(diagnosis->trouble) || incident->chosen->action->traits & TRAIT_FINAL;
    if (time_between(diagnosis->host->pulse.interval, diagnosis->host->time) <
        incident->since + (slow ? SLOW_SETTLING : SETTLING))
        return;
    sample_add(&incident->fresh, diagnosis->host, &diagnosis->focus);
    if (covers_window(incident, &incident->fresh))
        verify(incident, false);
}

void incident_open(struct incident *incident)
{
    incident_observe(incident);
    if (covers_window(incident, &incident->diagnosis->seen))
        think(incident);
}

void incident_step(struct incident *incident, enum origin origin)
{
    struct diagnosis *diagnosis = incident->diagnosis;
    if (incident->stage == INCIDENT_OBSERVING) {
        incident->origin = origin;
        if (incident->station->acting &&
            origin == ORIGIN_HERE) /* what is measured now would be out of date by its turn */
            sample_cleanup(&diagnosis->seen);
        sample_add(&diagnosis->seen, diagnosis->host, &diagnosis->focus);
        if (incident->cleared || covers_window(incident, &diagnosis->seen))
            think(incident);
    } else if (incident->stage == INCIDENT_VERIFYING) {
        await_effect(incident);
    } else if (incident->stage != INCIDENT_CLOSED) {
        measure_again(incident);
        if ((incident->cleared && incident->action <= 0) || diagnosis->harm.figure < LEAST_HARM)
            leave(incident, "passed", "the harm has ended by itself");
        else
            incident->stage == INCIDENT_ASKING ? await_answer(incident)
                                               : await_proof_of_life(incident, origin);
    }
}

void incident_cut_short(struct incident *incident)
{
    enum approval approval = incident->station->approval;
    incident->station->approval =
        approval == APPROVE_ASK ? APPROVE_AUTO : approval; /* so that nobody is asked in vain */
    if (incident->stage == INCIDENT_OBSERVING)
        think(incident);
    incident->station->approval = approval;
    if (incident->stage == INCIDENT_VERIFYING)
        verify(incident, true);
    else if (incident->stage != INCIDENT_CLOSED)
        leave(incident, "proposed", "the stream ended, so its effect could not have been measured");
}
