#!/usr/bin/env bats
# On a terminal, a recorded command works as it does without us, and what it writes there is its output.
# shellcheck disable=SC2016 # single quotes keep variables for the shell in the terminal

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

RECORD='ks-record -o r.kse --'

teardown() {
    terminal kill-server || true
    clean_up
}

terminal() {
    tmux -S "$WORK/tmux" -f /dev/null "$@" 3>&-
}

# An interactive shell in a terminal of 80 by 24. Its prompt shows the number of the command and the last status.
open_terminal() {
    needs_root
    terminal new-session -d -x 80 -y 24 env -i "PATH=$PATH" HOME=/nonexistent TERM=screen 'PS1=[\#:$?] ' bash --norc --noprofile
    wait_for_screen '^\[1:0\]'
}

press() {
    terminal send-keys "$@"
}

type_line() {
    terminal send-keys -l "$1"
    press Enter
}

on_screen() {
    terminal capture-pane -p -J | grep -qE -- "$1"
}

wait_for_screen() {
    eventually on_screen "$1" && return
    terminal capture-pane -p
    return 1
}

recorded_output() {
    query r.kse 'map(select(.type == "output").data) | add'
}

@test "what the command writes to /dev/tty is output, wherever its streams go" {
    open_terminal
    type_line "ks-run --claim 'never-says ERROR' -- sh -c 'echo ERROR >/dev/tty'"
    wait_for_screen '^\[2:1\]'
    type_line "clear; ks-run --claim 'never-says ^ERROR$' -- sh -c 'echo ERROR >/dev/tty' </dev/null >out 2>&1"
    wait_for_screen '^\[3:1\]'
    wait_for_screen '^ERROR'
    contains "$(cat out)" FAIL
}

@test "writing to our own terminal by its name is a blind spot for output" {
    open_terminal
    type_line "ks-run --claim 'never-says ERROR' -- sh -c \"echo ERROR >\$(tty)\""
    wait_for_screen '^\[2:3\]'
    wait_for_screen 'terminal by its name'
}

@test "lines, line editing and Ctrl-D reach the command, and their echo is not its output" {
    open_terminal
    type_line "$RECORD sh -c 'echo ready; head -n 1 >first; cat >rest'"
    wait_for_screen '^ready'
    press onx BSpace e Enter two Enter three C-d C-d
    wait_for_screen '\[2:0\]'
    same "$(cat first)|$(cat rest)" $'one|two\nthree'
    same "$(recorded_output)" ready
    same "$(terminal capture-pane -p | grep -c two)" 1
}

@test "a password is read from /dev/tty without echo, while stdin is a pipe" {
    open_terminal
    type_line "echo piped | $RECORD python3 -c 'import getpass; print(getpass.getpass(\"Key? \").upper(), input())'"
    wait_for_screen '^Key\?'
    type_line hunter2
    wait_for_screen '^HUNTER2 piped'
    run -1 on_screen hunter2
}

@test "less under git log takes its keys" {
    git init -q .
    git commit -q --allow-empty -m "$(seq -f 'line %g' 100)"
    open_terminal
    type_line 'ks-run -o r.ksb -- git log'
    wait_for_screen 'line 10$'
    press G
    wait_for_screen 'line 100$'
    press g
    wait_for_screen 'line 10$'
    press q
    wait_for_screen '^\[2:0\]'
}

@test "Ctrl-C ends what less is doing, and not less" {
    seq 100 >numbers
    open_terminal
    type_line "$RECORD less numbers"
    wait_for_screen '^23$'
    press F
    wait_for_screen 'Waiting for data'
    press C-c
    wait_for_screen '\(END\)'
    press q
    wait_for_screen '^\[2:0\]'
}

@test "a pager after us in the pipeline keeps its keys" {
    open_terminal
    type_line "$RECORD sh -c 'seq 100; until [ -e stop ]; do sleep 0.05; done' | less"
    wait_for_screen '^23$'
    press Space
    wait_for_screen '^46$'
    : >stop
    press q
    wait_for_screen '^\[2:0\]'
}

@test "vi edits, is suspended by Ctrl-Z, and goes on after fg" {
    open_terminal
    type_line "$RECORD vi -u NONE notes"
    wait_for_screen '^~'
    press i before Escape C-z
    wait_for_screen 'Stopped'
    wait_for_screen '^\[2:148\]'
    type_line fg
    wait_for_screen '^before'
    press o after Escape : w q Enter
    wait_for_screen '^\[3:0\]'
    same "$(xargs <notes)" 'before after'
}

@test "top is suspended and resumed, and quits at q" {
    open_terminal
    type_line "$RECORD top -p 1"
    wait_for_screen 'PID +USER'
    press C-z
    wait_for_screen '^\[2:148\]'
    type_line 'clear; fg'
    wait_for_screen 'PID +USER'
    press q
    wait_for_screen '^\[3:0\]'
}

