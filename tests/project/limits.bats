#!/usr/bin/env bats
# The stated limits, under a cap on memory and processor time: what is at a limit works, and what is past it is refused.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

RUN=$ROOT/tests/fixtures/1/run.ksb

capped() {
    prlimit --data=$((400 << 20)) --cpu=20 "$@"
}

# expect_refusal 'WORDS OF THE MESSAGE' COMMAND...
expect_refusal() {
    run ! capped "${@:2}"
    output=${output:0:1000}
    [[ $status == 2 || $status == 125 ]] || same "$status" 2
    contains "$output" "$1"
}

repeat() {
    awk -v count="$1" -v text="$2" 'BEGIN { while (count--) printf "%s", text }'
}

@test "there can be 10,000 claims and no more" {
    repeat 10000 'wrote b\n' >claims
    capped ks-verify --claims claims "$RUN" >/dev/null
    echo 'exit 0' >>claims
    expect_refusal 10000 ks-verify --claims claims "$RUN"
}

@test "a claims file can have 1 MB and no more" {
    { echo 'exit 0'; repeat $((1048576 - 8)) '#'; echo; } >claims
    capped ks-verify --claims claims "$RUN"
    echo >>claims
    expect_refusal '1.0 MB' ks-verify --claims claims "$RUN"
}

@test "a claim can have 4096 words and no more" {
    capped ks-verify --claim "writes-only $(repeat 4094 'x ') /**" "$RUN" >/dev/null
    expect_refusal 4096 ks-verify --claim "writes-only $(repeat 4096 'x ')" "$RUN"
}

@test "if-says can be nested 8 deep and no deeper" {
    capped ks-verify --claim "$(repeat 8 'if-says done ') exit 0" "$RUN"
    expect_refusal 8 ks-verify --claim "$(repeat 9 'if-says done ') exit 0" "$RUN"
}

@test "patterns that would backtrack for ever are judged within the cap on processor time" {
    run capped ks-verify --claim "untouched $(repeat 200 '**/')$(repeat 200 '*a')z" --claim "says '$(repeat 30 '(.*)*')z'" "$RUN"
    [[ $status == [13] ]]
}

@test "a file without end is refused by every option that reads a file" {
    ln -s /dev/zero zero
    for command in "ks-verify --claims zero $RUN" "ks-agent --policy zero $RUN" "ks-signal --thresholds zero $RUN" "ks-redact -o r.ksb --secrets-from zero $RUN" \
        "ks-bundle -o s.ksb --sign zero $RUN" 'ks-cat zero' 'ks-pcap zero' 'ks-record --import zero' 'ks-loop --claims zero --generate true --dir d -- true'; do
        read -ra words <<<"$command"
        expect_refusal zero "${words[@]}"
    done
}

@test "a line of an strace log can have 16 MB and no more" {
    { echo 'execve("/bin/true", ["true"], 0x0) = 0'; printf 'write(1, "'; repeat 1000000 0123456789abcdef; echo '", 16000000) = 16000000'; echo '+++ exited with 0 +++'; } >log
    capped ks-record --import log -o log.kse
    same "$(query log.kse 'map(select(.type == "write").bytes)')" '[16000000]'
    { repeat 1100000 0123456789abcdef; echo; } >>log
    expect_refusal '16' ks-record --import log -o log.kse
}

@test "ks-mcp refuses a request that is too long or too deep, and answers the next" {
    ping='{"jsonrpc":"2.0","id":1,"method":"ping"}'
    { repeat 1000000 ' ' && echo "$ping" && head -c 500M /dev/zero && echo && repeat 100000 '[' && echo && echo "$ping"; } | capped ks-mcp . >replies
    same "$(jq 'has("result")' replies | xargs)" 'true false false true'
}

@test "a compressed stream can have a window of 32 MB and no more" {
    ks-cat --format events "$RUN" >run.kse
    zstd -q --long=25 <run.kse | capped ks-cat >/dev/null
    zstd -q --long=26 <run.kse >wide.kse.zst
    run -3 capped ks-cat wide.kse.zst
    contains "$output" memory
}

@test "a stream that expands to 2 GB of zeros is reported as damaged within the cap on memory" {
    ks-cat --format events "$RUN" >run.kse
    head -c 128M /dev/zero | zstd -q -1 >zeros.zst
    zstd -q <run.kse >padded.kse.zst
    for _ in $(seq 16); do cat zeros.zst >>padded.kse.zst; done
    run -3 capped ks-cat padded.kse.zst
}

@test "a bundle can have 4096 members and no more" {
    mkdir many
    (cd many && seq 4090 | xargs touch)
    capped ks-bundle -o many.ksb --attach many "$RUN"
    capped ks-bundle --check many.ksb
    (cd many && seq 4100 | xargs touch)
    expect_refusal 4096 ks-bundle -o many.ksb --attach many "$RUN"
}

@test "a jail can have 500 grants and no more" {
    needs_root
    seq 501 | xargs touch
    mapfile -t grants < <(seq -f "--read=%g" 501)
    capped ks-jail "${grants[@]:1}" -- cat 501
    expect_refusal 500 ks-jail "${grants[@]}" -- true
}
