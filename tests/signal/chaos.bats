#!/usr/bin/env bats
# Each signal, caused by a real fault among innocent neighbours: raised once with its culprit, cleared once, and the same in a replay.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# expect_signal FAULT SIGNAL: causes FAULT, and asserts that SIGNAL is raised with the right culprit and cleared, live and in a replay.
expect_signal() {
    needs_quiet_host
    run -0 --separate-stderr "$SUPPORT/chaos.sh" "$1" 3>&-
    cat signals.json
    [[ ${lines[-1]} == "$2 right "*" cleared" ]]
    same "$(jq -r --arg name "$2" 'select(.name == $name).state' signals.json | xargs)" 'raised cleared'
    ks-signal --thresholds thresholds --format json watch.kse | diff - signals.json
}

# bats test_tags=native,quiet
@test "cpu_saturation: stress-ng, with its neighbours as victims" {
    expect_signal cpu cpu_saturation
    contains "$(jq -r '.victims[]?' signals.json)" ' sh'
}

# bats test_tags=native,quiet
@test "cpu_saturation: a hundred short children are blamed on their parent" {
    expect_signal children cpu_saturation
}

# bats test_tags=native,quiet
@test "process_thrashing: stress-ng" {
    expect_signal switches process_thrashing
}

# bats test_tags=native,quiet
@test "fork_storm: stress-ng" {
    expect_signal forks fork_storm
}

# bats test_tags=native,together
@test "memory_leak: with its trend and the time that is left" {
    expect_signal memory memory_leak
    jq -es 'map(select(.name == "memory_leak"))[0] | .trend > 600 and .trend < 1500 and .exhaustion > 0' signals.json
}

# bats test_tags=native,together
@test "fd_leak: a program that never closes" {
    expect_signal descriptors fd_leak
}

# bats test_tags=native,together
@test "crash_loop: a child that aborts" {
    expect_signal crashes crash_loop
}

# bats test_tags=native,together
@test "blocking_syscall: the holder of a lock is the culprit" {
    expect_signal lock blocking_syscall
}

# bats test_tags=native,together
@test "disk_filling: the writer, and not the one that writes more elsewhere" {
    expect_signal fill disk_filling
}

# bats test_tags=native,together
@test "io_bottleneck: fio" {
    expect_signal disk io_bottleneck
}

# bats test_tags=native,together
@test "network_degradation: nftables drops packets" {
    expect_signal loss network_degradation
}

# bats test_tags=native,together
@test "tcp_exhaustion: a server that never accepts" {
    expect_signal backlog tcp_exhaustion
}

# bats test_tags=guest
@test "tcp_exhaustion: no local port is left" {
    expect_signal ports tcp_exhaustion
}

# bats test_tags=guest
@test "cpu_throttling: with the unit" {
    expect_signal throttle cpu_throttling
    contains "$(jq -r .unit signals.json)" chaos-
}

# bats test_tags=guest
@test "oom_kill: at the limit of a cgroup" {
    expect_signal oom oom_kill
}

# bats test_tags=guest
@test "memory_pressure: a cgroup past its high mark" {
    expect_signal pressure memory_pressure
}

# bats test_tags=guest
@test "swap_thrashing: a working set three times its limit" {
    expect_signal swap swap_thrashing
}
