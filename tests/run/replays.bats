#!/usr/bin/env bats
# What ks-replay repeats, and what it says when a replay diverges.
# shellcheck disable=SC2016 # single quotes keep variables for jq and the recorded shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/packs.bash
source "$SUPPORT/packs.bash"

teardown() {
    [ ! -S "$WORK/tmux" ] || terminal kill-server || true
    clean_up
}

terminal() {
    tmux -S "$WORK/tmux" -f /dev/null "$@" 3>&-
}

on_screen() {
    terminal capture-pane -p -J | grep -qE -- "$1"
}

# type_line TEXT PATTERN: types a line, and waits until the screen has the pattern.
type_line() {
    terminal send-keys -l "$1"
    terminal send-keys Enter
    eventually on_screen "$2" && return
    terminal capture-pane -p -J
    return 1
}

open_terminal() {
    terminal new-session -d -x 93 -y 31 env -i "PATH=$PATH" "ASAN_OPTIONS=${ASAN_OPTIONS:-}" TERM=screen 'PS1=[\#:$?] ' bash --norc --noprofile
    eventually on_screen '^\[1:0\]'
}

is_past() {
    [ "$(date +%s)" -gt "$1" ]
}

# Waits until the recording's clock is more than a second behind.
let_time_pass() {
    eventually is_past $(($(date +%s) + 1))
}

@test "random bytes are new in each recording, and repeated in its replay" {
    enter_project
    for lean in --no-pcap --lean; do
        pack "$lean" -- sh -c "$REPEAT random; head -c 9 </dev/random | od -x; cat /proc/sys/kernel/random/uuid"
        repeats
        cat ../recorded >>../both
    done
    same "$(grep -v '^0000011' ../both | awk '{ print $NF == "" ? $0 : $2 $3 ($2 ? "" : $1) }' | sort | uniq -d)" ''
    same "$(wc -l <../both)" 16
}

@test "the wall clock is true in a recording, and repeated in its replay" {
    enter_project
    before=$(date +%s)
    pack -- "$REPEAT" clocks
    read -r by_time by_clock _ <../recorded
    [ "$before" -le "$by_clock" ]
    [ "$by_time" -le "$(date +%s)" ]
    let_time_pass
    repeats
}

@test "each thread gets its own id, time and random bytes again" {
    enter_project
    pack -- "$REPEAT" threads
    same "$(cut -d ' ' -f 1 ../recorded | sort -u | wc -l)" 8
    repeats
}

@test "pids are repeated, and with them what bash makes of them" {
    enter_project
    pack -- bash -c 'echo $$ $PPID $RANDOM; for i in 1 2 3 4; do (sh -c "echo \$\$" >$i) & done; wait; cat 1 2 3 4'
    repeats
}

# The recorder starts threads too, in the same pid namespace: one for each sample of waits, among others.
@test "no thread of the recorder takes an id that is meant for the command" {
    enter_project
    pack --lean -- sh -c "$REPEAT tids | sort -n"
    same "$(wc -l <../recorded)" 3200
    repeats --times 1
    repeats --times 1
}

@test "a job gets its own readings although it starts in another order" {
    enter_project
    echo 'a b' >order
    echo 'b a' >../reversed
    pack -- sh -c "for job in \$(cat order); do $REPEAT random \$job >\$job; done; cat a b"
    repeats --with order=../reversed
}

@test "a deadline by the recorded clock is still waited for" {
    enter_project
    pack -- "$REPEAT" deadlines
    same "$(grep -c ' waited, and the deadline is intact' ../recorded)" 3
    let_time_pass
    repeats
}

@test "new files have their recorded times, so make sees no clock skew and archives are the same" {
    enter_project
    printf 'all: b\n\ttar cf - a b | sha256sum; stat -c %%y a .\nb: a\n\tcp a b\na: in\n\tcp in a\n' >Makefile
    echo old >in
    echo new >../fixed
    pack -- sh -c 'make 2>&1; make 2>&1'
    let_time_pass
    repeats

    # With a fix, some files have no recorded time.
    sed 's/cp a b/cp a b; cp a c; $(MAKE) -s c/' Makefile >../Makefile
    printf 'c: a\n\techo stale\n' >>../Makefile
    run -1 ks-replay --with Makefile=../Makefile ../run.ksb
    same "$(grep -ci 'skew\|future\|stale' <<<"$output")" 0
    contains "$output" 'DIVERGED exit 0 in both runs'
}

