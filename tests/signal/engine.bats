#!/usr/bin/env bats
# The rules of ks-signal.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

signals() {
    ks-signal --format json "$@" | jq -r '"\(.host) \(.name) \(.state)"' | xargs
}

@test "an overload raises one signal, which clears afterwards" {
    same "$(overloaded | signals)" 'one cpu_saturation raised one cpu_saturation cleared'
}

@test "clock steps and gaps in the telemetry raise nothing" {
    same "$(telemetry 'one 0 2 9 8 1 9 hog' 'one 3600 2 9 8 1 9 hog' 'one 60 2 9 8 1 9 hog' | signals)" ''
}

# signals_for_growth STARTED MEGABYTES: prints the signals for 40 periods of one process. Both arguments are evaluated for
# each period, with its number in $i.
signals_for_growth() {
    for i in $(seq 40); do eval "echo \"one $((5 * i)) 20 0 8 $1 $2 app\""; done | "$BUILD/tests/bench/telemetry" | signals
}

@test "a process that keeps growing raises memory_leak" {
    same "$(signals_for_growth 1 '$((10 * i))')" 'one memory_leak raised'
}

@test "growth across a reused pid raises nothing" {
    same "$(signals_for_growth '$i' '$((10 * i))')" ''
}

@test "a cache that levels off raises nothing" {
    same "$(signals_for_growth 1 '$((i < 12 ? 10 * i : 120))')" ''
}

@test "hosts keep their own baselines, and signals that coincide are grouped" {
    overloaded >one.kse
    telemetry 'two 0 48 2 7 1 9 calm' 'two 12 8 9 8 1 9 hog' 'two 14 400 0 7 1 9 calm' 'two 114 8 9 8 1 9 hog' >two.kse
    same "$(ks-signal --format json one.kse two.kse | jq -sc 'map(select(.state == "raised")) | .[0].id as $first | map([.host, .baseline, .group == $first])')" \
        '[["one",50,true],["two",100,true],["two",11,false]]'
}

@test "a thresholds file is read with a BOM, CRLF, tabs and capitals" {
    printf '\xef\xbb\xbf# ours\r\nCPU_saturation\tthreshold 500' >thresholds
    same "$(overloaded | signals --thresholds thresholds)" ''
}

@test "a mistyped signal in a thresholds file gets its line and a suggestion" {
    printf 'oom_kill off\ncpu_saturaton hold 1s\n' >thresholds
    run -2 ks-signal --thresholds thresholds /dev/null
    contains "$output" "thresholds:2: there is no signal 'cpu_saturaton'; did you mean 'cpu_saturation'"
}
