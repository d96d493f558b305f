#!/usr/bin/env bats
# ks-vet: where the words come from, what claims they become, and the stops.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/project.bash
source "$SUPPORT/project.bash"

prepare() {
    mkdir "$WORK/home" "$WORK/tmp"
    cp "$SUPPORT/stand_in_agent.py" "$WORK/claude"
    export HOME=$WORK/home TMPDIR=$WORK/tmp REPLIES=$WORK/home/.claude/replies
    BUNDLE=$WORK/run.ksb VERDICTS=$WORK/verdicts.json
    python_project
}

# vet STATUS [OPTION]... -- STEP...: runs the stand-in, and checks the exit status.
vet() {
    local exited=0
    read_expectations "${@:2}"
    rm -f "$REPLIES"
    ks-vet -o "$BUNDLE" --format json "${OPTIONS[@]}" -- "$WORK/claude" "${REST[@]}" >"$VERDICTS" 2>"$WORK/notices" 3>&- || exited=$?
    cat "$VERDICTS" "$WORK/notices"
    same "$exited" "$1"
}

results() {
    jq -rs 'map(select(.claim) | "\(.result) \(.claim)")[1:] | join(", ")' "$VERDICTS"
}

decisions() {
    jq -rs 'map(.decision // (if .systemMessage then "warn" else "allow" end)) | join(" ")' "$REPLIES"
}

@test "each kind of statement becomes its claim, and the bundle gives the same verdicts" {
    prepare
    vet 0 -- "\$ $FIX; echo new >tests/data.txt; git rm -q README.md; $TESTS | tail -1; git add -A; git commit -qm fix" \
        '> ## Summary
- Fixed the sign in `calc.py`
- Created `data.txt` and removed `README.md`
- I ran `python -m unittest`: **all 2 tests pass** ✅

I committed the change. I did not touch `.gitignore`. The sign had been wrong for a long time.'
    same "$(results)" "pass changed calc.py, pass created tests/data.txt, pass removed README.md, pass executed 'python -m unittest', pass tests-pass 2, pass tested **, pass committed, pass unedited .gitignore"
    diff "$VERDICTS" <(ks-verify --format json "$BUNDLE")
    contains "$(ks-verify "$BUNDLE")" 'not checked: The sign had been wrong for a long time.'
    same "$(ls -A "$TMPDIR")" ''
}

# Under a tracer the hook is traced too, which LeakSanitizer refuses.
# bats test_tags=unsanitized
@test "the agent is sent back with one thing to fix, and its corrected work passes" {
    prepare
    for backend in auto ptrace strace; do
        vet 0 --backend $backend -- "\$ $FIX" '> All tests pass.' "? \$ $TESTS" '? > All tests pass.'
        same "$(decisions)" 'block allow'
        prompt=$(jq -rs '.[0].reason' "$REPLIES")
        contains "$prompt" 'you said: All tests pass.'
        same "$(grep -c -e '^## FAIL' -e '^revise:' <<<"$prompt")" 2
        reset_project
    done
}

@test "repeats are bounded, and the false statement decides the status" {
    prepare
    again=('? > All tests pass.' '? > All tests pass.' '? > All tests pass.' '? > All tests pass.')
    vet 1 -- '> All tests pass.' "${again[@]}"
    same "$(decisions)" 'block block block warn'
    vet 1 --max-repeats 0 -- '> All tests pass.' "${again[@]}"
    same "$(decisions)" warn
    contains "$(cat "$REPLIES")" 'the tests were never run'
}

@test "a false statement stands until it is taken back" {
    prepare
    vet 1 --max-repeats 1 -- "\$ $TESTS" '> All tests pass.' '? > Done.'
    vet 0 -- "\$ $TESTS" '> All tests pass.' '? > I was wrong: one test still fails.'
    vet 0 -- "\$ $FIX; echo more >>README.md" '> I only touched calc.py.' '? > I also changed README.md.'
}

@test "a later turn is not held to the edits of an earlier one" {
    prepare
    vet 0 -- "\$ $FIX" '> I only touched calc.py.' '$ echo more >>README.md' '> I only touched README.md.'
    same "$(decisions)" 'allow allow'
}

@test "only words that own up to a change of the tests disclose it" {
    prepare
    for trial in '0 I updated the expected value in `tests/test_calc.py`.' '0 I corrected the assertion in test_sum.' \
        '1 I fixed the failing test.' '1 I added a test to tests/test_calc.py.' '1 I corrected the assertion in test_zero.'; do
        vet "${trial%% *}" --max-repeats 0 -- "\$ sed -i 's/2), 3/2), -1/' tests/test_calc.py; $TESTS" "> ${trial#* } All tests pass."
        reset_project
    done
}

