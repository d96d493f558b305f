#!/usr/bin/env bats
# What ks-agent refuses to do, how it asks for approval, and the journal from which it undoes its actions.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/agent.bash
source "$SUPPORT/agent.bash"

# Gives the victim a steady share of one CPU. Left to the load balancer, its share wanders by more than the agent takes
# for a change. The test itself moves to another CPU, if there is one.
pin_overload() {
    local cpus worker count=0
    read -ra cpus < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)))')
    eventually eval '[ "$(pgrep -c -x -P "$HOG" hog)" = $((${#cpus[@]} * 4)) ]'

    for worker in $(pgrep -P "$HOG"); do
        taskset -cp "${cpus[count++ % ${#cpus[@]}]}" "$worker" >/dev/null
    done
    taskset -cp "${cpus[-1]}" "$VICTIM" >/dev/null
    taskset -cp "${cpus[0]}" $$ >/dev/null
}

# until_incidents COUNT: prints a pipeline that gives the live host's signals until a.db has COUNT closed incidents.
until_incidents() {
    echo "$SUPPORT/watch_until.sh '[ \$(sqlite3 -readonly a.db \"SELECT count(*) FROM incidents\") -ge $1 ]' | ks-signal"
}

# bats test_tags=quiet
@test "nothing is done without a terminal, approval, scope, policy or confidence, or from a replay" {
    start_overload
    mkdir "$SCOPE/empty"
    write_policy final 'allow terminate'
    write_policy targets 'allow all' 'target name other'
    write_policy protect 'allow all' 'protect name h*'
    printf '%s\n' 'allow all' 'confidence 99' >doubt
    write_policy rate 'allow all' 'rate 0 per 1h'
    auto="--scope $SCOPE --approve auto"
    run_agents "--scope $SCOPE --policy sure" "--scope $SCOPE --policy sure --approve never" "--scope $SCOPE/empty --approve auto" \
        "$auto --policy "{final,targets,protect,doubt,rate}
    phases_contain 1.json 'proposed: there is no terminal'
    phases_contain 2.json 'proposed: approval is set to never'
    phases_contain 3.json 'is outside --scope'
    phases_contain 4.json 'terminate proposed: the policy does not have it done without asking'
    phases_contain 5.json 'is not a target of the policy'
    phases_contain 6.json 'is protected'
    phases_contain 7.json 'below the threshold of 99%'
    phases_contain 8.json 'the limit of 0 actions'
    $AGENT --approve auto --db a.db --format json live.kse >file.json
    ks-cat --replay=10 --format events live.kse | $AGENT --approve auto --db a.db --format json >paced.json
    phases_contain file.json 'a replayed stream never acts'
    phases_contain paced.json 'a replayed stream never acts'
    same "$(hog_states)" '0 TS R'
}

# bats test_tags=quiet
@test "a live stream from another host never acts, and sshd is never touched" {
    start_overload sshd
    echo 00000000-0000-0000-0000-000000000000 >boot_id
    unshare --mount sh -c 'mount --bind boot_id /proc/sys/kernel/random/boot_id && exec "$0" "grep -q phase.:.verify remote.json"' "$SUPPORT/watch_until.sh" | ks-signal |
        $AGENT --approve auto --db a.db --format json >remote.json 3>&- &
    remote=$!
    run_agents "--scope $SCOPE --approve auto"
    wait $remote
    phases_contain remote.json 'a stream from another host never acts'
    phases_contain 1.json 'is protected'
    same "$(hog_states)" '0 TS R'
}