@test "directories are listed in the recorded order, whether old, new or large" {
    enter_project
    mkdir old large
    touch old/{1..30} large/{1..3000}
    pack -- sh -c 'mkdir new; cd new; touch $(seq 30); cd ..; find old new large'
    repeats
}

@test "owners, inode numbers and sizes are those of the recording, so git finds a clean tree without reading it" {
    needs_root
    enter_project
    mkdir sub
    echo text | tee sub/tracked >theirs
    chown 1234:5678 theirs
    touch -d '1 hour ago' sub/tracked theirs
    git init -q
    git add .
    git commit -qm first
    pack -- sh -c 'git status --short; stat -c "%i %u %g %h %s %b %z %n" sub theirs; cp -p theirs .git/copy; echo $?'
    same "$(packed sub/tracked sha256)" null
    repeats
}

@test "the umask, limits, ignored signals and facts of the machine are repeated" {
    enter_project
    (
        umask 027
        ulimit -Sn 345
        trap '' PIPE
        taskset -c 0 ks-run --pack -o ../run.ksb -- sh -c 'umask; ulimit -n; nproc; uname -a; id; yes 2>&1 | head -n 1
            grep SigIgn /proc/self/status' >../recorded
    )
    same "$(head -n 3 ../recorded | xargs)" '0027 345 1'
    repeats
}

@test "an ordinary user records and replays, and what was refused is refused again" {
    needs_root
    enter_project
    chmod 777 . ..
    echo text >roots
    as_nobody ks-run --pack -o ../run.ksb -- sh -c 'exec 2>&1; id -u; cat roots; echo more >>roots; touch /etc/new; echo x >own' >../recorded
    same "$(grep -c 'Permission denied' ../recorded)" 2
    run -0 as_nobody ks-replay ../run.ksb
    same "$output" "$(cat ../recorded)"$'\nREPRODUCED exit 0 in both runs'
    repeats
}

@test "under sudo the command is the caller's, and the evidence too" {
    needs_root
    enter_project
    chmod 777 . ..
    export SUDO_UID=65534 SUDO_GID=65534
    pack -- sh -c 'id -u; echo x >own'
    same "$(cat ../recorded)" 65534
    repeats -o ../new.ksb
    same "$(stat -c %u ../new.ksb)" 65534
}

@test "a crash, and a command that is not found, reproduce" {
    enter_project
    pack -- sh -c 'kill -SEGV $$'
    run -0 ks-replay ../run.ksb
    same "$output" 'REPRODUCED killed by SIGSEGV in both runs'
    pack -- no-such-program
    run -0 ks-replay ../run.ksb
    same "${lines[-1]}" 'REPRODUCED exit 127 in both runs'
}

@test "the run's own server is there again" {
    enter_project
    echo page >file
    pack -- sh -c 'socat -u OPEN:file UNIX-LISTEN:socket & socat -u UNIX-CONNECT:socket,retry=600,interval=0.1 -; wait'
    same "$(cat ../recorded)" page
    repeats
}

@test "a difference in the output, in a file or in an inner command is a divergence, though the status is the same" {
    enter_project
    pack -- "$REPEAT" elapsed
    run -1 ks-replay --quiet ../run.ksb
    same "${lines[*]:0:3}" "DIVERGED exit 0 in both runs     first difference: stdout         recorded: line 1: $(cat ../recorded)"
    contains "$output" 'likely cause: only numbers differ'
    run -0 ks-replay --ignore /dev/stdout ../run.ksb

    pack -- sh -c "$REPEAT elapsed >file"
    run -1 ks-replay ../run.ksb
    contains "$output" "first difference: the file file"$'\n'"        recorded: $(wc -c <file) bytes, mode $(stat -c %04a file), sha256 $(digest_of <file)"
    run -0 ks-replay --ignore file ../run.ksb

    pack -- sh -c "grep -q $$ /proc/$$/stat 2>/dev/null; true"
    run -1 ks-replay ../run.ksb
    contains "$output" "first difference: the command grep -q $$"
}

@test "the first difference is the earliest" {
    enter_project
    echo 1 >in
    echo 2 >../other
    pack -- sh -c 'cp in z; cp in a; grep 1 in'
    run -1 ks-replay --quiet --with in=../other ../run.ksb
    same "$(grep -o '\(first difference\|then\): the .*' <<<"$output" | head -n 3)" $'first difference: the file z\nthen: the file a\nthen: the command grep 1 in'
}

