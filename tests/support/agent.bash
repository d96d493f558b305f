# Shared by the suites of ks-agent and ks-ask.
# shellcheck disable=SC2016,SC2034 # single quotes keep variables for the inner shell, and the suites use these variables

# Overloads the host from a cgroup of our own, with workers named NAME, and a victim outside it.
# The agent's confidence falls with the CPU time that bystanders wait for. So the rest of the test runs ahead of the
# queue, and AGENT has a policy without a threshold.
# shellcheck disable=SC2120 # the name is optional
overload() { # [NAME]
    needs_quiet_host
    SCOPE=$(own_cgroup)/hog-$$.service
    mkdir "$SCOPE"
    cp "$WORKLOADS/victim" "${1:-hog}"
    background sh -c 'echo $$ >"$0/cgroup.procs"; for i in $(seq $(($(nproc) * 4))); do "$1" cpu file /dev/null & done; wait' "$SCOPE" "./${1:-hog}"
    HOG=$PID
    background "$WORKLOADS/victim" cpu file /dev/null
    VICTIM=$PID
    renice --priority -15 -p $$ >/dev/null
    policy sure 'allow renice'
    AGENT="ks-agent --scope $SCOPE --window 1s --policy sure"
}

policy() { # FILE LINE...
    printf '%s\n' 'confidence 0' "${@:2}" >"$1"
}

hog_states() { # the distinct niceness and states of the workers
    ps -o nice=,class=,state= --ppid "$HOG" | sort -u | xargs
}

# Gives the live stream to one agent for each set of options, at once, until each has closed an incident. Their phases are
# in 1.json, 2.json and so on.
agents() { # OPTIONS...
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

said() { # FILE TEXT
    contains "$(jq -r '"\(.action) \(.outcome): \(.summary) \(.evidence)"' "$1")" "$2"
}

on_terminal() { # ANSWER COMMAND: answers the first question, having typed a yes before it was asked
    python3 "$SUPPORT/terminal.py" "$@" 3>&-
}

model() { # the replies, as for tests/support/model_server.py
    export GEMINI_API_KEY=the-key-0123456789 OPENAI_API_KEY=the-key-0123456789
    rm -f port requests
    background python3 "$SUPPORT/model_server.py" "$@"
    eventually test -s port
    URL=http://127.0.0.1:$(cat port)
    [ -e signals.kse ] || overloaded hog | ks-signal -o signals.kse
}
