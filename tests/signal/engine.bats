#!/usr/bin/env bats
# The rules of ks-signal.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

signals() {
    ks-signal --format json "$@" | jq -r '"\(.host) \(.name) \(.state)"' | xargs
}

@test "clock steps, gaps, reused pids and a cache that levels off raise nothing" {
    same "$(overloaded | signals)" 'one cpu_saturation raised one cpu_saturation cleared'
    same "$(telemetry 'one 0 2 9 8 1 9 hog' 'one 3600 2 9 8 1 9 hog' 'one 60 2 9 8 1 9 hog' | signals)" ''
    growing() { for i in $(seq 40); do eval "echo \"one $((5 * i)) 20 0 8 $1 $2 app\""; done | "$BUILD/tests/bench/telemetry" | signals; }
    same "$(growing 1 '$((10 * i))')" 'one memory_leak raised'
    same "$(growing '$i' '$((10 * i))')" ''
    same "$(growing 1 '$((i < 12 ? 10 * i : 120))')" ''
}

@test "hosts keep their own baselines, and signals that coincide are grouped" {
    overloaded >one.kse
    telemetry 'two 0 48 2 7 1 9 calm' 'two 12 8 9 8 1 9 hog' 'two 14 400 0 7 1 9 calm' 'two 114 8 9 8 1 9 hog' >two.kse
    same "$(ks-signal --format json one.kse two.kse | jq -sc 'map(select(.state == "raised")) | .[0].id as $first | map([.host, .baseline, .group == $first])')" \
        '[["one",50,true],["two",100,true],["two",11,false]]'
}

@test "a thresholds file, however it was saved" {
    printf '\xef\xbb\xbf# ours\r\nCPU_saturation\tthreshold 500' >thresholds
    same "$(overloaded | signals --thresholds thresholds)" ''
    printf 'oom_kill off\ncpu_saturaton hold 1s\n' >thresholds
    run -2 ks-signal --thresholds thresholds /dev/null
    contains "$output" "thresholds:2: there is no signal 'cpu_saturaton'; did you mean 'cpu_saturation'"
}
