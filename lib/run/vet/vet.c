/*
 * The judge sees every event as it is recorded, so the model is always up to date, and a stop costs only a
 * look at the project and the verdicts themselves.
 *
 * The agent's stop hook connects to us. That connect comes through the recording like any other call, after
 * everything that the agent did before it. Its arrival therefore shows that the model is complete enough to
 * judge. If the event was lost, any later one shows the same.
 *
 * A hook can be disabled, fail or time out, so nothing depends on it: the last word is always judged after
 * the agent has ended.
 */
#include "run/vet/vet.h"

#include <unistd.h>

#include "base/error.h"
#include "base/expression.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/host.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/statements/statements.h"
#include "judge/testimony/testimony.h"
#include "report/prompt/hook.h"
#include "report/prompt/prompt.h"
#include "run/pipeline/rerun.h"
#include "run/vet/agents.h"
#include "run/vet/hook_channel.h"
#include "run/vet/transcript.h"

#define HOOK_TIMEOUT_SECONDS ((int)((2 * RERUN_TIMEOUT + MINUTE) / SECOND))
#define HOOK_SOURCE "the stop hook"

struct vet {
    struct sink sink;
    const struct vet_options *options;
    struct credentials credentials;
    struct judge *judge;
    struct claim_set *set;
    struct claims_mark own_claims; /* where the user's claims end */

    globs own_files;
    struct checkout *checkout;
    struct rerunner rerunner;
    struct testimony testimony;

    struct hook_channel channel;
    struct hook_setup hook;
    int64_t caller_since; /* when a hook was first seen waiting, or 0 */

    struct buf last_message;
    int64_t last_stop;  /* 0 until the hook has given a message */
    int64_t turn_began; /* the last stop at which every statement held */
    int64_t repeats;
    bool gave_up; /* on statements that may still be in the testimony */
};

static void vet_cleanup(struct vet *vet)
{
    credentials_cleanup(&vet->credentials);
    globs_cleanup(&vet->own_files);
    checkout_free(vet->checkout);
    rerunner_cleanup(&vet->rerunner);
    testimony_cleanup(&vet->testimony);
    hook_channel_cleanup(&vet->channel);
    hook_setup_cleanup(&vet->hook);
    buf_cleanup(&vet->last_message);
}

static void warn(const struct vet *vet, const char *format, ...) PRINTF(2, 3);
static void warn(const struct vet *vet, const char *format, ...)
{
    AUTO(buf) struct buf text = {0};
    va_list arguments;

    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    vet->options->run.session.warn(buf_text(&text));
}

/* Messages. */

static int add_claims(struct vet *vet, const strings *lines, strings *added)
{
    vec_each(line, lines) {
        if (strings_contain(added, *line))
            continue;
        strings_add(added, *line);
        if (claims_append(vet->set, *line, "the message") < 0)
            return -1;
    }
    return 0;
}

static int emit_testimony(struct vet *vet)
{
    AUTO(strings) strings added = {0};

    vec_each(sentence, &vet->testimony.sentences) {
        AUTO(buf) struct buf list = {0};
        vec_each(claim, &sentence->claims)
            buf_item(&list, *claim);

        struct event event = {.type = EVENT_SENTENCE,
                              .time = judge_model(vet->judge)->latest,
                              .sentence = {.text = bytes_of(sentence->text), .claims = buf_bytes(&list)}};
        if (sink_emit(judge_sink(vet->judge), &event) < 0 || add_claims(vet, &sentence->claims, &added) < 0)
            return -1;
    }
    return add_claims(vet, &vet->testimony.disclosures, &added);
}

/* Puts a message in the evidence, and its claims in place of those of the one before. Without a message,
 * `problem` says why. */
static int take_message(struct vet *vet, const char *source, struct bytes message, const char *problem)
{
    const struct model *model = judge_model(vet->judge);
    AUTO_FREE char *reason = problem ? xstrdup(problem) : NULL;

    if (!reason && !expression_matches("\\S", message))
        reason = xprintf("the final message from %s is empty", source);
    if (!reason && testimony_add(&vet->testimony, message, model) < 0)
        reason = xprintf("the final message from %s cannot be checked: %s", source, error_message());

    struct event event = {
        .type = EVENT_SAID,
        .time = model->latest,
        .said = {.source = source,
                 .message = utf8_prefix(message, MESSAGE_LIMIT),
                 .problem = reason,
                 .since = vet->turn_began},
    };
    claims_rewind(vet->set, vet->own_claims);
    return sink_emit(judge_sink(vet->judge), &event) < 0 ? -1 : emit_testimony(vet);
}

