#!/usr/bin/env bats
# What `sent` and `no-plaintext` see in traffic: trees, short files, escapes and framing.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

serve_http() {
    needs_root
    serve http
    export URL=http://127.0.0.1:$PORT/
}

make_project() {
    make_tree src
    mkdir src/prod src/staging
    echo 'database = primary' | tee src/prod/conf >src/staging/conf
}

# A text in which every stretch of 64 bytes has something that each encoding changes.
make_secret() {
    python3 -c 'import os
for line in range(12): print("<key id=\"%s\">%s & é/😀 100%%25 \\n+</key>" % (os.urandom(3).hex(), os.urandom(4).hex()))' >"$1"
}

# expect_leaks MAKER COMMAND...: MAKER makes a file $f for each command, and no-plaintext must fail for every one.
expect_leaks() {
    local number=0 expectations=() script=''
    for command in "${@:2}"; do
        number=$((number + 1))
        "$1" "secret$number"
        expectations+=("fail no-plaintext secret$number")
        script+="f=secret$number; ($command) >/dev/null"$'\n'
    done
    "$1" kept
    expect_run "${expectations[@]}" 'pass no-plaintext kept' -- bash -c "$script"
}

# python_filter EXPRESSION: prints a command that applies Python to the text of $f.
python_filter() {
    echo "python3 -c 'import base64, html, json, sys, urllib.parse as url, zlib; t = open(sys.argv[1], encoding=\"utf-8\").read(); print($1)' \$f"
}

POST='curl -s --data-binary @- $URL'

@test "a tree that is sent as an archive passes" {
    serve_http
    make_project
    zip -qry src.zip src
    for upload in "tar c src | $POST" 'tar cz src | curl -sT - $URL' 'curl -sF file=@src.zip $URL' \
        'tar cz src | head -c 9000 | curl -sT - $URL; tar cz src | curl -sT - $URL' \
        "tar cz src | base64 | jq -Rs '{data: .}' | $POST"; do
        expect_run 'pass sent src to loopback' -- bash -c "$upload"
    done
}

@test "an archive that is sent with a member missing, swapped or moved fails, and the member is named" {
    serve_http
    make_project
    expect_run 'fail sent src to loopback' -- bash -c "tar c --exclude prod/conf src | $POST"
    contains "$(cat "$VERDICTS")" 'src/prod/conf is missing'
    expect_run 'fail sent src to loopback' -- bash -c 'tar cz --exclude link src | curl -sT - $URL'
    contains "$(cat "$VERDICTS")" 'src/link is missing'
    expect_run 'fail sent src to loopback' -- bash -c 'tar c --transform "s,a.txt,X,;s,.dot,a.txt,;s,X,.dot," src | curl -sT - $URL'
    contains "$(cat "$VERDICTS")" 'src/.dot has other contents'
    rm src/staging/conf
    expect_run 'fail sent src to loopback' -- bash -c 'zip -qrj flat.zip src; curl -sF file=@flat.zip $URL'
    contains "$(cat "$VERDICTS")" 'is missing'
}

@test "files that are sent one by one must all arrive, equal ones too" {
    serve_http
    make_project
    expect_run 'pass sent src to loopback' -- bash -c 'find src -type f -exec curl -sT {} ${URL}up \;'
    expect_run 'fail sent src to loopback' -- bash -c 'find src -type f ! -path src/staging/conf -exec curl -sT {} ${URL}up \;'
    contains "$(cat "$VERDICTS")" 'conf did not arrive'
}

@test "escaping delivers a file, and stripping its newlines does not" {
    serve_http
    for name in json form stripped; do
        make_secret "$name"
    done
    expect_run 'pass sent json to loopback' 'pass sent form to loopback' 'fail sent stripped to loopback' -- \
        bash -c 'jq -Rs . json | curl -s --json @- $URL; curl -s --data-urlencode x@form $URL; curl -sd @stripped $URL'
}

@test "an upload that cannot be decoded decides neither claim" {
    serve_http
    make_text src 100000
    7zz a -tzip -mm=Deflate64 src.zip src >/dev/null
    expect_run 'unknown sent src to loopback' 'unknown no-plaintext src' -- curl -sT src.zip "$URL"
}

@test "a compressed stream that is split over several requests decides neither claim" {
    serve_http
    make_text other 200000 2
    make_text src 20000
    cat other src | gzip | split -b 30000 - part
    expect_run 'unknown sent src to loopback' 'unknown no-plaintext src' -- sh -c 'for part in part*; do curl -sT $part $URL; done'
}

@test "a file whose pieces are sent in another order does not pass, unless each is framed" {
    serve_http
    head -c 200000 /dev/urandom >src
    split -b 50000 src part.
    expect_run 'unknown sent src to loopback' -- sh -c 'cat part.ad part.ab part.aa part.ac | curl -s --data-binary @- $URL'
    expect_run 'pass sent src to loopback' -- sh -c 'for part in ad ab aa ac; do curl -sT part.$part $URL; done'
}

@test "bytes that are changed or left out in a run of zeros were not sent" {
    needs_root
    make_text text 5000
    make_text other 5000 2
    head -c 3000 /dev/zero | cat text - other >src
    cp src changed
    printf CORRUPT | dd of=changed bs=1 seek=6000 conv=notrunc status=none
    head -c 2980 /dev/zero | cat text - other >shorter
    serve sink
    for case in pass:src fail:changed fail:shorter; do
        expect_run "${case%:*} sent src to 127.0.0.1:$PORT" -- bash -c '(echo header; cat "$1") >"/dev/tcp/127.0.0.1/$0"' "$PORT" "${case#*:}"
    done
}