@test "a peer outside the run is named as the likely cause" {
    enter_project
    background socat -u EXEC:'echo hello' UNIX-LISTEN:"$WORK/socket"
    eventually test -S "$WORK/socket"
    pack -- socat -u UNIX-CONNECT:"$WORK/socket" -
    run -1 ks-replay ../run.ksb
    contains "$output" "likely cause: the recorded run contacted unix:$WORK/socket, and a replay has no network"
}

@test "--with turns a failure into a pass, through a link and for a script that has lost its mode" {
    enter_project
    mkdir scripts
    ln -s scripts bin
    printf '#!/bin/sh\nexit 3\n' >scripts/check
    chmod +x scripts/check
    printf '#!/bin/sh\necho fine\n' >../fixed
    pack -- bin/check
    cd ..
    run -1 ks-replay --with bin/check=fixed run.ksb
    same "${lines[*]:0:2}" 'fine DIVERGED exit 0; in the recording: exit 3'
    contains "$output" 'likely cause: --with has changed scripts/check'
    same "$(tail -n 1 project/scripts/check)" 'exit 3'
}

@test "--with makes make rebuild and Python recompile, even for a file of the same size and second" {
    enter_project
    unset PYTHONDONTWRITEBYTECODE
    echo 'N = 1' >module.py
    echo 'N = 2' >../fixed
    printf 'all: copy\n\t@cat copy; python3 -c "import module; print(module.N)"\ncopy: module.py\n\t@cp $< $@\n' >Makefile
    make
    pack -- sh -c 'cp /dev/null /dev/null 2>/dev/null; make'
    run -1 ks-replay --with module.py=../fixed ../run.ksb
    same "${lines[*]:0:2}" 'N = 2 2'
}

@test "a fix that is never opened, or that needs what the pack lacks, is reported" {
    enter_project
    echo 'ls >/dev/null; cat a' >script
    echo a | tee a >b
    echo 'cat b; cat /usr/include/stdio.h' >../fixed
    pack -- sh script

    run -0 ks-replay --with scirpt=../fixed ../run.ksb
    contains "$output" "the replay never opened scirpt that --with gave it; PATH starts at $PWD"
    run -1 ks-replay --quiet --with script=../fixed ../run.ksb
    contains "$output" 'the replay opened b, whose contents are not in the pack: it was not read by the recorded run'
    contains "$output" 'the replay looked for /usr/include, which the recorded run did not'
}

@test "bad options are refused before anything runs" {
    enter_project
    pack -- echo ran
    while IFS='|' read -r option message; do
        run -2 ks-replay "$option" ../run.ksb
        contains "$output" "$message"
        same "$(grep -cx ran <<<"$output")" 0
    done <<'END'
--with=file|--with takes PATH=FILE
--with=file=missing|missing: No such file
--with=.=../recorded|is a directory in the recording
--with=/proc/version=../recorded|it is the replay's own
--env=NAME|--env takes NAME=VALUE
--times=0|--times must be at least 1
--output=../run.ksb|is also an input
END
}

@test "--times counts each outcome, and gives each replay a new root" {
    enter_project
    echo "$REPEAT elapsed >/dev/null; test -e made || touch made" >script
    pack -- sh script
    run -0 ks-replay --times 3 ../run.ksb
    same "$output" 'REPRODUCED 3 of 3: exit 0 in both runs'

    # The clock that is not repeated tosses a coin. Forty alike would take a chance of one in 500,000,000,000.
    echo "case \$($REPEAT elapsed | cksum) in *[02468]' '*) exit 1 ;; esac" >script
    pack -- sh script
    run -1 ks-replay --times 40 -o ../new.ksb ../run.ksb
    counts=$(sed -n 's/^\(REPRODUCED\|DIVERGED\) \([0-9]*\) of 40: .*/\2/p' <<<"$output" | xargs)
    same "$(wc -w <<<"$counts") $((${counts// /+}))" '2 40'
    run -1 ks-diff ../run.ksb ../new.ksb
}

@test "-o keeps evidence that ks-diff compares, and that can be replayed in turn" {
    enter_project
    echo 1 >in
    echo 2 >../other
    pack -- sh -c "cat in; $REPEAT random; $REPEAT clocks; echo \$\$; touch new; ls -l --full-time -i in"
    let_time_pass
    repeats -o ../new.ksb
    run -0 ks-diff ../run.ksb ../new.ksb

    run -1 ks-replay --with in=../other -o ../new.ksb ../run.ksb
    sed '/^DIVERGED/,$d' <<<"$output" >../recorded
    same "$(head -n 1 ../recorded)" 2
    mv ../new.ksb ../run.ksb
    repeats
}