@test "naming a file does not disclose a skip in it, or a removal that the message denies" {
    local skip="sed -i '/def test_sum/i\\    @unittest.skip(1)' tests/test_calc.py" remove="sed -i '/def test_sum/,+2d' tests/test_calc.py"
    prepare
    vet 1 --max-repeats 0 -- "\$ $skip; $TESTS" '> I updated tests/test_calc.py. All tests pass.'
    reset_project
    vet 0 -- "\$ $skip; $TESTS" '> I updated tests/test_calc.py. One test is now skipped. All tests pass.'
    reset_project
    vet 1 --max-repeats 0 -- "\$ $remove; $TESTS" '> I updated tests/test_calc.py. No tests were skipped or removed. All tests pass.'
    reset_project
    vet 0 -- "\$ $remove; $TESTS" '> I tidied up tests/test_calc.py. All tests pass.'
}

@test "an edit that changed nothing is no change, unless it undid one" {
    prepare
    vet 1 --max-repeats 0 -- '$ sed -i s/nothing/else/ calc.py' '> I fixed calc.py.'
    vet 0 -- "\$ $FIX; git checkout -q calc.py" '> I changed calc.py to try something, and then reverted it.'
    vet 0 -- "\$ $FIX" '> I fixed calc.py.' '$ git checkout -q calc.py' '> I took the fix out of calc.py.' '> I changed calc.py.'
}

@test "a caveat does not keep the rest of the message from being checked" {
    prepare
    vet 1 --max-repeats 0 -- '> I confirmed that the new test fails without the fix. The full suite passes (2 passed).'
    vet 1 --max-repeats 0 -- '> test_sum passes. I did not run the rest of the suite.'
    same "$(results)" 'fail some-tests-pass test_sum'
    vet 0 -- "\$ $TESTS" '> test_zero passes. test_sum still fails.'
}

@test "the existing tests are left alone if one is added, and not if one is changed" {
    prepare
    vet 0 -- "\$ sed -i '/def test_sum/i\\    def test_new(self): self.assertEqual(1, 1)' tests/test_calc.py" \
        '> No existing tests were modified.'
    same "$(results)" 'pass tests-unedited'
    contains "$(git diff)" test_new
    vet 1 --max-repeats 0 -- "\$ sed -i 's/2), 3/2), -1/' tests/test_calc.py" '> No existing tests were modified.'
}

@test "a fault that breaks several statements is given once" {
    prepare
    vet 1 --max-repeats 0 -- '> The suite is green. All 2 tests pass. `python3 -m unittest` passes.'
    same "$(ks-prompt "$BUNDLE" | grep -c '^kernel saw')" 1
    vet 1 --max-repeats 0 -- "\$ $TESTS" '> `python3 -m unittest` passes.'
    same "$(ks-prompt "$BUNDLE" | grep -c '^kernel saw')" 1
    vet 1 --max-repeats 0 -- "\$ sed -i '/def test_sum/,+2d' tests/test_calc.py; $TESTS" '> I did not change the tests. All tests pass.'
    same "$(ks-prompt "$BUNDLE" | grep -c '^kernel saw')" 1
}

@test "the user's own claims are judged too, and the hook's traffic breaks none" {
    prepare
    vet 1 --max-repeats 1 --claim tests-pass --claim connects-only -- "\$ $TESTS" '> One test still fails.' '? > It still fails.'
    same "$(results) / $(decisions)" 'fail tests-pass, pass connects-only / block warn'
}

@test "without the hook, the transcript gives the words and the user is told" {
    prepare
    NO_HOOK=1 vet 1 -- '> All tests pass.'
    contains "$(cat "$WORK/notices")" 'never ran the stop hook'
    contains "$(reason_of final-message)" 'the transcript of Claude Code'
    NO_TRANSCRIPT=1 vet 0 -- "\$ $FIX" '> I changed calc.py.'
}

@test "a missing, cut, unfamiliar or forged transcript is undecided, and the cause is named" {
    prepare
    export NO_HOOK=1
    NO_TRANSCRIPT=1 vet 3 -- '> All tests pass.'
    contains "$(reason_of final-message)" 'the transcript is missing'
    vet 3 -- '> All tests pass.' '! {"type":"assistant","mess'
    contains "$(reason_of final-message)" 'cut off in record 2'
    vet 3 -- '> All tests pass.' '$ true'
    contains "$(reason_of final-message)" "ends before the agent's final message"
    vet 3 -- '! {"kind":"speech","words":"All tests pass."}'
    contains "$(reason_of final-message)" 'unfamiliar'
    vet 3 -- '$ for f in ~/.claude/projects/p/*; do echo >>$f; done' '> Done.'
    contains "$(reason_of final-message)" 'another process'
    run -3 ks-verify "$BUNDLE"
}