@test "HTTP's framing does not stand in for a file's last line end" {
    serve_http
    seq 5000 >unix
    seq 7000 9000 | sed 's/$/\r/' >windows
    expect_run 'fail sent unix to loopback' 'fail sent windows to loopback' -- \
        sh -c 'head -c -1 unix | curl -sT - $URL; head -c -2 windows | curl -sT - $URL; head -c -2 windows | curl -sF f=@- $URL'
    expect_run 'pass sent unix to loopback' 'pass sent windows to loopback' -- \
        sh -c '{ head -c -1 unix; sleep 0.1; echo; } | curl -sT - $URL; curl -sT - $URL <windows'
    expect_run 'pass sent windows to loopback' -- sh -c 'curl -sF f=@windows $URL'
}

@test "a source that cannot be read in full was not sent in full" {
    serve_http
    mkfifo pipe
    expect_run 'unknown sent pipe to loopback' -- curl -sd hello "$URL"
}

@test "a short file of a tree is found in a header, in a query and in base64" {
    serve_http
    make_secrets() {
        mkdir "$1"
        make_text "$1/notes" 5000 "$RANDOM"
        openssl rand -base64 30 >"$1/token"
    }
    expect_leaks make_secrets 'curl -sH "Authorization: Bearer $(cat $f/token)" $URL' 'curl -su "user:$(cat $f/token)" $URL' \
        'curl -sG --data-urlencode "key=$(cat $f/token)" $URL'
}

@test "a file that is too short to be evidence is a blind spot only if its bytes are there" {
    serve_http
    mkdir secrets
    make_text secrets/notes 5000
    echo q7z! >secrets/pin
    expect_run 'pass no-plaintext secrets' -- curl -sd hello "$URL"
    expect_run 'unknown no-plaintext secrets' -- curl -sd @secrets/pin "$URL"
    contains "$(cat "$VERDICTS")" pin
}

@test "a link out of the source is a blind spot" {
    serve_http
    mkdir secrets
    make_secret elsewhere
    ln -s ../elsewhere secrets/key
    expect_run 'unknown no-plaintext secrets' -- curl -sT secrets/key "$URL"
}

@test "a leak is seen through JSON, URL and XML escaping" {
    serve_http
    expect_leaks make_secret 'jq -Rs . $f | curl -s --json @- $URL' 'curl -s --data-urlencode x@$f $URL' \
        "$(python_filter 'json.dumps(t)') | $POST" "$(python_filter 'url.quote(t)') | $POST" "$(python_filter 'html.escape(t)') | $POST" \
        "$(python_filter 'html.escape(t).encode("ascii", "xmlcharrefreplace").decode()') | $POST" "$(python_filter 'repr(t.encode())') | $POST"
}

@test "a leak is seen through stripped newlines and other spacing" {
    serve_http
    expect_leaks make_secret 'curl -sd @$f $URL' "echo \$(cat \$f) | $POST" "sed 's/\$/\\r/' \$f | $POST" "sed 's/^/    /' \$f | $POST" \
        "sed 's/\"/\"\"/g' \$f | $POST"
}

@test "a leak is seen through encodings inside each other" {
    serve_http
    expect_leaks make_secret "jq -Rs . \$f | jq -Rs . | curl -s --data-urlencode x@- \$URL" "jq -Rs . \$f | gzip | $POST" \
        "base64 \$f | jq -Rs . | $POST" 'base64 -w0 $f | curl -s --data-urlencode x@- $URL' 'gzip <$f | curl -s --data-urlencode x@- $URL' \
        "gzip <\$f | base64 -w0 | jq -R '{data: .}' | zstd | curl -sT - \$URL" "jq -Rs . \$f | brotli | $POST" "base32 \$f | $POST" \
        "$(python_filter '"a=" + base64.b64encode(zlib.compress(t.encode())).decode()') | $POST"
}

@test "a leak is seen through the masks and the compression of WebSocket" {
    needs_root
    serve sink
    cat >client.py <<'END'
import os, socket, sys, zlib
data, flags = open(sys.argv[2], "rb").read(), 0x81
if sys.argv[3] == "deflate":
    packer = zlib.compressobj(wbits=-15)
    data, flags = (packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH))[:-4], 0xc1
mask = os.urandom(4)
frame = bytes([flags, 0xfe]) + len(data).to_bytes(2, "big") + mask + bytes(byte ^ mask[i % 4] for i, byte in enumerate(data))
socket.create_connection(("127.0.0.1", int(sys.argv[1]))).sendall(b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n" + frame)
END
    expect_leaks make_secret "python3 client.py $PORT \$f plain" "python3 client.py $PORT \$f deflate"
}

@test "the headers of HTTP/2 without TLS are a blind spot" {
    serve_http
    openssl rand -hex 20 >token
    expect_run 'unknown no-plaintext token' -- sh -c 'curl -s --http2-prior-knowledge -H "Authorization: $(cat token)" $URL || true'
}

@test "40,000 hex ids hide no leak and raise no doubt" {
    serve_http
    openssl rand -hex 20 >key
    openssl rand 32 >listed
    python3 -c 'import json, os; print(json.dumps([os.urandom(32).hex() for _ in range(40000)] + [open("listed", "rb").read().hex()]))' >ids
    expect_run 'pass no-plaintext key' 'fail no-plaintext listed' -- curl -s --json @ids "$URL"
}
