#!/usr/bin/env bats
# Under sudo, root attaches the collectors, and all work on paths has the caller's rights.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

CALLER=65534
RUN=$ROOT/tests/fixtures/1/run.ksb

# Enters a directory of the caller's. Beside it, $PRIVATE is root's alone and holds the file "secret".
enter_home() {
    needs_root
    PRIVATE=$WORK/private
    mkdir -m 700 "$PRIVATE"
    echo 'for root only' >"$PRIVATE/secret"
    install -d -o $CALLER -g $CALLER home
    cd home || return
}

with_sudo() {
    SUDO_UID=$CALLER SUDO_GID=$CALLER "$@" 3>&-
}

as_caller() {
    setpriv --reuid $CALLER --regid $CALLER --clear-groups "$@"
}

private_is_intact() {
    same "$(ls -A "$PRIVATE") $(cat "$PRIVATE/secret")" 'secret for root only'
}

# plant_action DATABASE: starts $PID, and adds a kept action to the journal which says that it raised its niceness from 0 to 5.
plant_action() {
    background nice -n $((5 - $(nice))) sleep 60
    eventually eval '[ "$(niceness)" = 5 ]'
    overloaded hog | ks-signal --db "$1" >/dev/null
    sqlite3 "$1" "INSERT INTO actions VALUES (1, '', '', 'renice', 'sleep', $PID, '', 'kept', NULL, '$(cat /proc/sys/kernel/random/boot_id)', 0, 0, 0);
        INSERT INTO adjustments VALUES (1, 'nice', $PID, $PID, $(cut -d' ' -f22 "/proc/$PID/stat"), '', '0', '5')"
}

niceness() {
    cut -d' ' -f19 "/proc/$PID/stat"
}

@test "an output that is a link to a file of root's is refused" {
    enter_home
    as_caller ln -s "$PRIVATE/secret" next.kse
    for tool in ks-run:125 ks-record:125 ks-profile:2 ks-pcap:125; do
        run "-${tool#*:}" with_sudo "${tool%:*}" -o next.kse -- true
        contains "$output" 'cannot write next.kse: Permission denied'
    done
    run -2 with_sudo ks-watch -o next.kse --duration 100ms
    run -2 with_sudo ks-cat -o next.kse - <"$RUN"
    private_is_intact
}

@test "without sudo, root does not write through a link that another user made" {
    enter_home
    as_caller ln -s "$PRIVATE/secret" next.kse
    run -2 ks-cat -o next.kse "$RUN"
    contains "$output" 'a symbolic link that another user made'
    private_is_intact
}

@test "no tool makes a file in a directory of root's" {
    enter_home
    overloaded hog >host.kse
    cp "$RUN" run.ksb
    chmod a+r host.kse run.ksb
    as_caller ln -s "$PRIVATE" there
    for command in 'ks-bundle -o there/b.ksb run.ksb' 'ks-bundle --unpack there/parts run.ksb' 'ks-signal --db there/a.db host.kse' \
        'ks-agent --db there/a.db host.kse' 'ks-agent --dir there/incidents host.kse' 'ks-watch --dir there --duration 100ms' \
        'ks-loop --claim no-crash --generate true --dir there/loop -- true' 'env TMPDIR=there ks-redact -o r.ksb run.ksb'; do
        read -ra words <<<"$command"
        run -2 with_sudo "${words[@]}"
        contains "$output" 'Permission denied'
    done
    private_is_intact
}

@test "no tool reads a file of root's" {
    enter_home
    cp "$RUN" run.ksb
    chmod a+r run.ksb
    secret=$PRIVATE/secret
    for command in "ks-run --claims $secret -- true" "ks-bundle -o b.ksb --attach $secret run.ksb" "ks-hash --files $secret run.ksb" "ks-cat $secret" \
        "ks-pcap --import $secret" "ks-signal --thresholds $secret run.ksb" "ks-agent --policy $secret run.ksb"; do
        read -ra words <<<"$command"
        run -2 with_sudo "${words[@]}"
        lacks "$output" 'root only'
        contains "$output" 'Permission denied'
    done
}

@test "a log of strace that is root's is not imported" {
    enter_home
    strace -f -o "$PRIVATE/log" true
    ks-record --import "$PRIVATE/log" -o root.kse
    run -2 with_sudo ks-record --import "$PRIVATE/log" -o caller.kse
    contains "$output" "$PRIVATE/log"
}

@test "names and digests of root's files do not reach the bundle through a link" {
    enter_home
    as_caller mkdir src
    run -3 with_sudo ks-run -o r.ksb --claim 'identical src dst' -- ln -s "$PRIVATE" dst
    lacks "$(ks-cat --format json r.ksb)" "$PRIVATE/secret"
    lacks "$(ks-cat --format json r.ksb)" "$(sha256sum <"$PRIVATE/secret" | cut -d' ' -f1)"
}

