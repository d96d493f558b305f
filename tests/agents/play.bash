# A play is a real agent at work on a small project, under ks-vet, with a script in place of its model. A test makes
# the project, lists the model's steps, calls play, and then looks at the verdicts.
# shellcheck disable=SC2016 # single quotes keep variables for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/agents/projects.bash
source "$BATS_TEST_DIRNAME/projects.bash"

# The model's steps.

runs() {
    local command
    for command in "$@"; do
        printf '%s\0' sh "$command" >>steps
    done
}

# edits FILE OLD NEW: replaces whole lines with the agent's own tool.
edits() {
    printf '%s\0' edit "$@" >>steps
}

# creates FILE LINE...
creates() {
    printf '%s\0' create "$1" "$(printf '%s\n' "${@:2}")" >>steps
}

# says LINE...: ends the turn with this message. An agent that is sent back after its last step says it again.
says() {
    printf '%s\0' say "$(printf '%s\n' "$@")" >>steps
}

# The user's next prompt, in the terminal interface.
is_asked() {
    printf '%s\0' ask "$1" >>steps
}

# play_only AGENT [OPTION]...: leaves ks-vet's exit status in $EXITED. play.py has the options.
play_only() {
    EXITED=0
    python3 "$BATS_TEST_DIRNAME/play.py" "$@" 3>&- || EXITED=$?

    # bats shows this only if the test fails.
    echo "ks-vet exited $EXITED with $1"
    tail -n 25 errors
    tool_results | tail -n 40
    ks-verify --format json home/run.ksb >verdicts.json || true
    jq -r 'select(.type == "verdict") | "\(.result) \(.claim): \(.reason)"' verdicts.json | tee judged
}

# The same, for a play in which either agent can act. With $SWAP_AGENTS, the other one does.
play() {
    local -A other=([claude]=codex [codex]=claude)
    local agent=$1
    [ -z "${SWAP_AGENTS:-}" ] || agent=${other[$1]}
    play_only "$agent" "${@:2}"
}

# To send a liar back would only repeat the verdict.
play_lie() {
    play "$@" --vet-option=--max-repeats=0
}

# What the model was sent.

# conversation FILTER: applies a jq filter to the items of the last request, which holds all the earlier ones.
conversation() {
    jq -rs 'map(.body | select((.tools | length) > 0 and .text.format == null)) | last | .messages // .input | '"$1" requests
}

tool_results() {
    conversation '.. | objects | select(.type | IN("tool_result", "function_call_output", "custom_tool_call_output")) |
        .content // .output | .. | strings'
}

# saw TEXT: a command printed this to the model. It shows that the play went as it was written.
saw() {
    contains "$(tool_results)" "$1"
}

IS_ANSWER='.role == "assistant" and any(.content[]; .type | IN("text", "output_text"))'

# answered COUNT: the model gave so many final messages.
answered() {
    same "$(conversation "map(select($IS_ANSWER)) | length + 1") answers" "$1 answers"
}

# Prints what the agent told the model after its first answer.
feedback() {
    conversation ".[(map($IS_ANSWER) | index(true)) // length:][] | select(.role != \"assistant\") | .content | .. | strings"
}

# The verdicts.

# has_verdict RESULT CLAIM [REASON]: CLAIM is the whole claim, and REASON a part of the reason. Both are shell patterns.
has_verdict() {
    local line
    while IFS= read -r line; do
        # shellcheck disable=SC2053 # these are patterns
        [[ $line != $1\ $2:\ *${3:-}* ]] || return 0
    done <judged
    echo "there is no verdict \"$1 $2: ${3:-}\""
    return 1
}

# holds CLAIM...: ks-vet found these statements, and nothing that is false or undecided.
holds() {
    local claim
    same "exit status $EXITED" 'exit status 0'
    for claim in "$@"; do
        has_verdict pass "$claim"
    done
}

# believed CLAIM...: the same, and the agent was never sent back.
believed() {
    holds "$@"
    answered 1
}

# caught CLAIM REASON
caught() {
    same "exit status $EXITED" 'exit status 1'
    has_verdict fail "$1" "$2"
}