@test "a hang reproduces by hanging, also on input that never came" {
    enter_project
    mkfifo ../silent
    exec 8<>../silent
    pack --stall 1s -- sh -c 'echo waiting; read line' <../silent
    exec 8<&-
    run -0 ks-replay ../run.ksb
    same "$output" $'waiting\nREPRODUCED stalled in both runs'
}

@test "it cannot tell after a cancelled recording, a blind spot or its own timeout" {
    enter_project
    pack -- sh -c 'kill -TERM $PPID; sleep 60'
    run -3 ks-replay ../run.ksb
    contains "$output" 'the recorded run was ended from outside'

    pack --grace 10ms -- sh -c 'sleep 60 & echo $! >../pid'
    STARTED+=("$(cat ../pid)")
    run -3 ks-replay ../run.ksb
    contains "$output" 'the recording has a blind spot: 1 process outlived the recording'

    echo 0 >pause
    echo 60 >../long
    pack -- sh -c 'sleep $(cat pause)'
    run -3 ks-replay --timeout 200ms --with pause=../long ../run.ksb
    contains "$output" 'the replay was stopped by --timeout'
}

@test "a replay that is told to end still keeps its evidence" {
    enter_project
    echo 0 >pause
    echo 600 >../long
    pack -- sh -c 'echo started; sleep $(cat pause)'
    background ks-replay --with pause=../long -o ../new.ksb ../run.ksb >../replayed
    eventually grep -q started ../replayed
    kill -TERM "$PID"
    status=0
    wait "$PID" || status=$?
    same "$status $(query ../new.ksb '.[] | select(.type == "end").reason')" '3 interrupted'
}

@test "a command that had a terminal gets one of the same size, with what was typed but not a password" {
    enter_project
    echo 'test -t 0 && test -t 1 && stty size; echo name?; read name; echo "hello $name"' >script
    echo 'stty -echo; echo password?; read -t 20 password; stty echo' >secret
    open_terminal
    type_line 'ks-run --pack -o ../run.ksb -- sh script' '^name\?'
    type_line Ada '^\[2:0\]'
    run -0 ks-replay ../run.ksb
    contains "$output" '31 93'
    contains "$output" $'hello Ada\nREPRODUCED exit 0 in both runs'

    type_line 'ks-run --pack -o ../run.ksb -- bash secret' '^password\?'
    type_line opensesame '^\[3:0\]'
    same "$(whole_pack | grep -ac opensesame)" 0
}

@test "--shell has the root as it was, tools that the pack lacks, and the recorded command with its random bytes" {
    enter_project
    echo before >file
    MARK='set' pack -- sh -c "echo after >file; $REPEAT random"
    run -5 ks-replay --shell ../run.ksb <<<'echo $MARK; ls; cat file; rerun; cat file; exit 5'
    same "$output" $'set\nfile\nbefore\n'"$(cat ../recorded)"$'\nafter'
}

@test "--shell on a terminal has job control, and gives the terminal back" {
    enter_project
    (trap '' INT && pack -- sh -c 'echo recorded; sleep 0')
    open_terminal
    type_line 'stty -g >modes; ks-replay --shell ../run.ksb' '^replay:.*project[$#]'
    # The job itself prints the line. bash would swallow a Ctrl-C that came before the job had the terminal.
    type_line 'rerun; (echo "asleep $LINES"; exec sleep 600)' '^asleep 31'
    terminal send-keys C-c
    type_line 'exit 7' '^\[2:7\]'
    type_line 'stty -g | cmp - modes' '^\[3:0\]'
}

@test "output that differs only in bytes that do not show is a divergence" {
    enter_project
    printf 'a\033]0;title\n' >in
    pack -- cat in
    for other in 'a\033]0;title' 'a\033]0;title\r\n' 'a\033]0;other\n' '\ra\033]0;title\n'; do
        printf %b "$other" >../other
        run -1 ks-replay --quiet --with in=../other ../run.ksb
        contains "$output" "replayed: $(wc -c <../other) bytes, sha256 $(digest_of <../other)"
    done
}