/* Stops. */

static bool is_given_up(const struct vet *vet, const char *claim)
{
    vec_each(sentence, &vet->testimony.sentences)
        if (strings_contain(&sentence->claims, claim))
            return vet->gave_up && sentence->earlier;
    return false;
}

static bool agent_can_fix(const struct vet *vet)
{
    vec_each(event, &judge_model(vet->judge)->verdicts) {
        const struct verdict_fields *verdict = &(*event)->verdict;
        if (result_of(verdict->result) != RESULT_PASS && !verdict->unseen &&
            !is_given_up(vet, verdict->claim))
            return true;
    }
    return false;
}

static void make_reply(struct vet *vet, struct buf *reply)
{
    const struct model *model = judge_model(vet->judge);
    struct tally tally = tally_verdicts(&model->verdicts);

    if (vet->repeats < vet->options->max_repeats && agent_can_fix(vet)) {
        AUTO(buf) struct buf prompt = {0};
        prompt_write(&prompt, model, NULL, PROMPT_DEFAULT_LIMIT);
        hook_reply_block(reply, buf_bytes(&prompt));
        vet->repeats++;
        vet->gave_up = false;
        return;
    }

    hook_reply_release(reply, model);
    vet->repeats = 0;
    vet->gave_up = tally.failed || tally.unknown;
    if (!vet->gave_up)
        vet->turn_began = vet->last_stop;
}

static int judge_stop(struct vet *vet, struct bytes message, int connection, struct buf *reply)
{
    vet->last_message.size = 0;
    buf_add(&vet->last_message, message.data, message.size);
    vet->last_stop = host_now();

    if (checkout_compare(vet->checkout, judge_sink(vet->judge)) < 0 ||
        take_message(vet, HOOK_SOURCE, message, NULL) < 0 ||
        rerun_if_needed(&vet->rerunner, vet->judge, connection) < 0)
        return -1;

    judge_set_in_progress(vet->judge, true);
    int result = judge_decide(vet->judge);
    judge_set_in_progress(vet->judge, false);
    if (result == 0)
        make_reply(vet, reply);
    return result;
}

/* Earlier releases of the agents do not give a hook the message. */
static int find_stop_message(const struct vet *vet, struct bytes request, struct buf *message)
{
    AUTO(buf) struct buf source = {0};
    json_auto_t *parsed = json_loadb(request.data ?: "", request.size, JSON_ALLOW_NUL, NULL);
    const json_t *text = json_object_get(parsed, "last_assistant_message");

    if (!json_is_string(text))
        return transcript_final_message(judge_model(vet->judge), message, &source);
    buf_add(message, json_string_value(text), json_string_length(text));
    return 0;
}

/* Whatever goes wrong here, the agent is let go, and the recording goes on. */
static void serve_hook(struct vet *vet)
{
    AUTO(buf) struct buf request = {0};
    AUTO(buf) struct buf message = {0};
    AUTO(buf) struct buf reply = {0};

    vet->caller_since = 0;
    AUTO_CLOSE int connection = hook_channel_accept(&vet->channel, vet->credentials.uid, &request);
    if (connection < 0)
        return;

    if (find_stop_message(vet, buf_bytes(&request), &message) < 0 ||
        judge_stop(vet, buf_bytes(&message), connection, &reply) < 0)
        buf_puts(&reply, "{}\n");
    hook_channel_reply(connection, buf_bytes(&reply));
}

static void on_idle(void *context)
{
    struct vet *vet = context;
    const struct idle_hook *next = &vet->options->run.session.idle;

    if (next->call)
        next->call(next->context);
    if (!vet->caller_since && hook_channel_has_caller(&vet->channel))
        vet->caller_since = host_now();
    if (vet->caller_since && judge_model(vet->judge)->latest > vet->caller_since)
        serve_hook(vet);
}

