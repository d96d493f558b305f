#!/usr/bin/env bats
# Streams and bundles, held to formats/ by a second reader and by tar.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

second_reader() {
    python3 "$SUPPORT/second_reader.py" "$ROOT/formats/events.schema" "$@"
}

record_copy() {
    make_text src 300000
    ks-run -o run.ksb --claim 'identical src dst' --claim 'untouched src' -- cp src dst >verdicts
}

# record_in_two_parts FIRST SECOND: records two commands into run.kse. The second starts once the first has been written
# out, which made the stream $FIRST_PART bytes long.
record_in_two_parts() {
    mkfifo gate
    background ks-record -o run.kse -- sh -c "$1; : <gate; $2"
    eventually sh -c 'ks-cat -t output run.kse 2>/dev/null | grep -q early'
    FIRST_PART=$(stat -c %s run.kse)
    : >gate
    wait "$PID"
}

@test "the second reader and ks-cat agree on every field of every event type" {
    second_reader every >every.kse
    ks-cat --format events every.kse >rewritten.kse || [ $? -eq 3 ] # one of the types is "damage"
    second_reader read rewritten.kse | jq -cS . >theirs
    ks-cat --format json every.kse | jq -cS . >ours
    diff ours theirs
    same "$(jq -r .type ours | sort -u | wc -l)" "$(grep -c '^event ' "$ROOT/formats/events.schema")"
    same "$(ks-cat every.kse | wc -l)" "$(wc -l <ours)"
}

@test "the second reader decodes a real recording, taken out by tar" {
    needs_root
    record_copy
    same "$(tar --zstd -tf run.ksb | xargs)" "manifest.json claims events.kse"
    tar --zstd -xf run.ksb
    jq -r '.members[] | "\(.sha256)  \(.name)"' manifest.json | sha256sum --check --quiet
    second_reader read events.kse >theirs
    diff <(jq -cS . theirs) <(ks-cat --format json run.ksb | jq -cS .)
    same "$(stat -c %a run.ksb)" 600
}

@test "unknown types and fields are skipped by readers and kept by filters" {
    second_reader future >future.kse
    same "$(ks-cat --format json future.kse | jq -c '[.type, .path]')" '["close","/x"]'
    ks-cat --format events future.kse | ks-bundle -o future.ksb
    ks-cat -o again.kse future.ksb
    diff <(second_reader read future.kse) <(second_reader read again.kse)
    contains "$(second_reader read again.kse)" later
}

@test "plain, zstd, concatenated and piped streams read alike, and several merge by time" {
    needs_root
    ks-record -o a.kse -- true
    ks-record -o b.kse.zst -- false || true
    ks-cat a.kse b.kse.zst >both
    diff both <(ks-cat b.kse.zst - <a.kse)
    diff both <(cat a.kse <(zstd -dc b.kse.zst) | zstd | ks-cat)
    sort -c -s -k1,1 both
    expect_verify 'unknown exit 0' a.kse b.kse.zst
}

@test "a bundle is judged alike by an unprivileged user after the files are gone" {
    needs_root
    record_copy
    rm src dst
    chmod 644 run.ksb
    diff verdicts <(as_nobody ks-verify run.ksb)
    ks-verify --format events run.ksb >judged.kse
    as_nobody ks-verify --format events <run.ksb | cmp - judged.kse
}

@test "a cut stream gives up what is whole, says so, and passes nothing that depends on the rest" {
    needs_root
    echo x >secret
    record_in_two_parts 'echo early' 'cat secret; echo >secret'
    head -c $((FIRST_PART + 20)) run.kse >cut.kse
    run -3 ks-cat cut.kse
    contains "$output" 'output'
    contains "$output" 'cut short'
    expect_verify 'unknown untouched secret' 'unknown never-reads secret' 'unknown exit 0' 'unknown never-says x' 'pass says early' cut.kse
    ks-cat --format events cut.kse >laundered.kse || true
    expect_verify 'unknown untouched secret' laundered.kse
}