@test "Ctrl-C reaches the command once, and ends the script around us as usual" {
    open_terminal
    echo 'trap "echo interrupted >>log; exit 5" INT; echo ready; sleep 600' >inner
    type_line "sh -c '$RECORD sh inner; : >continued'"
    wait_for_screen '^ready'
    press C-c
    wait_for_screen '\[2:130\]'
    eventually ks-cat r.kse >/dev/null
    same "$(cat log)" interrupted
    [ ! -e continued ]
}

@test "an interactive shell has job control, and its Ctrl-Z and Ctrl-C reach nobody outside" {
    open_terminal
    type_line "sh -c 'PS1=\"inner\\#> \" $RECORD bash --norc; echo after \$?'"
    wait_for_screen '^inner1>'
    type_line "sh -c 'echo first; exec cat'"
    wait_for_screen '^first'
    press C-z
    wait_for_screen '^inner2>'
    type_line 'fg'
    wait_for_screen "^sh -c 'echo first"
    type_line 'echoed'
    eventually eval '[ "$(terminal capture-pane -p | grep -c "^echoed")" = 2 ]'
    press C-c
    wait_for_screen '^inner3>'
    type_line 'exit 7'
    wait_for_screen '^after 7'
}

@test "an interactive shell can suspend itself" {
    open_terminal
    type_line "PS1='inner\#> ' $RECORD bash --norc"
    wait_for_screen '^inner1>'
    type_line suspend
    wait_for_screen 'Stopped'
    type_line 'fg'
    wait_for_screen '^inner2>'
    type_line 'exit 7'
    wait_for_screen '^\[3:7\]'
}

@test "the command has the terminal's size, and hears of a change" {
    open_terminal
    type_line "$RECORD sh -c 'trap \"stty size; exit\" WINCH; stty size; while :; do sleep 0.05; done'"
    wait_for_screen '^24 80'
    terminal resize-window -x 100 -y 30
    wait_for_screen '^30 100'
}

@test "what is typed ahead and not read is left for the shell, in order" {
    open_terminal
    type_line "$RECORD sh -c 'echo ready; until [ -e stop ]; do sleep 0.05; done'"
    wait_for_screen '^ready'
    type_line 'echo one >>typed'
    type_line 'echo two >>typed'
    press -l 'echo thr'
    wait_for_screen '^echo thr'
    : >stop
    wait_for_screen '^\[4:0\] echo thr'
    same "$(xargs <typed)" 'one two'
}

@test "the terminal's modes are restored after a command that is killed in raw mode" {
    open_terminal
    type_line "stty -g >before; $RECORD sh -c 'stty -g >inside; stty raw -echo; echo raw; kill -KILL \$\$'; stty -g >after"
    wait_for_screen '\[2:0\]'
    same "$(cat inside)" "$(cat before)"
    same "$(cat after)" "$(cat before)"
}

@test "in the background a command runs on, and is stopped when it reads" {
    open_terminal
    type_line "set -b; $RECORD sh -c 'echo working; read -r line; echo got \$line' &"
    wait_for_screen 'working'
    wait_for_screen 'Stopped'
    type_line 'clear; fg'
    wait_for_screen '^ks-record'
    type_line text
    wait_for_screen '^got text'
}

@test "without root, a program that polls its input gets it" {
    open_terminal
    cp "$BUILD/bin/ks-record" .
    chmod 777 .
    type_line "setpriv --reuid 65534 --regid 65534 --clear-groups ./$RECORD bash -c 'echo ready; read -rt 600 line; echo got \$line' | cat"
    wait_for_screen '^ready'
    type_line text
    wait_for_screen '^got text'
    wait_for_screen '^\[2:0\]'
}

@test "what the command leaves in the background is not hung up" {
    open_terminal
    type_line "ks-record -o r.kse --grace 50ms -- sh -c '(until [ -e go ]; do sleep 0.05; done; echo late && : >alive) &'"
    wait_for_screen '^\[2:0\]'
    : >go
    eventually test -e alive
}

@test "closing the terminal hangs up the command and leaves a whole bundle" {
    open_terminal
    type_line "ks-run -o r.ksb -- sh -c 'echo ready; exec sleep 600'"
    wait_for_screen '^ready'
    terminal kill-server
    eventually test -e r.ksb
    same "$(query r.ksb '.[] | select(.type == "end") | [.reason, .signal]')" '["interrupted","SIGHUP"]'
}

@test "with --enforce the tree is frozen while the recorder is stopped" {
    open_terminal
    type_line "ks-run --enforce --claim 'never-reads secret' -- sh -c 'setsid sleep 600 & echo \$! >pid; kill -TSTP \$\$; kill \$!'"
    wait_for_screen '^\[2:148\]'
    group=$(findmnt -n -o TARGET -t cgroup2 | head -n 1)$(sed -n 's/^0:://p' "/proc/$(cat pid)/cgroup")
    eventually grep -q 'frozen 1' "$group/cgroup.events"
    type_line fg
    wait_for_screen '^\[3:0\]'
}
