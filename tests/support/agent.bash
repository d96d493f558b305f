# Shared by the suites of ks-agent and ks-ask.
# shellcheck disable=SC2016,SC2034 # single quotes keep variables for the inner shell, and the suites use these variables

# start_overload [NAME]: overloads the host with workers named NAME. Their parent is $HOG and their cgroup is $SCOPE, and
# $VICTIM runs outside it. The agent's confidence falls with the CPU time that other processes wait for. So the rest of the
# test runs at a high priority, and the command $AGENT has a policy without a threshold of confidence.
# shellcheck disable=SC2120 # the name is optional
start_overload() {
    needs_quiet_host
    SCOPE=$(own_cgroup)/hog-$$.service
    mkdir "$SCOPE"
    cp "$WORKLOADS/victim" "${1:-hog}"
    background sh -c 'echo $$ >"$0/cgroup.procs"; for i in $(seq $(($(nproc) * 4))); do "$1" cpu file /dev/null & done; wait' "$SCOPE" "./${1:-hog}"
    HOG=$PID
    background "$WORKLOADS/victim" cpu file /dev/null
    VICTIM=$PID
    renice --priority -15 -p $$ >/dev/null
    write_policy sure 'allow renice'
    AGENT="ks-agent --scope $SCOPE --window 1s --policy sure"
}

# write_policy FILE LINE...: writes a policy that has no threshold of confidence.
write_policy() {
    printf '%s\n' 'confidence 0' "${@:2}" >"$1"
}

# Prints the distinct niceness, scheduling class and state of the workers of $HOG.
hog_states() {
    ps -o nice=,class=,state= --ppid "$HOG" | sort -u | xargs
}

# run_agents OPTIONS...: gives the live stream to one agent for each set of options, all at once, until each has closed an
# incident. Their phases are in 1.json, 2.json and so on, and the stream is in live.kse.
run_agents() {
    local number=0 pids=() pipes=()
    for options in "$@"; do
        number=$((number + 1))
        mkfifo "$number.pipe"
        pipes+=("$number.pipe")
        # shellcheck disable=SC2086 # several words
        setsid -w ks-agent --window 1s --db "$number.db" --format json $options <"$number.pipe" >"$number.json" 3>&- &
        pids+=($!)
    done
    "$SUPPORT/watch_until.sh" "[ \$(grep -l 'phase\":\"verify' [0-9].json | wc -l) = $number ]" | ks-signal | tee "${pipes[@]}" >live.kse
    wait "${pids[@]}"
}

# phases_contain FILE TEXT: asserts that the phases which an agent wrote to FILE as JSON mention TEXT.
phases_contain() {
    contains "$(jq -r '"\(.action) \(.outcome): \(.summary) \(.evidence)"' "$1")" "$2"
}

# on_terminal ANSWER COMMAND: runs COMMAND on a terminal and gives ANSWER to its first question. A yes is typed before the
# question is asked, and COMMAND must not take that for the answer.
on_terminal() {
    python3 "$SUPPORT/terminal.py" "$@" 3>&-
}

# serve_model REPLY...: starts tests/support/model_server.py at $URL with these replies, and makes signals.kse if it is missing.
serve_model() {
    export GEMINI_API_KEY=the-key-0123456789 OPENAI_API_KEY=the-key-0123456789
    rm -f port requests
    background python3 "$SUPPORT/model_server.py" "$@"
    eventually test -s port
    URL=http://127.0.0.1:$(cat port)
    [ -e signals.kse ] || overloaded hog | ks-signal -o signals.kse
}
