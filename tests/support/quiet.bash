# For the tests that judge the whole host, and so can be spoiled by whatever else runs on it.
#
# Such a test runs in a cgroup of its own, which tells its CPU time from that of strangers. A pass always counts, and so
# does a failure on a host that was otherwise idle. A failure beside busy strangers says nothing, because they may
# rightly have been blamed: the test is tried again once the host is idle, and skipped if it never is.
# shellcheck disable=SC2034 # bats reads BATS_TEST_RETRIES

# In percent of one CPU. Interrupts and kernel threads count as strangers.
BUSY_STRANGERS=30
QUIET_TRIES=3

# Sets $STRANGERS to the CPU that others have used since the last call, in percent of one CPU.
measure_strangers() {
    local user nice system irq softirq steal ours theirs now=${EPOCHREALTIME/./}
    read -r _ user nice system _ _ irq softirq steal _ </proc/stat
    read -r _ ours <"$TEST_CGROUP/cpu.stat"
    theirs=$(((user + nice + system + irq + softirq + steal) * 10000 - ours))

    STRANGERS=$((100 * (theirs - ${STRANGERS_USED:-0}) / (now - ${STRANGERS_MEASURED:-0})))
    STRANGERS_USED=$theirs STRANGERS_MEASURED=$now
}

await_idle_host() {
    for _ in $(seq 20); do
        sleep 1
        measure_strangers
        [ "$STRANGERS" -ge "$BUSY_STRANGERS" ] || return 0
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

    measure_strangers
    [ "$BATS_TEST_TRY_NUMBER" -gt 1 ] || return 0
    if [ "$BATS_TEST_TRY_NUMBER" -gt "$QUIET_TRIES" ] || ! await_idle_host; then
        skip 'other programs keep the host busy'
    fi
}

# Ends all that the test started, however it was started, and has bats repeat a test that strangers may have spoiled.
leave_test_cgroup() {
    measure_strangers
    echo "other programs used $STRANGERS% of a CPU"
    if [[ -z $BATS_TEST_COMPLETED && $STRANGERS -ge $BUSY_STRANGERS ]]; then
        echo "# \"$BATS_TEST_DESCRIPTION\" failed while other programs used $STRANGERS% of a CPU, and is tried again" >&3
        BATS_TEST_RETRIES=$QUIET_TRIES
    fi

    echo $$ >"${TEST_CGROUP%/*}/cgroup.procs"
    echo 1 >"$TEST_CGROUP/cgroup.kill"
    eventually grep -qx 'populated 0' "$TEST_CGROUP/cgroup.events"
    find "$TEST_CGROUP" -type d -delete
}
