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
    shows '^\[1:0\]'
}

press() {
    terminal send-keys "$@"
}

enter() {
    terminal send-keys -l "$1"
    press Enter
}

on_screen() {
    terminal capture-pane -p -J | grep -qE -- "$1"
}

shows() {
    eventually on_screen "$1" && return
    terminal capture-pane -p
    return 1
}

printed() {
    query r.kse 'map(select(.type == "output").data) | add'
}

@test "what the command writes to /dev/tty is output, wherever its streams go" {
    open_terminal
    enter "ks-run --claim 'never-says ERROR' -- sh -c 'echo ERROR >/dev/tty'"
    shows '^\[2:1\]'
    enter "clear; ks-run --claim 'never-says ^ERROR$' -- sh -c 'echo ERROR >/dev/tty' </dev/null >out 2>&1"
    shows '^\[3:1\]'
    shows '^ERROR'
    contains "$(cat out)" FAIL
}

@test "writing to our own terminal by its name is a blind spot for output" {
    open_terminal
    enter "ks-run --claim 'never-says ERROR' -- sh -c \"echo ERROR >\$(tty)\""
    shows '^\[2:3\]'
    shows 'terminal by its name'
}

@test "lines, line editing and Ctrl-D reach the command, and their echo is not its output" {
    open_terminal
    enter "$RECORD sh -c 'echo ready; head -n 1 >first; cat >rest'"
    shows '^ready'
    press onx BSpace e Enter two Enter three C-d C-d
    shows '\[2:0\]'
    same "$(cat first)|$(cat rest)" $'one|two\nthree'
    same "$(printed)" ready
    same "$(terminal capture-pane -p | grep -c two)" 1
}

@test "a password is read from /dev/tty without echo, while stdin is a pipe" {
    open_terminal
    enter "echo piped | $RECORD python3 -c 'import getpass; print(getpass.getpass(\"Key? \").upper(), input())'"
    shows '^Key\?'
    enter hunter2
    shows '^HUNTER2 piped'
    run -1 on_screen hunter2
}

@test "less under git log takes its keys" {
    git init -q .
    git commit -q --allow-empty -m "$(seq -f 'line %g' 100)"
    open_terminal
    enter 'ks-run -o r.ksb -- git log'
    shows 'line 10$'
    press G
    shows 'line 100$'
    press g
    shows 'line 10$'
    press q
    shows '^\[2:0\]'
}

@test "Ctrl-C ends what less is doing, and not less" {
    seq 100 >numbers
    open_terminal
    enter "$RECORD less numbers"
    shows '^23$'
    press F
    shows 'Waiting for data'
    press C-c
    shows '\(END\)'
    press q
    shows '^\[2:0\]'
}

@test "a pager after us in the pipeline keeps its keys" {
    open_terminal
    enter "$RECORD sh -c 'seq 100; until [ -e stop ]; do sleep 0.05; done' | less"
    shows '^23$'
    press Space
    shows '^46$'
    : >stop
    press q
    shows '^\[2:0\]'
}

@test "vi edits, is suspended by Ctrl-Z, and goes on after fg" {
    open_terminal
    enter "$RECORD vi -u NONE notes"
    shows '^~'
    press i before Escape C-z
    shows 'Stopped'
    shows '^\[2:148\]'
    enter fg
    shows '^before'
    press o after Escape : w q Enter
    shows '^\[3:0\]'
    same "$(xargs <notes)" 'before after'
}

@test "top is suspended and resumed, and quits at q" {
    open_terminal
    enter "$RECORD top -p 1"
    shows 'PID +USER'
    press C-z
    shows '^\[2:148\]'
    enter 'clear; fg'
    shows 'PID +USER'
    press q
    shows '^\[3:0\]'
}

@test "Ctrl-C reaches the command once, and ends the script around us as usual" {
    open_terminal
    echo 'trap "echo interrupted >>log; exit 5" INT; echo ready; sleep 600' >inner
    enter "sh -c '$RECORD sh inner; : >continued'"
    shows '^ready'
    press C-c
    shows '\[2:130\]'
    eventually ks-cat r.kse >/dev/null
    same "$(cat log)" interrupted
    [ ! -e continued ]
}