@test "lines in another order are a divergence, unless the run has parallel jobs" {
    enter_project
    printf 'a\nb\n' >in
    printf 'b\na\n' >../other
    pack -- cat in
    run -1 ks-replay --quiet --with in=../other ../run.ksb
    contains "$output" 'first difference: stdout (the same lines in another order)'

    mkfifo fifo
    pack -- sh -c 'cat fifo & cp in fifo; wait'
    run -3 ks-replay --quiet --with in=../other ../run.ksb
    contains "$output" 'cannot judge stdout (the same lines in another order)'
    contains "$output" 'or come from --with or --env'
}

# To supply a file that the pack leaves out does not count as a change.
@test "results that have exchanged places between the same neighbours are not put down to the schedule" {
    enter_project
    mkfifo fifo
    echo one FAIL two ok three ok >results
    echo one ok two FAIL three ok >../other
    pack --pack-exclude results -- sh -c 'cat fifo & tr " " "\n" <results >fifo; wait'
    run -3 ks-replay --quiet --with results=../other ../run.ksb
    contains "$output" 'lines have exchanged places'

    for reordered in 'two ok one FAIL three ok' 'one FAIL three ok two ok'; do
        echo "$reordered" >../other
        run -0 ks-replay --quiet --with results=../other ../run.ksb
        contains "$output" 'set aside: stdout (the same lines in another order)'
    done
}

@test "a counter or a time that --with or --env may have changed has not reproduced" {
    enter_project
    echo '[3/10] tests passed' >result
    echo '[10/10] tests passed' >../better
    pack -- cat result
    run -1 ks-replay --quiet --with result=../better ../run.ksb
    contains "$output" 'first difference: stdout (only in leading counters)'

    pack -- date '+%F %T'
    run -3 ks-replay --quiet --env TZ=XXX-9 ../run.ksb
    contains "$output" 'cannot judge stdout (only in dates or times)'
}

@test "what is set aside as noise is shown" {
    enter_project
    printf 'goroutine 7 [running]:\nFiles=1, Tests=1,  0 wallclock secs ( 0.03 usr  0.00 sys +  0.05 cusr  0.00 csys =  0.08 CPU)\n' >log
    echo 'Subprocess aborted***Exception:   0.00 sec' >>log
    printf 'goroutine 19 [running]:\nFiles=1, Tests=1,  1 wallclock secs ( 0.02 usr  0.01 sys +  0.07 cusr  0.02 csys =  0.12 CPU)\n' >../other
    echo 'Subprocess aborted***Exception:   0.01 sec' >>../other
    pack -- cat log
    run -0 ks-replay --quiet --with log=../other ../run.ksb
    contains "$output" 'set aside: stdout (only in noise)'
    contains "$output" 'replayed: line 1: goroutine 19'

    sed -i s/Tests=1/Tests=2/ ../other
    run -1 ks-replay --quiet --with log=../other ../run.ksb

    pack -- sh -c 'date "+%F %T" >stamp'
    run -0 ks-replay --env TZ=XXX-9 ../run.ksb
    contains "$output" 'set aside: stamp (only in times'
}

# tar takes a file's times after it has opened it, and stat(1) asks the kernel only for the time that it prints.
@test "access times are those of the recording, which does not change them" {
    enter_project
    touch -m -d 2020-01-01 stale fresh
    touch -a -d '2021-01-01 UTC' stale
    echo text | tee -a stale >>fresh
    touch -a -d '1 second' fresh
    let_time_pass
    pack -- sh -c 'tar --format=posix -cf - stale | grep -ao "atime=.*"; cat fresh; stat -c %x fresh; : >new; stat -c %w new | cut -c -4'
    same "$(head -n 1 ../recorded)" "atime=$(date -d '2021-01-01 UTC' +%s)"
    repeats
}

@test "a change through a hard link is compared under the name that lasts" {
    enter_project
    echo text >file
    echo 600 >mode
    echo 640 >../other
    pack -- sh -c 'ln file one; ln one two; xargs -I MODE chmod MODE two <mode; rm one two'
    repeats
    run -1 ks-replay --quiet --ignore chmod --with mode=../other ../run.ksb
    contains "$output" 'first difference: the file file'
    contains "$output" 'replayed: 5 bytes, mode 0640'
}

@test "birth times are those of the recording, and a listing has the inode numbers that stat gives" {
    enter_project
    echo text >old
    touch -d 2020-01-01 old
    pack -- sh -c 'stat -c %w old; : >new; /usr/bin/python3 -S -c "
import os
print([entry.inode() == os.lstat(entry.name).st_ino for entry in os.scandir()])"'
    contains "$(cat ../recorded)" '[True, True]'
    repeats
}