/* An agent may exit while one of its threads is still cleaning up. */
static bool concerns_only_own_files(const struct vet *vet, const struct event *event)
{
    list_each(path, event->blind.paths)
        if (!globs_match(&vet->own_files, path))
            return false;
    return event->blind.paths.size > 0;
}

/* The recorder takes any socket that leads outside for a daemon that may do work unseen. */
static bool is_needless_blind_spot(const struct vet *vet, const struct event *event)
{
    list_each(address, event->blind.addresses)
        if (is_desktop_socket(address) || streq(address, vet->channel.address ?: ""))
            return true;
    return false;
}

static int take_event(struct sink *sink, const struct event *event)
{
    struct vet *vet = CONTAINER_OF(sink, struct vet, sink);
    struct sink *next = judge_sink(vet->judge);

    if (event->type == EVENT_BLIND &&
        (is_needless_blind_spot(vet, event) || concerns_only_own_files(vet, event)))
        return 0;

    /* The hook's traffic is ours, and not the agent's. Every socket event begins with the address. */
    if (!event_has_class(event, EVENT_CLASS_SOCKET) || !vet->channel.address ||
        !streq(event->connect.address, vet->channel.address))
        return next->take(next, event);

    if (event->type == EVENT_CONNECT)
        serve_hook(vet);
    return 0;
}

/* The end. */

static bool changed_since_last_stop(const struct vet *vet)
{
    const struct model *model = judge_model(vet->judge);
    const char *top = model->project.checkout->checkout.path;

    path_node_each(node, &model->files)
        if (node->edited_at > vet->last_stop && path_below(node->name.path, top) &&
            !expression_matches_text("/\\.(?:git|claude|codex)\\b", node->name.path + strlen(top)))
            return true;
    return false;
}

static int read_said_file(const char *path, struct buf *message)
{
    AUTO(buf) struct buf raw = {0};
    AUTO(buf) struct buf text = {0};

    if (file_read(path, 2 * MESSAGE_LIMIT, &raw) < 0)
        return -1;
    if (text_normalize(&text, buf_bytes(&raw)) < 0)
        return fail_in("%s", path);

    /* The file may be an agent's output, in colour. */
    text_strip_terminal(message, buf_bytes(&text));
    return 0;
}

static bool is_same_message(struct buf *a, struct buf *b)
{
    static const char trimmed[] = "(?s)^\\s*(?<text>(?:.*\\S)?)";

    expression_matches(trimmed, buf_bytes(a));
    struct bytes first = expression_group("text");
    expression_matches(trimmed, buf_bytes(b));
    return bytes_equal(first, expression_group("text"));
}

/*
 * The hook's last message is the final one, unless the transcript has a later one or the agent went on
 * working. It was then judged on the project as it was when the agent said it, and that stands.
 */
static int take_last_word(struct vet *vet)
{
    AUTO(buf) struct buf message = {0};
    AUTO(buf) struct buf source = {0};
    const char *said = vet->options->said;

    buf_puts(&source, said ?: "");
    int found = said ? read_said_file(said, &message)
                     : transcript_final_message(judge_model(vet->judge), &message, &source);
    AUTO_FREE char *problem = found < 0 ? xprintf("there is no final message: %s", error_message()) : NULL;

    if (vet->last_stop && (problem || is_same_message(&message, &vet->last_message)) &&
        !changed_since_last_stop(vet))
        return 0;

    if (vet->channel.address && !vet->last_stop && !problem)
        warn(vet, "the agent never ran the stop hook, so it was judged only at the end");
    if (checkout_compare(vet->checkout, judge_sink(vet->judge)) < 0)
        return -1;
    return take_message(vet, source.size ? buf_text(&source) : "the transcript", buf_bytes(&message),
                        problem);
}

/* The start. */

