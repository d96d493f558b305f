#!/usr/bin/env bats
# Each signal, caused by a real fault among innocent neighbours: raised once with its culprit, cleared once, and the same in a replay.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

causes() { # FAULT SIGNAL
    needs_quiet_host
    run -0 --separate-stderr "$SUPPORT/chaos.sh" "$1" 3>&-
    cat signals.json
    [[ ${lines[-1]} == "$2 right "*" cleared" ]]
    same "$(jq -r --arg name "$2" 'select(.name == $name).state' signals.json | xargs)" 'raised cleared'
    ks-signal --thresholds thresholds --format json watch.kse | diff - signals.json
}

# bats test_tags=native,quiet
@test "cpu_saturation: stress-ng, with its neighbours as victims" {
    causes cpu cpu_saturation
    contains "$(jq -r '.victims[]?' signals.json)" ' sh'
}

# bats test_tags=native,quiet
@test "cpu_saturation: a hundred short children are blamed on their parent" {
    causes children cpu_saturation
}

# bats test_tags=native,quiet
@test "process_thrashing: stress-ng" {
    causes switches process_thrashing
}

# bats test_tags=native,quiet
@test "fork_storm: stress-ng" {
    causes forks fork_storm
}

# bats test_tags=native,together
@test "memory_leak: with its trend and the time that is left" {
    causes memory memory_leak
    jq -es 'map(select(.name == "memory_leak"))[0] | .trend > 600 and .trend < 1500 and .exhaustion > 0' signals.json
}

# bats test_tags=native,together
@test "fd_leak: a program that never closes" {
    causes descriptors fd_leak
}

# bats test_tags=native,together
@test "crash_loop: a child that aborts" {
    causes crashes crash_loop
}

# bats test_tags=native,together
@test "blocking_syscall: the holder of a lock is the culprit" {
    causes lock blocking_syscall
}

# bats test_tags=native,together
@test "disk_filling: the writer, and not the one that writes more elsewhere" {
    causes fill disk_filling
}

# bats test_tags=native,together
@test "io_bottleneck: fio" {
    causes disk io_bottleneck
}

# bats test_tags=native,together
@test "network_degradation: nftables drops packets" {
    causes loss network_degradation
}

# bats test_tags=native,together
@test "tcp_exhaustion: a server that never accepts" {
    causes backlog tcp_exhaustion
}

# bats test_tags=guest
@test "tcp_exhaustion: no local port is left" {
    causes ports tcp_exhaustion
}

# bats test_tags=guest
@test "cpu_throttling: with the unit" {
    causes throttle cpu_throttling
    contains "$(jq -r .unit signals.json)" chaos-
}

# bats test_tags=guest
@test "oom_kill: at the limit of a cgroup" {
    causes oom oom_kill
}

# bats test_tags=guest
@test "memory_pressure: a cgroup past its high mark" {
    causes pressure memory_pressure
}

# bats test_tags=guest
@test "swap_thrashing: a working set three times its limit" {
    causes swap swap_thrashing
}