@test "a corrupt chunk costs that chunk, and a failure that is still visible stands" {
    needs_root
    record_in_two_parts 'echo early' 'echo >late'
    flip_byte run.kse 100
    expect_verify "fail untouched $WORK/late" 'unknown never-runs sleep' run.kse
    run -1 ks-verify --claim "untouched $WORK/late" run.kse
}

@test "a filtered stream is blind only to what was filtered out" {
    needs_root
    ks-record -o run.kse -- sh -c 'echo hello; echo >made'
    ks-cat --type exec,exit,fork --format events run.kse >commands.kse
    expect_verify 'pass never-runs curl' 'pass exit 0' 'unknown untouched made' 'unknown never-says hello' commands.kse
}

@test "every changed byte of a bundle is noticed, and nothing passes on it" {
    needs_root
    use_fixture record_copy
    ks-bundle --check run.ksb
    size=$(stat -c %s run.ksb)
    for offset in $(seq 8 "$((size / 25))" "$size") $((size - 1)); do
        cp run.ksb bad.ksb
        flip_byte bad.ksb "$((offset < size ? offset : size - 2))"

        # A few bits of a compressed block have no effect on what it holds.
        if zstd -qdc bad.ksb >bad.tar 2>/dev/null && zstd -qdc run.ksb | cmp -s - bad.tar; then
            continue
        fi
        run ks-bundle --check bad.ksb
        [[ $status == [23] ]]
        run ks-verify bad.ksb
        [[ $status == [23] ]]
    done
}

@test "a bundle that is cut short decides nothing" {
    needs_root
    use_fixture record_copy
    size=$(stat -c %s run.ksb)
    head -c "$((size - 30))" run.ksb >cut.ksb
    run -3 ks-verify cut.ksb
}

@test "data after the end of a bundle is noticed" {
    needs_root
    use_fixture record_copy
    cat run.ksb run.ksb >twice.ksb
    run -3 ks-bundle --check twice.ksb
}

@test "a bundle whose stream was swapped under the manifest decides nothing" {
    needs_root
    ks-run -o run.ksb -- true
    tar --zstd -xf run.ksb
    jq '.members[0].sha256 |= ("0" * 64)' manifest.json >changed
    mv changed manifest.json
    tar --zstd -cf forged.ksb manifest.json events.kse
    expect_verify 'unknown exit 0' forged.ksb
}

@test "--list names the members of a bundle" {
    second_reader future | ks-bundle -o b.ksb --claim 'exit 0'
    same "$(ks-bundle --list --format json b.ksb | jq -r .name | sort | xargs)" "claims events.kse"
}

@test "--unpack gives the same files as tar" {
    second_reader future | ks-bundle -o b.ksb --claim 'exit 0'
    ks-bundle --unpack ours b.ksb
    mkdir theirs
    tar --zstd -xf b.ksb -C theirs
    diff -r ours theirs
}

@test "--unpack refuses a directory that is not empty" {
    second_reader future | ks-bundle -o b.ksb --claim 'exit 0'
    ks-bundle --unpack ours b.ksb
    run -2 ks-bundle --unpack ours b.ksb
    contains "$output" 'new or empty'
}

@test "an input that is missing or is not evidence is named as such" {
    echo hello >plain
    run -2 ks-cat plain
    contains "$output" 'plain: not a KernelSight bundle or event stream'
    run -2 ks-cat absent.ksb
    contains "$output" 'absent.ksb: No such file'
}

@test "an input is never overwritten by the output" {
    second_reader future >f.kse
    cp f.kse copy
    run -2 ks-cat -o f.kse f.kse
    cmp f.kse copy
}

@test "a full disk gives an error, no half-written bundle, and keeps the old one aside" {
    needs_root
    mkdir small
    run -0 unshare -m sh -c 'mount -t tmpfs -o size=64k none small && echo old >small/run.ksb
        ks-run -o small/run.ksb -- head -c 300000 /dev/urandom >/dev/null; echo "status $?"; ls -A small; cat small/run.ksb.superseded'
    contains "$output" 'No space left on device'
    same "$(tail -n 4 <<<"$output" | xargs)" 'status 125 run.ksb.partial run.ksb.superseded old'
}
