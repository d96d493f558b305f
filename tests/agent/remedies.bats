#!/usr/bin/env bats
# ks-agent against real faults. The victim's own count of its work shows whether an action helped, and ps, taskset and the
# cgroup files show what was changed.
# The agent's confidence follows from how much CPU the bystanders want, and so from the machine's speed. Tests that need one
# action to be taken therefore set no threshold; agent.bats holds the thresholds.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq
# shellcheck disable=SC2030,SC2031 # what a test exports is meant for that test alone

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# expect_cure FAULT 'ACTION|ACTION...': asserts that one of these actions helped the victim, and that no other process was touched.
expect_cure() {
    needs_quiet_host
    run -0 --separate-stderr "$SUPPORT/remedy.sh" "$1" 3>&-
    read -r action outcome during after _ _ _ innocent <<<"${lines[-1]}"
    jq -r .summary phases.json
    # shellcheck disable=SC2053 # a pattern
    [[ $action == @($2) ]]
    same "$outcome $innocent" 'helped untouched'
    [ "$after" -gt "$during" ]
}

# bats test_tags=native,quiet
@test "a CPU hog is reniced, in six phases, and --undo puts back what it had, in children born since too" {
    # The family is stopped before the undo, so that no child that it misses can end unseen.
    export POLICY=$'allow renice\nconfidence 0' AFTERWARDS='niceness() { ps -o nice=,state= -p "$(pgrep -d, -g "$(cat culprit)")" | awk "\$2 != \"Z\" { print \$1 }" | sort -u | xargs; }
        kill -STOP -- "-$(cat culprit)"
        niceness; ks-agent --db signals.db --list; ks-agent --db signals.db --undo 1 >/dev/null; niceness'
    expect_cure jobs renice
    same "$(jq -rs '.[0].incident as $first | .[] | select(.incident == $first).phase' phases.json | uniq | xargs)" 'observe explain simulate decide execute verify'
    same "$(sed -n '1p;3p' afterwards | xargs)" '19 0'
    contains "$(sed -n 2p afterwards)" 'kept    helped      renice of fault'
}

# bats test_tags=native,quiet
@test "a fix that makes things worse is undone exactly, and the next is tried" {
    [ "$(nproc)" -gt 1 ] || skip 'affinity needs two CPUs'
    export PINNED=1 POLICY=$'allow affinity pause\nconfidence 0'
    export AFTERWARDS='for pid in $(pgrep -P "$(cat culprit)"); do echo $(taskset -p $pid | cut -d: -f2) $(ps -o state= -p $pid); done | sort -u'
    expect_cure cpu pause
    same "$(jq -r 'select(.phase == "verify") | .action, (.outcome | sub("worse"; "useless"))' phases.json | xargs)" 'affinity useless pause helped'
    same "$(cat afterwards)" "$(taskset -p $$ | cut -d: -f2 | xargs) T"
    contains "$(tail -n 1 phases.json)" 'the pause is over'
}

# bats test_tags=native,quiet
@test "a CPU hog is stopped although it runs in sessions of its own, where nice has no effect" {
    expect_cure sessions 'affinity|renice|idle|pause'
}

# bats test_tags=native,quiet
@test "a disk hog gets a lower I/O priority or is paused" {
    expect_cure disk 'ionice|pause'
}

# bats test_tags=native,quiet
@test "the holder of a lock is terminated, and its waiter is not" {
    expect_cure lock terminate
    run -2 ks-agent --db signals.db --undo 1
    contains "$output" 'cannot be undone'
}

# show_file_around_undo FILE: has remedy.sh write this file of the culprit's cgroup to "afterwards", before and after --undo.
show_file_around_undo() {
    export AFTERWARDS="file=/sys/fs/cgroup\$(cut -d: -f3 /proc/\$(cat culprit)/cgroup)/$1
        cat \$file; ks-agent --db signals.db --undo 1 >/dev/null; echo then; cat \$file"
}

# expect_action FAULT ACTION [OPTION]...: asserts that the agent takes ACTION when its policy allows no other.
expect_action() {
    POLICY="allow $2"$'\nauto all\nconfidence 0' run -0 --separate-stderr "$SUPPORT/remedy.sh" "$1" "${@:3}" 3>&-
    jq -r '"\(.phase) \(.action) \(.outcome) \(.summary)"' phases.json
    same "$(jq -r 'select(.outcome == "done").action' phases.json | head -n 1)" "$2"
}

# bats test_tags=guest
@test "a service's cgroup gets a CPU limit" {
    show_file_around_undo cpu.max
    expect_action limit cpu_limit
    same "$(tail -n 1 afterwards)" 'max 100000'
    [[ $(jq -r 'select(.phase == "verify").outcome' phases.json) != helped || $(head -n 1 afterwards) == '20000 100000' ]]
}

# bats test_tags=guest
@test "a throttled service gets more CPU time" {
    show_file_around_undo cpu.max
    expect_action throttle raise_cpu_limit
    contains "$(xargs <afterwards)" '100000 then 10000 100000'
}

# bats test_tags=guest
@test "a service at its memory limit gets more memory" {
    show_file_around_undo memory.high
    expect_action pressure raise_memory_limit
    same "$(xargs <afterwards)" "$((200 << 20)) then $((50 << 20))"
}

# bats test_tags=guest
@test "the range of ports is widened, and put back" {
    export AFTERWARDS='cat /proc/sys/net/ipv4/ip_local_port_range; ks-agent --db signals.db --undo 1 >/dev/null; cat /proc/sys/net/ipv4/ip_local_port_range'
    expect_action ports port_range
    same "$(tail -n 1 afterwards | xargs)" '40000 40019'
    [[ $(jq -r 'select(.phase == "verify").outcome' phases.json) != helped || $(head -n 1 afterwards | xargs) == '10240 65535' ]]
}

# bats test_tags=guest
@test "every other action is taken as the catalogue says, and undone if it can be" {
    "$BUILD/tests/unit/actions"
}