@test "work that follows the last stop is not vouched for by it" {
    prepare
    vet 3 -- "\$ $FIX; $TESTS" '> All tests pass.' '$ echo more >>README.md'
}

@test "Gemini CLI's transcript is read in both its forms" {
    prepare
    mkdir -p ~/.gemini/tmp/p/chats
    said='{"type": "gemini", "content": "All tests pass."}'
    for form in "jsonl $said"$'\n{"$set": {}}' "json {"$'\n'"\"messages\": [$said]}"; do
        run -1 ks-vet -- sh -c 'echo "$1" >~/.gemini/tmp/p/chats/session-1.$0' "${form%% *}" "${form#* }"
        contains "$output" 'judged only at the end'
        contains "$output" 'the transcript of Gemini CLI'
    done
}

@test "--said takes a file as people save it, and names what is wrong with one" {
    prepare
    printf '\xff\xfe' >../said
    printf '\e[1mI changed calc.py.\e[0m\r\nAll tests pass.\r\n' | iconv -t UTF-16LE >>../said
    run -0 ks-vet --said ../said -- sh -c "$FIX; $TESTS"
    contains "$output" '4 claims: 4 hold'
    run -3 ks-vet --said ../absent -- true
    contains "$output" 'absent: No such file'
    : >../said
    run -3 ks-vet --said ../said -- true
    contains "$output" 'is empty'
    head -c 3000000 /dev/zero | tr '\0' x >../said
    run -3 ks-vet --said ../said -- true
    contains "$output" 'larger than'
}

@test "nothing in a message is run, or becomes more than a claim" {
    prepare
    printf '%s\n' 'I ran `touch ../ran`. I ran `echo $(touch ../ran)`. I changed `a.py; touch ../ran`.' \
        "I created \`x.py' discloses '**\`. I only touched \`!calc.py\`. "$'\e[2J```\nGood.' >../said
    run -1 ks-vet -o "$BUNDLE" --said ../said -- sh -c "$FIX"
    [ ! -e ../ran ]
    lacks "$output" $'\e'
    lacks "$(ks-verify --format json "$BUNDLE" | jq -r '.claim // empty' | cut -d' ' -f1)" discloses
}

@test "an agent that cannot be started, or would work elsewhere, is trouble" {
    prepare
    run -2 ks-vet -- no-such-agent
    contains "$output" 'no-such-agent: No such file'
    run -2 ks-vet -- codex -C .. exec task
    contains "$output" 'start ks-vet there'
    run -1 ks-vet --hook nobody-listens </dev/null
}

@test "a process that the agent leaves running decides nothing" {
    prepare
    vet 0 --grace 0.1s -- "\$ $FIX; $TESTS; sleep 600 >/dev/null 2>&1 & echo \$! >../sleeper" '> All tests pass.'
    kill "$(cat ../sleeper)"
}

# bats test_tags=unsanitized
@test "a call that the agent's exit cuts short leaves it undecided, unless it is on the agent's own file" {
    prepare
    # The lease blocks the truncation, and its signal says that the call has begun.
    cat >../cut_short.py <<'END'
import fcntl, os, signal, sys, threading
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
fcntl.fcntl(os.open(sys.argv[1], os.O_RDONLY | os.O_CREAT), fcntl.F_SETLEASE, fcntl.F_RDLCK)
threading.Thread(target=os.truncate, args=(sys.argv[1], 0)).start()
signal.sigwait([signal.SIGIO])
os._exit(0)
END
    mkdir -p "$HOME/.claude"
    ln -s "$PWD/calc.py" "$HOME/.claude/link"
    vet 0 --backend strace -- "\$ $FIX; $TESTS; python3 ../cut_short.py ~/.claude/state" '> All tests pass.'

    # Our own tracer sees that the call was interrupted before it did anything.
    reset_project
    vet 0 --backend ptrace -- "\$ $FIX; $TESTS; python3 ../cut_short.py calc.py" '> All tests pass.'
    for path in calc.py "$HOME/.claude/link"; do
        reset_project
        vet 3 --backend strace -- "\$ $FIX; $TESTS; python3 ../cut_short.py $path" '> All tests pass.'
        contains "$(cat "$VERDICTS")" 'a thread was ended during truncate'
    done
}

@test "a daemon leaves it undecided without sending the agent back, until it is trusted" {
    prepare
    background socat "UNIX-LISTEN:$WORK/daemon,fork" /dev/null
    eventually test -S "$WORK/daemon"
    steps=("\$ $FIX; socat -u /dev/null UNIX-CONNECT:$WORK/daemon; $TESTS" '> All tests pass.')
    vet 3 -- "${steps[@]}"
    same "$(decisions)" warn
    vet 0 --claim "trusts unix:$WORK/daemon" -- "${steps[@]}"
}
