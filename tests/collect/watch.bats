#!/usr/bin/env bats
# ks-watch: its measurements against those of other tools, and the history that it keeps.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Prints the number of waits of 2^FIRST microseconds or more in a histogram of libbpf-tools, and in ours.
long_waits() {
    awk -v least=$((1 << $2)) '$2 == "->" && $1 >= least { sum += $5 } END { printf "%d ", sum }' theirs
    query watch.kse "map(select(.type == \"latency\" and .of == \"$1\") | .counts | split(\" \")[$2:][] | tonumber) | add"
}

# within_15_percent THEIRS OURS: asserts that two counts agree, and are large enough to compare.
within_15_percent() {
    echo "theirs $1, ours $2"
    [ "$1" -ge 100 ]
    [ $(($2 * 100 / $1)) -ge 85 ]
    [ $(($2 * 100 / $1)) -le 115 ]
}

# run_under_both_tracers TOOL COMMAND...: traces the host with TOOL into "theirs" and with ks-watch into watch.kse. Both see
# all of COMMAND, and little else.
run_under_both_tracers() {
    background sh -c "exec unshare -m sh -c 'mount -n -t tracefs none /sys/kernel/tracing; exec stdbuf -oL $1' >theirs"
    oracle=$PID
    eventually grep -q Tracing theirs
    mkfifo ready
    background sh -c 'exec ks-watch -o watch.kse --ready-fd 5 5>ready'
    read -r <ready
    "${@:2}"
    sleep 1.3
    kill -TERM "$PID"
    kill -INT "$oracle"
    wait "$PID" "$oracle" || true
}

# bats test_tags=quiet
@test "run-queue latencies agree with runqlat" {
    needs_quiet_host
    run_under_both_tracers runqlat stress-ng -q --cpu $((4 * $(nproc))) --timeout 3
    for first in 10 13; do
        # shellcheck disable=SC2046 # two numbers
        within_15_percent $(long_waits runqueue $first)
    done
}

# bats test_tags=quiet
@test "disk latencies agree with biolatency" {
    needs_quiet_host
    dd if=/dev/zero of=large bs=1M count=64 oflag=direct status=none
    sync large
    run_under_both_tracers biolatency fio --name=load --filename=large --rw=randread --bs=256k --direct=1 --thread --numjobs=8 --time_based --runtime=1
    for first in 0 7; do
        # shellcheck disable=SC2046 # two numbers
        within_15_percent $(long_waits block $first)
    done
}

# bats test_tags=quiet
@test "processes too short for top count as their parent's, in its unit, container and pod" {
    needs_quiet_host
    container=$(printf '%064x' 48879)
    pod=$(own_cgroup)/kubepods-pod0a1b2c3d_0000_4000_8000_00000000beef.slice
    mkdir -p "$pod/cri-containerd-$container.scope"
    mkfifo ready
    background sh -c 'exec ks-watch -o watch.kse --ready-fd 5 5>ready'
    read -r <ready
    /usr/bin/time -f '%U %S' -o used sh -c "echo \$\$ >$pod/cri-containerd-$container.scope/cgroup.procs; echo \$\$ >pid
        for i in \$(seq 300); do $WORKLOADS/spin 3; done; sleep 1.5"
    kill -TERM "$PID"
    wait "$PID"
    family="[.[] | select(.type == \"identity\" and .ppid == $(cat pid)).pid] + [$(cat pid)]"
    within_15_percent "$(awk '{ print int(1000 * ($1 + $2)) }' used)" "$(query watch.kse "($family) as \$pids | map(select(.type == \"load\" and (.pid | IN(\$pids[]))).cpu) | add / 1e6 | floor")"
    same "$(query watch.kse "map(select(.type == \"identity\" and .pid == $(cat pid)))[-1] | [.unit, .container, .pod]")" \
        "[\"cri-containerd-$container.scope\",\"${container:0:12}\",\"0a1b2c3d-0000-4000-8000-00000000beef\"]"
}

# bats test_tags=quiet
@test "without privileges it says so, and still finds who saturates the CPUs" {
    needs_quiet_host
    cp "$BUILD/bin/ks-watch" "$SUPPORT/watch_until.sh" .
    background stress-ng -q --cpu $((4 * $(nproc)))
    PATH=$WORK:$PATH setpriv --reuid 65534 --regid 65534 --clear-groups ./watch_until.sh 'grep -q cpu_saturation signals.json' 2>said |
        ks-signal --format json >signals.json
    contains "$(cat said)" '/proc alone'
    same "$(jq -r 'select(.name == "cpu_saturation").pid' signals.json)" "$PID"
}

@test "the history is bounded, outlasts kill -9, and reads as one recording" {
    background ks-watch --interval 50ms --keep 2s --dir history -o /dev/null
    eventually sh -c 'ls history | grep -q zst'
    first=$(find history -name '*.zst' | sort | head -n 1)
    eventually test ! -e "$first"
    kill -KILL "$PID"
    wait "$PID" || true
    ks-watch --interval 50ms --keep 1h --duration 200ms --dir history >/dev/null
    [ "$(find history -type f | wc -l)" -le 16 ]
    same "$(find history -type f ! -name 'watch-*.kse.zst')" ''
    [ "$(ks-cat -t pulse history/* | wc -l)" -ge 20 ]
}
