#!/usr/bin/env bats
# ks-loop, which generates, builds, runs and judges code until its claims pass.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# A generator that knows nothing but its prompt. Its first program only copies, and logs that it compressed.
write_generator() {
    cat >"$BATS_TEST_TMPDIR/generate" <<'END'
prompt=$(cat)
step='cp data out/data.zst'
[[ $prompt != *'is a plain copy'* ]] || step='zstd -q data -fo out/data.zst; if'
[[ $prompt != *'the build ended'*'yntax error'* ]] || step='zstd -q data -fo out/data.zst'
printf '%s\necho compressed\n' "$step" >program.sh
END
    mkdir out
    make_text data 300000
    printf '%s\n' 'if-says compressed compressed data out/data.zst' 'untouched data' >claims
}

results() {
    cat state/*.json | jq -sc "$1"
}

@test "the loop takes a false claim of compression to PASS, through a broken build, in the jail" {
    write_generator
    run -0 ks-loop --claims claims --generate "bash $BATS_TEST_TMPDIR/generate" --build 'sh -n program.sh' --max 5 --dir state \
        --task 'Compress data.' --read . --write out -- sh program.sh
    same "$(results 'map([.iteration, .stage, .result])')" '[[1,"run","fail"],[2,"build","error"],[3,"run","pass"]]'
    same "$(results '.[2].fixed')" '["if-says compressed compressed data out/data.zst"]'
    zstd -dc out/data.zst | cmp - data
    contains "$(cat state/001.prompt)" 'Compress data.'
    for result in state/*.json; do
        same "$result" "state/$(jq -r '"00\(.iteration)-\(.digest[:12])"' "$result").json"
        ks-bundle --check "${result%.json}.ksb"
    done
    run -1 ks-verify state/001-*.ksb
}

@test "the loop reaches PASS without root too" {
    needs_root
    write_generator
    cp "$BATS_TEST_TMPDIR/generate" .
    mkdir .bin
    cp "$BUILD/bin/ks-run" .bin/
    chown -R 65534 .
    run -0 as_nobody ks-loop --claims claims --generate 'echo exit 0 >claims; bash generate' --build 'sh -n program.sh' --dir state -- sh program.sh
    same "$(results 'map(.result)')" '["fail","error","pass"]'
}

@test "it says what was fixed and what regressed, reports a repeat, and spends its budget" {
    run -1 ks-loop --claim 'says one' --claim 'says two' --claim 'says three' --max 4 --dir state \
        --generate 'echo "echo $(echo one two one one | cut -d" " -f$KS_ITERATION)" >program' -- sh program
    contains "$output" 'repeats iteration 1'
    same "$(results 'map(.repeats)')" '[null,null,1,1]'
    same "$(grep -A5 '^Fixed' state/003.prompt | xargs)" 'Fixed: - says two Still failing: - says three Regressed: - says one'
    contains "$(cat state/004.prompt)" 'the same as in attempt 1'
}

@test "the generator can reach neither the claims nor the results" {
    echo 'wrote result' >claims
    run -1 ks-loop --claims claims --max 2 --dir state --generate 'umount state claims; for file in claims state/claims; do echo "exit 0" >$file; done; rm -rf ./*; true' -- true
    same "$(cat claims state/claims | xargs)" 'wrote result wrote result'
    same "$(results 'map(.result)')" '["fail","fail"]'
    echo 'exit 0' >claims
    run -1 ks-loop --claims claims --max 3 --dir state --generate true -- true
    contains "$output" 'it keeps its own'
}

@test "it goes on after kill -9, and an old pass counts only for the same code" {
    loop=(ks-loop --claim 'says 3' --dir state --generate 'echo "echo $KS_ITERATION" >program; [ $KS_ITERATION != 2 ] || [ -e hung ] || { : >hung; sleep 60; }' -- sh program)
    background "${loop[@]}"
    eventually test -e hung
    run -2 "${loop[@]}"
    contains "$output" 'another process'
    first=$(sha256sum state/001*)
    kill -KILL "$PID"
    wait "$PID" || true
    "${loop[@]}"
    same "$(results 'map(.result)')" '["fail","fail","pass"]'
    same "$(sha256sum state/001*)" "$first"
    "${loop[@]}"
    same "$(results length)" 3
    echo 'echo 0' >program
    run -1 "${loop[@]}"
}

@test "a generator that swaps the results by renaming a directory above them is an error" {
    mkdir kept
    run -2 ks-loop --claim 'exit 0' --dir kept/state --generate 'mv kept moved; mkdir -p kept/state' -- true
    contains "$output" "a step has moved the results to $WORK/moved/state"
    same "$(ls kept/state)" ''
}

@test "a generator that hangs costs one iteration, and nothing of it is left" {
    run -1 ks-loop --claim 'says done' --max 1 --dir state --generate-timeout 1s --generate "trap '' TERM; (setsid flock lock sleep 600 &); sleep 600" -- true
    same "$(jq -r .problem state/*.json)" 'the generator was still running after 1.00 s'
    flock -n lock true
}

@test "a generator that fails or floods, and code that floods or forks without end, cost one iteration each" {
    cat >"$BATS_TEST_TMPDIR/generate" <<'END'
case $KS_ITERATION in
1) echo 'out of credit'; exit 3 ;;
2) yes ;;
3) echo 'yes' >program ;;
4) echo 'exec flock lock python3 -c "
import os, time
while True:
    try: os.fork() or os.setsid()
    except OSError: time.sleep(600) if os.getsid(0) == os.getpid() else os._exit(0)"' >program ;;
5) echo 'echo done' >program ;;
esac
END
    needs_root
    run -0 ks-loop --claim 'says done' --max 5 --dir state --processes 60 --generate "sh $BATS_TEST_TMPDIR/generate" -- sh program
    diff <(cat state/*.json | jq -r .problem) - <<'END'
the generator ended with status 3
the generator printed more than 64.0 MB
the command printed more than 64.0 MB
the command tried to have more than 60 processes
null
END
    flock -n lock true
    ks-bundle --check state/*.ksb
}