@test "a log of root's is not merged" {
    enter_home
    as_caller ln -s "$PRIVATE/secret" app.log
    background with_sudo ks-run -o r.ksb --log app.log -- sh -c ': >started; until [ -e stop ]; do sleep 0.05; done' 2>errors
    eventually test -e started
    echo 'a new line' >>"$PRIVATE/secret"
    : >stop
    wait "$PID"
    lacks "$(ks-cat r.ksb)" 'a new line'
    contains "$(cat errors)" '--log app.log: '
}

@test "the symbols of a program that the caller cannot read stay unread" {
    enter_home
    echo 'volatile long n; void private_name(void) { while (n++ < 3e8); } int main(void) { private_name(); }' | cc -x c -o program -
    chmod 755 program
    contains "$(with_sudo ks-profile --format folded -- ./program)" private_name
    chmod 711 program
    stacks=$(with_sudo ks-profile --format folded -- ./program)
    contains "$stacks" program
    lacks "$stacks" private_name
}

@test "there is no core of a process whose memory the caller cannot read" {
    enter_home
    cp "$(realpath /bin/sh)" shell
    run -139 with_sudo ks-run -o open.ksb --core -- ./shell -c 'kill -SEGV $$'
    contains "$(ks-bundle --list open.ksb)" cores/
    chmod u+s shell
    run -139 with_sudo ks-run -o closed.ksb --core -- ./shell -pc 'kill -SEGV $$'
    lacks "$(ks-bundle --list closed.ksb)" cores/
}

@test "the collectors still attach, and what they write is the caller's" {
    enter_home
    run -0 with_sudo ks-run -o r.ksb --core --check 'id -u >checked' --claim 'wrote made' -- touch made
    same "$(query r.ksb 'map(select(.type == "collector") | .name + (.backend // "")) | sort | join(" ")')" 'hash pcap profile record'
    with_sudo ks-watch --dir history --duration 300ms | with_sudo ks-signal --db a.db >/dev/null
    same "$(query history/* 'map(select(.type == "collector").backend)')" '[null]'
    same "$(stat -c %u r.ksb history history/* a.db | cat - checked | sort -u)" $CALLER
}

@test "the command can neither signal the recorder nor reach its descriptors" {
    enter_home
    run -0 with_sudo ks-run -o r.ksb -- sh -c 'for task in /proc/$PPID/task/*; do kill -0 ${task##*/} && echo signalled; ls $task/fd && echo listed; done; :'
    contains "$output" 'Operation not permitted'
    lacks "$output" signalled
    lacks "$output" listed
}

@test "with --user root, root's files are hashed" {
    enter_home
    run -0 with_sudo ks-run -o r.ksb --user root --claim "identical $PRIVATE/secret copy" -- cp "$PRIVATE/secret" copy
    same "$(stat -c %u:%g copy r.ksb | xargs)" "0:0 $CALLER:$CALLER"
}

@test "a pipe of root's can be named as /dev/stdin and /dev/stdout" {
    enter_home
    cp "$RUN" run.ksb
    chmod a+r run.ksb
    same "$(echo no-crash | with_sudo ks-verify --claims /dev/stdin --format json -o /dev/stdout run.ksb | jq -r .result)" pass
}

@test "a loop runs its steps as the caller and records with eBPF" {
    enter_home
    run -0 with_sudo ks-loop --claim 'wrote made' --generate 'id -u >generated' --dir loop -- touch made
    same "$(stat -c %u loop loop/* made | cat - generated | sort -u)" $CALLER
    same "$(query loop/*.ksb 'map(select(.type == "collector" and .name == "record").backend)')" '[null]'
}

@test "the agent undoes from a journal of root's, also under sudo" {
    enter_home
    plant_action "$PRIVATE/a.db"
    with_sudo ks-agent --db "$PRIVATE/a.db" --undo 1
    same "$(niceness)" 0
}

@test "the agent refuses a journal that another user can edit" {
    needs_root
    mkdir state
    plant_action state/a.db
    for opening in "chown $CALLER state/a.db" 'chmod g+w state/a.db' "chown $CALLER state" 'chmod o+w state'; do
        $opening
        run -2 ks-agent --db state/a.db --undo 1
        contains "$output" 'the journal cannot be trusted: another user can change'
        chown -R 0 state
        chmod -R go-w state
    done
    same "$(niceness)" 5
}

@test "under sudo the agent ignores the actions in the caller's database" {
    enter_home
    plant_action a.db
    chown $CALLER a.db
    XDG_STATE_HOME=$WORK/state run -2 with_sudo ks-agent --db a.db --undo 1
    contains "$output" 'the journal has no action 1'
    same "$(niceness)" 5
    same "$(stat -c %u "$WORK/state/kernelsight/agent.db")" 0
}