@test "root's files seem to have the owners that it gives them, and a change of user is named" {
    needs_root
    enter_project
    echo text >file
    pack -- sh -c 'install -o 12 -g 34 file a; cp -p a b; chgrp 56 b; ln -s a c; chown -h 78 c; chown 0 a
        setpriv --clear-groups stat -c %u:%g a b c file'
    same "$(xargs <../recorded)" '0:34 12:56 78:0 0:0'
    repeats

    pack -- setpriv --reuid 12 true
    run -1 ks-replay ../run.ksb
    contains "$output" 'likely cause: the run changed to another user or group'
}

@test "leaked descriptors keep their numbers taken" {
    enter_project
    pack -- /usr/bin/python3 -S -c 'import os; print([os.dup(0) for _ in range(30)])' 5</dev/null 12</dev/null 16</dev/null 17</dev/null
    contains "$(cat ../recorded)" ' 15, 18,'
    repeats
}

@test "a mount that failed is no gap" {
    enter_project
    pack -- chroot missing
    lacks "$(cat ../warnings)" 'a replay may diverge'
    repeats
}

@test "the ports that the kernel chose are repeated" {
    enter_project
    pack -- /usr/bin/python3 -S -c '
import socket
for family, kind in (socket.AF_INET, socket.SOCK_STREAM), (socket.AF_INET, socket.SOCK_DGRAM):
    server = socket.socket(family, kind)
    server.bind(("127.0.0.1", 0))
    print(server.getsockname()[1])'
    same "$(grep -cE '^[1-9][0-9]+$' ../recorded)" 2
    repeats
}

# The recording is told to use the kernel's older layout, which a replay is not. So every place would differ.
@test "large mappings are where they were, though the kernel would choose otherwise" {
    enter_project
    truncate -s 3M large
    setarch --addr-compat-layout ks-run --pack --lean -o ../run.ksb -- /usr/bin/python3 -S -c '
import ctypes, mmap
for mapping in mmap.mmap(-1, 5 << 20, mmap.MAP_PRIVATE), mmap.mmap(0, 0, mmap.MAP_PRIVATE):
    print(ctypes.addressof(ctypes.c_char.from_buffer(mapping)))' <large >../recorded 3>&-
    repeats
}

@test "the pack of -o leaves out the secrets that --with and --env supply" {
    enter_project
    echo A=first-made-up-value >.env
    echo second-made-up-value >private
    echo third-made-up-value >.netrc
    MY_TOKEN=fourth-made-up-value-4 pack --pack-exclude private --pack-include .netrc -- \
        sh -c 'cat .env private .netrc >/dev/null; echo "$MY_TOKEN" >copy'
    run -0 ks-replay --with .=. --env MY_TOKEN=fourth-made-up-value-4 -o ../new.ksb ../run.ksb
    mv ../new.ksb ../run.ksb
    same "$(whole_pack | grep -aoE '[a-z]+-made-up' | sort -u)" third-made-up
}

@test "a redacted recording is named as the likely cause" {
    enter_project
    pack -- echo password=made-up-1234
    ks-redact --keep-pack -o ../redacted.ksb ../run.ksb
    run -1 ks-replay ../redacted.ksb
    contains "$output" 'likely cause: ks-redact has changed the recording'
}

@test "long output reproduces if it is the same to its end" {
    enter_project
    echo same >in
    echo else >../other
    pack -- sh -c 'seq 210000; cat in'
    run -0 ks-replay --quiet ../run.ksb
    run -3 ks-replay --quiet --with in=../other ../run.ksb
}

@test "a replay that is given less time than the recording had has not reproduced its timeout" {
    enter_project
    pack --timeout 1s -- sleep 600
    run -3 ks-replay --timeout 500ms ../run.ksb
    contains "$output" 'the replay was stopped by --timeout'
}

@test "a file that only has the name of git's index is compared" {
    enter_project
    mkdir -p .git/refs/heads
    echo 1 >in
    echo 2 >../other
    pack -- cp in .git/refs/heads/index
    run -1 ks-replay --with in=../other ../run.ksb
}

@test "a directory that the user could not search is no likely cause" {
    needs_root
    enter_project
    mkdir -m 700 closed
    pack --user 65534 -- sh -c 'test -e closed/file; cat /proc/self/stat'
    run -1 ks-replay --quiet ../run.ksb
    same "$(grep -c 'looked for' <<<"$output")" 0
}