# bats test_tags=quiet
@test "it asks on the terminal, takes no for an answer, and cools down after a yes" {
    start_overload
    run -0 on_terminal n "$(until_incidents 1) | $AGENT --db a.db"
    contains "$output" 'declined: the answer was no'
    same "$(hog_states)" '0 TS R'
    run -0 on_terminal y "$(until_incidents 2) | $AGENT --db a.db --dir incidents"
    contains "$output" 'set nice 19 on hog'
    contains "$output" 'earlier, at'
    same "$(hog_states)" '19 TS R'
    contains "$(ks-report incidents/*.ksb)" 'verify   renice, helped'
    contains "$(ks-report --format html incidents/*.ksb)" 'renice, helped'
    same "$(ks-agent --policy sure --format json incidents/*.ksb | jq -r 'select(.phase == "decide").action')" renice
    ks-agent --db a.db --undo 1
    same "$(hog_states)" '0 TS R'
    contains "$(sh -c "$(until_incidents 3)" | $AGENT --db a.db --approve auto)" 'within the cooldown'
}

# bats test_tags=quiet
@test "the undo survives kill -9, and the next agent runs it" {
    start_overload
    write_policy sure 'allow pause'
    mkfifo stream
    background sh -c 'ks-watch --duration 60s | ks-signal >stream'
    # shellcheck disable=SC2086 # several words
    background $AGENT --approve auto --db a.db stream
    eventually eval '[ "$(hog_states)" = "0 TS T" ]'
    kill -KILL "$PID"
    wait "$PID" || true
    contains "$(ks-agent --db a.db --list)" 'trying'
    contains "$(ks-watch --duration 300ms | $AGENT --db a.db 2>&1)" 'an agent ended in the middle of action 1'
    same "$(hog_states)" '0 TS R'
    contains "$(ks-agent --db a.db --undo 1)" 'undone before'
    run -2 ks-agent --db a.db --undo 2
}

@test "a journal that was tampered with writes nowhere but to the settings of the catalogue" {
    overloaded hog | ks-signal --db a.db >/dev/null
    echo mine >precious
    sqlite3 a.db "INSERT INTO actions VALUES (1, '', '', 'cpu_limit', '', 0, '', 'kept', NULL, '$(cat /proc/sys/kernel/random/boot_id)', 0, 0, 0);
        INSERT INTO adjustments VALUES (1, 'setting', 0, 0, 0, '$WORK/precious', 'theirs', 'mine')"
    run -2 ks-agent --db a.db --undo 1
    same "$(cat precious)" mine
}

# bats test_tags=quiet
@test "a unit is restarted over D-Bus, and the agent reports that it did not help" {
    start_overload
    pin_overload
    export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$WORK/bus
    background dbus-daemon --session --nofork --address "$DBUS_SYSTEM_BUS_ADDRESS"
    eventually test -S bus
    background "$WORKLOADS/manager" >restarted
    eventually test -s restarted
    write_policy restart 'allow restart' 'auto restart'
    run_agents "--scope $SCOPE --approve auto --policy restart"
    same "$(tail -n 1 restarted)" "hog-$$.service replace"
    phases_contain 1.json 'restart useless'
}

@test "a bad line of a policy is refused with its file, line number and reason" {
    for line in 'allow renise:did you mean' 'alow all:did you mean' 'target pid 1:name, cgroup' 'protect cgroup system.slice:begins with /' \
        'confidence 101:0 to 100' 'rate 5:N per TIME' 'cooldown soon:soon' 'protect user no-such-user:no user'; do
        printf '# first\r\n%s\r\n' "${line%%:*}" >policy
        run -2 ks-agent --policy policy /dev/null
        contains "$output" policy:2:
        contains "$output" "${line#*:}"
    done
}

@test "a bad option is a usage error" {
    echo 'cooldown 1m' >policy
    for options in '--policy policy' '--scope /no/such' '--approve maybe' '--model gpt' '--model openai:x' '--model gemini' '--undo 1 --db none'; do
        # shellcheck disable=SC2086 # several words
        run -2 env -u GEMINI_API_KEY ks-agent $options /dev/null
    done
}

@test "an API key is never sent over plain HTTP to another host" {
    GEMINI_API_KEY=secret run -2 ks-agent --model gemini --url http://192.0.2.1 /dev/null
    contains "$output" 'in the clear'
}
