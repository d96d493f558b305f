#!/usr/bin/env bats
# ks-ask: questions about the live host, a database of signals and a recorded run.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/agent.bash
source "$SUPPORT/agent.bash"

# bats test_tags=quiet
@test "ks-ask names the culprit of the live host, and fixes it through the same approval" {
    start_overload
    export XDG_STATE_HOME=$WORK/state
    run -0 ks-ask --policy sure --scope "$SCOPE" --duration 2s --approve auto 'Why is the server slow, and should we fix it?'
    contains "$output" "sh (pid $HOG"
    contains "$output" 'What should help is renice'
    same "$(hog_states)" '0 TS R'
    serve_model "call propose_action {\"action\":\"idle\",\"pid\":$HOG}" 'say I propose the idle class.'
    write_policy any 'allow all'
    run -0 on_terminal y "ks-ask --policy any --scope $SCOPE --duration 2s --model openai:small --url $URL 'Why so slow?'"
    contains "$output" 'idle, helped'
    same "$(hog_states)" '- IDL R'
    ks-agent --undo 1
    same "$(hog_states)" '0 TS R'
}

# Stores the signals of an overloaded host in a.db and in signals.kse.
store_signals() {
    overloaded hog | ks-signal --db a.db --keep 100000h -o signals.kse
}

@test "ks-ask says what changed from a database of signals" {
    store_signals
    contains "$(ks-ask --db a.db 'What changed?')" 'cpu_saturation on one: 4.5 tasks are waiting for each of 2 CPUs; culprit hog (pid 8)'
}

@test "ks-ask answers from a recording, and only about the resource in the question" {
    store_signals
    contains "$(ks-ask 'Who uses the CPU?' signals.kse)" 'hog (pid 8) uses'
    contains "$(ks-ask 'Any memory trouble?' signals.kse)" 'No signal of that kind'
}

@test "ks-ask admits that it cannot answer a question" {
    store_signals
    run -3 ks-ask --db a.db 'Who won the match?'
    contains "$output" 'I cannot answer that'
}

@test "ks-ask holds a conversation until quit, and does not act on a recording" {
    store_signals
    run -0 ks-ask signals.kse <<<$'why slow\n\nfix it\nquit\nnetwork'
    contains "$output" 'Nothing is done about a recording'
    lacks "$output" TCP.loss
}

# Records a command that is given a password, prints it and fails, into run.ksb.
record_failed_login() {
    run -1 ks-run -o run.ksb --claim 'wrote result' -- sh -c 'echo "login with $1"; ls /no/such; exit 3' --password=hunter2hunter2 hunter2hunter2
}

@test "ks-ask says why a run failed" {
    needs_root
    use_fixture record_failed_login
    run -0 ks-ask 'Why did this run fail?' run.ksb
    contains "$output" 'FAIL wrote result'
    same "$(head -n 1 <<<"$output")" 'Cause     ls /no/such exited with status 2'
}

@test "ks-ask sends a model none of the secrets of a run" {
    needs_root
    use_fixture record_failed_login
    serve_model 'call query {"types":"output"} ; verify ; diff' 'say It exited with status 3.'
    run -0 ks-ask --model gemini --url "$URL" --print-requests 'Why did it fail?' run.ksb
    contains "$output" 'It exited with status 3.'
    contains "$output" '"systemInstruction"'
    contains "$(tail -n 1 requests)" 'login with <redacted'
    contains "$(head -n 1 requests)" 'ls /no/such exited with status 2'
    lacks "$(cat requests)" hunter2
    [ ! -e violations ]
}