@test "an interactive shell has job control, and its Ctrl-Z and Ctrl-C reach nobody outside" {
    open_terminal
    enter "sh -c 'PS1=\"inner\\#> \" $RECORD bash --norc; echo after \$?'"
    shows '^inner1>'
    enter "sh -c 'echo first; exec cat'"
    shows '^first'
    press C-z
    shows '^inner2>'
    enter 'fg'
    shows "^sh -c 'echo first"
    enter 'echoed'
    eventually eval '[ "$(terminal capture-pane -p | grep -c "^echoed")" = 2 ]'
    press C-c
    shows '^inner3>'
    enter 'exit 7'
    shows '^after 7'
}

@test "an interactive shell can suspend itself" {
    open_terminal
    enter "PS1='inner\#> ' $RECORD bash --norc"
    shows '^inner1>'
    enter suspend
    shows 'Stopped'
    enter 'fg'
    shows '^inner2>'
    enter 'exit 7'
    shows '^\[3:7\]'
}

@test "the command has the terminal's size, and hears of a change" {
    open_terminal
    enter "$RECORD sh -c 'trap \"stty size; exit\" WINCH; stty size; while :; do sleep 0.05; done'"
    shows '^24 80'
    terminal resize-window -x 100 -y 30
    shows '^30 100'
}

@test "what is typed ahead and not read is left for the shell, in order" {
    open_terminal
    enter "$RECORD sh -c 'echo ready; until [ -e stop ]; do sleep 0.05; done'"
    shows '^ready'
    enter 'echo one >>typed'
    enter 'echo two >>typed'
    press -l 'echo thr'
    shows '^echo thr'
    : >stop
    shows '^\[4:0\] echo thr'
    same "$(xargs <typed)" 'one two'
}

@test "the terminal's modes are restored after a command that is killed in raw mode" {
    open_terminal
    enter "stty -g >before; $RECORD sh -c 'stty -g >inside; stty raw -echo; echo raw; kill -KILL \$\$'; stty -g >after"
    shows '\[2:0\]'
    same "$(cat inside)" "$(cat before)"
    same "$(cat after)" "$(cat before)"
}

@test "in the background a command runs on, and is stopped when it reads" {
    open_terminal
    enter "set -b; $RECORD sh -c 'echo working; read -r line; echo got \$line' &"
    shows 'working'
    shows 'Stopped'
    enter 'clear; fg'
    shows '^ks-record'
    enter text
    shows '^got text'
}

@test "without root, a program that polls its input gets it" {
    open_terminal
    cp "$BUILD/bin/ks-record" .
    chmod 777 .
    enter "setpriv --reuid 65534 --regid 65534 --clear-groups ./$RECORD bash -c 'echo ready; read -rt 600 line; echo got \$line' | cat"
    shows '^ready'
    enter text
    shows '^got text'
    shows '^\[2:0\]'
}

@test "what the command leaves in the background is not hung up" {
    open_terminal
    enter "ks-record -o r.kse --grace 50ms -- sh -c '(until [ -e go ]; do sleep 0.05; done; echo late && : >alive) &'"
    shows '^\[2:0\]'
    : >go
    eventually test -e alive
}

@test "closing the terminal hangs up the command and leaves a whole bundle" {
    open_terminal
    enter "ks-run -o r.ksb -- sh -c 'echo ready; exec sleep 600'"
    shows '^ready'
    terminal kill-server
    eventually test -e r.ksb
    same "$(query r.ksb '.[] | select(.type == "end") | [.reason, .signal]')" '["interrupted","SIGHUP"]'
}

@test "with --enforce the tree is frozen while the recorder is stopped" {
    open_terminal
    enter "ks-run --enforce --claim 'never-reads secret' -- sh -c 'setsid sleep 600 & echo \$! >pid; kill -TSTP \$\$; kill \$!'"
    shows '^\[2:148\]'
    group=$(findmnt -n -o TARGET -t cgroup2 | head -n 1)$(sed -n 's/^0:://p' "/proc/$(cat pid)/cgroup")
    eventually grep -q 'frozen 1' "$group/cgroup.events"
    enter fg
    shows '^\[3:0\]'
}