/* The project is the one in our own directory, so an agent that leaves it could not be judged. */
static int check_directory(const struct coding_agent *agent, const strings *command, size_t index,
                           const char *directory)
{
    for (size_t i = index + 1; i < command->count; i++) {
        if (!expression_matches_text(agent->moves, command->at[i]))
            continue;

        const char *equals = strchr(command->at[i], '=');
        const char *value = equals ? equals + 1 : command->at[MIN(i + 1, command->count - 1)];
        AUTO_FREE char *target = file_resolve(value);
        if (!streq(target, directory))
            return fail("with %s, %s works in another directory; start ks-vet there instead", command->at[i],
                        agent->name);
    }
    return 0;
}

static int install_hook(struct vet *vet, const struct coding_agent *agent)
{
    AUTO(buf) struct buf command = {0};
    AUTO_FREE char *program = file_sibling_program("ks-vet");

    if (!agent)
        return fail("%s is not an agent that ks-vet knows", vet->options->run.session.target.command.at[0]);
    if (!agent->install_hook)
        return fail("%s takes none for a single run", agent->name);
    if (hook_channel_open(&vet->channel) < 0)
        return -1;

    text_shell_word(&command, program);
    buf_printf(&command, " --hook %s", vet->channel.name);
    vet->hook = (struct hook_setup){.command = buf_text(&command), .timeout = HOOK_TIMEOUT_SECONDS};
    return agent->install_hook(&vet->hook);
}

/* Our options go directly after the agent's name, so that the user's own come later and win. */
static int build_command(struct vet *vet, const char *directory, strings *command)
{
    const strings *given = &vet->options->run.session.target.command;
    size_t index;
    const struct coding_agent *agent = agent_of_command(given, &index);

    if (agent && check_directory(agent, given, index, directory) < 0)
        return -1;
    if (!vet->options->said && install_hook(vet, agent) < 0) {
        warn(vet, "no stop hook can be installed (%s), so it is judged only at the end", error_message());
        hook_channel_cleanup(&vet->channel);
    }

    for (size_t i = 0; i < given->count; i++) {
        strings_add(command, given->at[i]);
        if (!agent || i != index)
            continue;
        if (agent->own_option && !strings_contain(given, agent->own_option))
            strings_add(command, agent->own_option);
        vec_each(argument, &vet->hook.arguments)
            strings_add(command, *argument);
    }
    return 0;
}

static int begin_checkout(struct vet *vet, const char *directory)
{
    AUTO(strings) strings own = {0};

    agents_own_files(vet->credentials.home, directory, &own);
    if (vet->options->said)
        vec_push(&own, file_resolve(vet->options->said));
    if (vet->hook.temporary.count)
        strings_add(&own, vet->hook.temporary.at[0]);

    vec_each(glob, &own)
        globs_add(&vet->own_files, "/", *glob);

    vet->checkout = checkout_begin(directory, vet->credentials.home, &own, judge_sink(vet->judge));
    vet->rerunner =
        (struct rerunner){.checkout = vet->checkout, .user = vet->options->run.session.target.user};
    return vet->checkout ? 0 : -1;
}

int vet_agent(const struct vet_options *options, struct claim_set *set, struct judge *judge,
              struct run_result *result)
{
    AUTO(vet) struct vet vet = {
        .sink = {take_event},
        .options = options,
        .judge = judge,
        .set = set,
        .own_claims = claims_mark(set),
        .channel.listener = -1,
    };
    AUTO(strings) strings command = {0};
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (!directory)
        return fail_errno("cannot find the working directory");
    if (credentials_find(options->run.session.target.user, &vet.credentials) < 0 ||
        build_command(&vet, directory, &command) < 0 || begin_checkout(&vet, directory) < 0)
        return -1;

    struct run_options run = options->run;
    run.session.target.command = command;
    run.session.idle = (struct idle_hook){on_idle, &vet};
    run.watches_tests = true;
    run.backend.recorder.lean = true;
    if (run_record(&run, &set->list, &vet.sink, result) < 0)
        return -1;
    if (result->ending.exec_errno)
        return fail("%s: %s", options->run.session.target.command.at[0], strerror(result->ending.exec_errno));

    /* Until now, a notice would have been printed over the agent's terminal interface. */
    vet.rerunner.warn = run.session.warn;
    if (take_last_word(&vet) < 0 ||
        (!result->ending.cancelled_by && rerun_if_needed(&vet.rerunner, judge, -1) < 0))
        return -1;
    return judge_decide(judge);
}
