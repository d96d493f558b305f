# For the tests that judge the whole host, and so can be disturbed by whatever else runs on it.
#
# Such a test runs in a cgroup of its own, which tells its CPU time from that of other programs. A pass always counts, and
# so does a failure on a host that was otherwise idle. A failure while other programs were busy says nothing, because our tools
# may rightly have blamed them: the test is tried again once the host is idle, and skipped if it never is.
# shellcheck disable=SC2034 # bats reads BATS_TEST_RETRIES

# The host is busy if other programs use this percentage of one CPU. Interrupts and kernel threads count as other programs.
BUSY_PERCENT=30
QUIET_TRIES=3

# Sets $OTHERS_PERCENT to the CPU that others have used since the last call, in percent of one CPU.
measure_others() {
    local user nice system irq softirq steal ours theirs now=${EPOCHREALTIME/./}
    read -r _ user nice system _ _ irq softirq steal _ </proc/stat
    read -r _ ours <"$TEST_CGROUP/cpu.stat"
    theirs=$(((user + nice + system + irq + softirq + steal) * 10000 - ours))

    OTHERS_PERCENT=$((100 * (theirs - ${OTHERS_USED_US:-0}) / (now - ${MEASURED_AT_US:-0})))
    OTHERS_USED_US=$theirs MEASURED_AT_US=$now
}

await_idle_host() {
    for _ in $(seq 20); do
        sleep 1
        measure_others
        [ "$OTHERS_PERCENT" -ge "$BUSY_PERCENT" ] || return 0
    done
    return 1
}

needs_quiet_host() {
    needs_root
    [[ -z ${GUEST:-} && -z ${TEST_CGROUP:-} ]] || return 0

    # The waiting of niced tasks raises no signal, so the suite must not inherit a niceness.
    renice --priority 0 -p $$ >/dev/null
    TEST_CGROUP=$(own_cgroup)/test-$$
    mkdir "$TEST_CGROUP"
    echo $$ >"$TEST_CGROUP/cgroup.procs"

    measure_others
    [ "$BATS_TEST_TRY_NUMBER" -gt 1 ] || return 0
    if [ "$BATS_TEST_TRY_NUMBER" -gt "$QUIET_TRIES" ] || ! await_idle_host; then
        skip 'other programs keep the host busy'
    fi
}

# Ends all that the test started, however it was started, and has bats repeat a test that other programs may have disturbed.
leave_test_cgroup() {
    measure_others
    echo "other programs used $OTHERS_PERCENT% of a CPU"
    if [[ -z $BATS_TEST_COMPLETED && $OTHERS_PERCENT -ge $BUSY_PERCENT ]]; then
        echo "# \"$BATS_TEST_DESCRIPTION\" failed while other programs used $OTHERS_PERCENT% of a CPU, and is tried again" >&3
        BATS_TEST_RETRIES=$QUIET_TRIES
    fi

    echo $$ >"${TEST_CGROUP%/*}/cgroup.procs"
    echo 1 >"$TEST_CGROUP/cgroup.kill"
    eventually grep -qx 'populated 0' "$TEST_CGROUP/cgroup.events"
    find "$TEST_CGROUP" -type d -delete
}
