#!/usr/bin/env bats
# When the recorder loses events, and how it reports the loss.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# count_seen_and_lost FILE: prints the number of mkdir events, which the storm workload causes, and the number of lost events.
count_seen_and_lost() {
    ks-cat -t mkdir -t lost --format json "$1" | awk -F '"count":' '/"type":"mkdir"/ { seen++ } NF > 1 { lost += $2 } END { print seen + 0, lost + 0 }'
}

# accounts_for FILE CALLS: whether that many calls are either events or counted as lost.
accounts_for() {
    local seen lost
    read -r seen lost < <(count_seen_and_lost "$1" 2>/dev/null)
    [ $((seen + lost)) -ge "$2" ]
}

# One burst fits into the ring and all of them are many times its size, so nothing rests on the recorder's speed. A recorder
# that waited for its reader would never empty the ring, and the storm would not end.
# bats test_tags=lengthy
@test "eight busy processes lose nothing to a reader that stalls until they have ended" {
    needs_root
    bursts=$((${GUEST:-0} ? 10 : 75))
    ks-record --backend bpf -- sh -c '"$0" 8 2000 "$1" $PPID && : >over' "$WORKLOADS/storm" "$bursts" |
        (eventually test -e over && cat) >r.kse
    same "$(count_seen_and_lost r.kse)" "$((8 * 2000 * bursts)) 0"
}

# bats test_tags=native
@test "with a tiny buffer, or past the spool's bound, every call is an event or counted as lost" {
    needs_root
    for options in '--buffer 16K' '--buffer 256K --spool 64K'; do
        rm -f stream r.kse
        mkfifo stream
        : >hold
        background sh -c "exec ks-record --backend bpf $options -- '$WORKLOADS/storm' 1 300000 >stream"
        recorder=$PID
        exec 5<stream
        # It is stopped for a part of the storm, so that the tiny buffer overflows however fast this host is.
        eventually sh -c "[ \"\$(cat /proc/\$(pgrep -P $recorder)/comm)\" = storm ]"
        storm=$(pgrep -P "$recorder")
        [[ $options == *spool* ]] || kill -STOP "$recorder"
        eventually grep -q nanosleep "/proc/$storm/wchan"
        kill -CONT "$recorder"
        background sh -c 'cat <&5 >r.kse'
        exec 5<&-
        eventually accounts_for r.kse 300000
        rm hold
        wait "$recorder" "$PID"
        read -r seen lost < <(count_seen_and_lost r.kse)
        [ "$lost" -gt 0 ]
        same "$((seen + lost))" 300000
        expect_verify 'unknown writes-only' 'pass exit 0' r.kse
    done
}

# It runs alone, since any other run would clear the cgroup that it looks for.
# bats test_tags=quiet
@test "after kill -9 all but the last moment is readable, and the next run clears what was left" {
    needs_root
    background ks-record --backend bpf -o r.kse -- sh -c 'echo $$ >survivor; echo done >early; exec sleep 60'
    eventually has_recorded_sleep r.kse
    STARTED+=("$(cat survivor)")
    kill -KILL "$PID"
    wait "$PID" || true
    run -3 ks-cat r.kse
    contains "$output" "write $WORK/early"
    expect_verify 'unknown writes-only early survivor' 'fail untouched early' r.kse
    [ -n "$(our_cgroups "$PID")" ]
    ks-record -o next.kse -- true
    same "$(our_cgroups "$PID")" ''
}

@test "attaching knows the descriptors and mappings that are already there" {
    needs_root
    truncate -s 4096 mapped
    mkfifo ready
    for backend in bpf ptrace strace; do
        rm -f go up
        background python3 -c 'import mmap, os, time
log, file = open("log", "ab", 0), open("mapped", "r+b"); memory = mmap.mmap(file.fileno(), 0); open("up", "w").close()
while not os.path.exists("go"): time.sleep(0.02)
log.write(b"line")'
        eventually test -e up
        background sh -c "exec ks-record --backend $backend -o r.kse --ready-fd 5 -p $PID 5>ready"
        read -r <ready
        : >go
        wait "$PID"
        same "$(query r.kse "map(select(.path // \"\" | startswith(\"$WORK\")) | select(.type == \"write\" or .type == \"map\" or .inherited) | .type + \" \" + (.path | ltrimstr(\"$WORK/\"))) | unique")" \
            '["map mapped","open log","open mapped","write log"]'
    done
}
