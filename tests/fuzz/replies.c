/* What a model's server may answer, in either dialect, with the tools that it calls. */
#include "tests/fuzz/fuzz.h"

#include "agent/incident/agent.h"
#include "agent/llm/dialect.h"
#include "agent/llm/post.h"

static struct tool_context replay_incident(void)
{
    static struct agent_options options = {.window = SECOND, .recorded = true};
    static struct sink renderer = {render_event};
    AUTO(input) struct input *input =
        input_open(&(strings){.at = (char *[]){"tests/fixtures/1/incident.ksb"}, .count = 1});
    static struct agent *agent;
    CHECK(input && (agent = agent_new(&options, NULL, &renderer)) &&
          input_drain(input, agent_sink(agent)) == 0);
    return agent_tool_context(agent);
}

static void take_turn(const struct dialect *dialect, json_t *reply, const struct tool_context *context)
{
    AUTO(chat_turn) struct chat_turn turn = {0};
    if (dialect->read_reply(reply, &turn) < 0 || turn.calls.count > CALL_LIMIT)
        return;
    vec_each(call, &turn.calls) {
        const struct model_tool *tool = toolbox_find(call->name, context);
        call->failed = !tool || toolbox_call(tool, context, call->arguments, &call->result) < 0;
        check_harmless(buf_bytes(&call->result));
    }
    json_auto_t *history = json_array();
    json_array_append(history, turn.message);
    dialect->add_results(&turn, history);
    json_auto_t *request = dialect->make_request("model", "task", history, context, 1000);
    AUTO(chat_reply) struct chat_reply said = {.text = turn.text};
    AUTO(buf) struct buf figures = {0};
    turn.text = (struct buf){0};
    chat_reply_unfounded_figures(&said, &figures);
    CHECK(request);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static struct tool_context context;
    static struct proposal proposal;
    json_auto_t *reply = json_loadb(data, size, 0, NULL);
    context = context.host_state ? context : replay_incident();
    context.proposal = &proposal;
    CHECK(context.diagnoses->count == 1 && post_retry_delay(reply) <= 300 * SECOND);
    take_turn(&gemini_dialect, reply, &context);
    take_turn(&openai_dialect, reply, &context);
    CHECK(!proposal.made || proposal.culprit == context.diagnoses->at[0]->signal->pid);
    return 0;
}
