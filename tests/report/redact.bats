#!/usr/bin/env bats
# ks-redact: secrets are removed from a bundle, and its verdicts stay true.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Made up here, so that no scanner takes this file for a leak.
TOKEN=ghp_$(printf 'Zq7%.0s' $(seq 12))
KEY=AKIA$(printf 'X7%.0s' $(seq 8))

# Records a run with a secret in every place that can hold one into full.ksb, and redacts that into clean.ksb.
record_and_redact_secrets() {
    serve http
    openssl genpkey -algorithm ed25519 -out key.pem
    printf '\xef\xbb\xbfhunter-listed\r\nNAME="quoted listed"\r\n' >secrets
    echo "db: postgres://app:attached-pw@db/x and $TOKEN and hunter-listed" >"notes-$KEY.txt"
    echo hunter-listed | gzip >packed.gz
    cat >job.sh <<EOF
echo 4821 >pin; cp pin pin.copy; touch "file-$TOKEN"; ln -s "$TOKEN" link
printf %s "${TOKEN:0:17}"; sleep 0.1; echo "${TOKEN:17}"
echo "logged in with \$DEPLOY_PASSWORD" >&2
cat key.pem
/bin/true --password argv-secret --api-key=flag-secret 'quoted listed' MY_SECRET=pw1
echo payload-only-text | curl -s -T - -H 'Authorization: Bearer bearer-secret' http://user:url-secret@127.0.0.1:$PORT/x
echo '{"msg": "start", "client_secret": "json-secret"}' >app.log
$WORKLOADS/crash null; echo all done
EOF
    DEPLOY_PASSWORD=env-secret PLAIN=plain-value ks-run -o r.ksb --env --core --payload --log app.log -D "T=$TOKEN" --claim 'wrote file-$T' \
        --claim "says $TOKEN # comment-with $KEY" --claim 'never-says hunter-listed' --claim 'never-says \\d+.errors' --claim 'says all.done' \
        --claim "ran 'true --password argv-secret **'" --claim no-crash --claim 'untouched key.pem' -- sh job.sh >/dev/null 2>&1 || true
    ks-bundle -o full.ksb --attach "notes-$KEY.txt" --attach packed.gz r.ksb
    ks-redact --secrets-from secrets -o clean.ksb full.ksb 2>summary
}

@test "secrets planted everywhere are absent from the raw bytes" {
    needs_root
    use_fixture record_and_redact_secrets
    zstd -dc full.ksb >before
    { zstd -dc clean.ksb; cat summary; ks-cat --format json clean.ksb; } >after
    for secret in "$TOKEN" "${TOKEN:0:17}" "${TOKEN:17}" "$KEY" env-secret plain-value argv-secret flag-secret url-secret bearer-secret json-secret attached-pw \
        hunter-listed 'quoted listed' =pw1 payload-only-text "$(sed -n 2p key.pem)" "$(sha256sum <pin | cut -c1-12)"; do
        grep -qaF -- "$secret" before <(ks-cat --format json full.ksb)
        run -1 grep -caF -- "$secret" after
    done
}

@test "cores and binary attachments are dropped, and a placeholder stands for each secret" {
    needs_root
    use_fixture record_and_redact_secrets
    same "$(tar --zstd -tf clean.ksb | xargs)" 'manifest.json claims events.kse attachments/notes-<redacted:key-2>.txt'
    contains "$(ks-cat --output clean.ksb)" 'logged in with <redacted:secret-'
}

@test "the summary says what was removed and what remains" {
    needs_root
    use_fixture record_and_redact_secrets
    contains "$(cat summary)" 'cores: 1'
    contains "$(cat summary)" Remaining
}

@test "redaction leaves the verdicts as they were" {
    needs_root
    use_fixture record_and_redact_secrets
    same "$(ks-verify --format json clean.ksb | jq -r .result | xargs)" 'pass pass pass pass pass pass fail pass'
    same "$(ks-verify --format json full.ksb | jq -r .result | xargs)" 'pass pass pass pass pass pass fail pass'
}

@test "a claim that may depend on what was redacted is UNKNOWN, never PASS" {
    needs_root
    echo small >a
    ks-run -o r.ksb --hash a -- sh -c "cp a b; echo other >c; /bin/echo $TOKEN; touch $TOKEN" >/dev/null
    ks-redact -q -o clean.ksb r.ksb
    expect_verify "unknown never-says ghp_" "unknown never-runs 'echo ghp_*'" "unknown untouched $TOKEN" 'pass never-says error' "pass never-runs 'curl **'" \
        'pass untouched a' 'pass identical a b' 'fail identical a c' clean.ksb
}

@test "ordinary text is left alone" {
    needs_root
    printf '%s\n' 'PASS: tests/token_test.c' 'invalid token: expected a name' 'PWD=/home/me TOKEN_FILE=/run/t' 'expected 3 tokens, max_tokens=100' 'docker run -u 1000:1000' \
        'ld -plugin-opt=-pass-through=-lgcc_s' >text
    env -i PATH="$PATH" ks-run -o r.ksb -- cat text >/dev/null
    diff <(sed 's/token: expected/token: <redacted:secret-1>/' text) <(env -i PATH="$PATH" ks-redact -q r.ksb | ks-cat --output)
}

@test "a secret in the name of an archive's member is taken out of the comparison" {
    needs_root
    token=ghp_$(openssl rand -hex 18)
    make_tree src
    echo contents >"src/$token"
    expect_run 'fail compressed src a.tgz' -- tar czf a.tgz --exclude 'ghp_*' src
    contains "$(query "$BUNDLE" '.[] | select(.type == "comparison").difference')" "$token"
    ks-redact -o clean.ksb "$BUNDLE"
    contains "$(query clean.ksb '.[] | select(.type == "comparison").difference')" 'is missing'
    lacks "$(ks-cat --format json clean.ksb)" "$token"
}
