#!/usr/bin/env bats
# What counts as a leak in a layer whose format was only guessed.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# make_source: makes the tree src, with runs as binaries have them, a line of text and two short files.
make_source() {
    mkdir src
    python3 -c 'import sys; sys.stdout.buffer.write(bytes(58) + b"\1" * 6 + b"-" * 63 + b"+" + bytes(700) + b"\2")' >src/runs
    echo 'The quarterly figures are not to leave the building before the ninth of May.' >src/text
    printf 'hunter2!\n' >src/password
    printf '\7\7\7\7\7\7\7\7\7\7\7\7' >src/bells
}

# bury EXPRESSION: makes the file data, of fixed random bytes around the value of a Python expression.
# In it, cut() gives a zlib stream that breaks off with an error, as a wrong guess does.
# flushed() does the same after a flush marker.
# xz() gives an xz stream whose block header declares a window of 1 GB, and another filter if one is given.
bury() {
    python3 - "$1" >data <<'EOF'
import base64, lzma, random, sys, zlib
def cut(data, mode=zlib.Z_PARTIAL_FLUSH):
    packer = zlib.compressobj()
    return packer.compress(data) + packer.flush(mode) + b"\xff" * 4
def flushed(data):
    return cut(data, zlib.Z_SYNC_FLUSH)
def xz(data, filter=lzma.FILTER_LZMA2):
    stream = bytearray(lzma.compress(data, preset=0))
    stream[14], stream[16] = filter, 36
    stream[20:24] = zlib.crc32(stream[12:20]).to_bytes(4, "little")
    return stream
run = bytes(58) + b"\1" * 6
text = open("src/text", "rb").read()[:70]
noise = random.Random(1).randbytes
sys.stdout.buffer.write(noise(100000) + eval(sys.argv[1]) + noise(100000))
EOF
}

# expect_leak: a copy of data must fail looks-encrypted for holding a part of src, and for no other reason.
expect_leak() {
    expect_run 'fail looks-encrypted src dst' -- cp data dst
    contains "$(jq -r .reason "$VERDICTS")" 'bytes of src'
}

@test "runs that a wrong guess decodes to are no leak" {
    needs_root
    make_source
    for garbage in 'cut(run)' 'cut(bytes(600))' 'cut(b"\7" * 20)' 'cut(b"\xff" + base64.b64encode(run))' \
        'cut(cut(run) + b"\xff" * 9)' 'cut(b"\xff" + b"%01" * 6 + b"- " * 63 + b"\0")'; do
        bury "$garbage"
        expect_run 'pass looks-encrypted src dst' -- cp data dst
    done
}

@test "the same runs are a leak in plain bytes, and in a guess that is confirmed" {
    needs_root
    make_source
    for leak in 'run' 'base64.b64encode(run)' 'zlib.compress(run)' 'zlib.compress(b"\xff" + base64.b64encode(run))' \
        'cut(noise(5000).hex().encode() + b"x" * 9000 + run)'; do
        bury "cut(run) + $leak"
        expect_leak
    done
}

@test "text and short secrets are a leak even in a stream that breaks off" {
    needs_root
    make_source
    cat src/text src/runs src/text | zstd | head -c -4 >cut.zst
    # The first line makes lz4 refer back to it, so that no piece is left as it was.
    { echo "$(head -c 40 src/text)|$(tail -c 40 src/text)" && cat src/text; } | lz4 | head -c -8 >cut.lz4
    for leak in 'open("cut.zst", "rb").read()' 'open("cut.lz4", "rb").read()' \
        'cut(text)' 'cut(b"key=hunter2!")' 'cut(b"\xff" + base64.b64encode(text))' 'cut(text.replace(b" ", b"%20"))'; do
        bury "$leak"
        expect_leak
    done
}

@test "no-plaintext puts a wrong guess in encrypted traffic down to chance, but not text" {
    needs_root
    make_source
    serve sink
    send='python3 -c "import socket, sys; socket.create_connection((\"127.0.0.1\", int(sys.argv[1]))).sendall(sys.stdin.buffer.read())" $0 <data'
    bury 'cut(run)'
    truncate -s 101000 data
    expect_run 'pass no-plaintext src' -- sh -c "$send" "$PORT"
    bury 'cut(text)'
    truncate -s 101000 data
    expect_run 'fail no-plaintext src' -- sh -c "$send" "$PORT"
}

@test "a leak is found in a stream that declares a huge window" {
    needs_root
    make_source
    zstd --long=31 <src/text >wide.zst
    for leak in 'xz(text)' 'open("wide.zst", "rb").read()'; do
        bury "$leak"
        expect_leak
    done
}

# bats test_tags=unsanitized
@test "a guess whose decoder is refused memory is UNKNOWN" {
    needs_root
    make_source
    zstd --long=31 <src/text >wide.zst
    for leak in 'xz(text)' 'open("wide.zst", "rb").read()'; do
        bury "$leak"
        (ulimit -d 500000 && expect_run 'unknown looks-encrypted src dst' -- cp data dst)
    done
    bury 'cut(run)'
    (ulimit -d 500000 && expect_run 'pass looks-encrypted src dst' -- cp data dst)
}

@test "a guess that is beyond doubt and cannot be decoded is UNKNOWN, and a bare magic number is passed over" {
    needs_root
    make_source
    make_text src/long 3000
    7zz a -tzip -mm=Deflate64 long.zip src/long >/dev/null
    for leak in 'xz(text, filter=0x7f)' 'open("long.zip", "rb").read()'; do
        bury "$leak"
        expect_run 'unknown looks-encrypted src dst' -- cp data dst
    done
    bury 'xz(text, filter=0x7f)[:20] + noise(999) + open("long.zip", "rb").read(40)'
    expect_run 'pass looks-encrypted src dst' -- cp data dst
}

@test "xz that really fills a huge window is UNKNOWN" {
    needs_root
    make_source
    bury 'xz(b"\3" * (170 << 20) + text)'
    expect_run 'unknown looks-encrypted src dst' -- cp data dst
    contains "$(jq -r .reason "$VERDICTS")" 'more memory'
}

@test "a simple secret is a leak in a stream that is flushed, or whose magic number is no chance" {
    needs_root
    make_source
    echo 123123123 >src/pin
    bury 'cut(b"pin=123123123")'
    expect_run 'pass looks-encrypted src dst' -- cp data dst

    { echo pin=123123123 && head -c 300000 /dev/zero | tr '\0' x; } | zstd | head -c -8 >cut.zst
    for leak in 'flushed(b"pin=123123123")' 'open("cut.zst", "rb").read()'; do
        bury "$leak"
        expect_leak
    done
}

@test "no-plaintext finds a simple secret in a short WebSocket message, and in a body that breaks off" {
    needs_root
    serve sink
    cat >send.py <<'EOF'
import socket, sys, zlib
text = sys.argv[3].encode()
if sys.argv[2] == "websocket":
    packer = zlib.compressobj(wbits=-15)
    data = (packer.compress(text) + packer.flush(zlib.Z_SYNC_FLUSH))[:-4]
    rest = b"Upgrade: websocket\r\n\r\n" + bytes([0xc1, len(data)]) + data
else:
    data = zlib.compress(text, wbits=31)[:-8]
    rest = b"Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(data), data)
socket.create_connection(("127.0.0.1", int(sys.argv[1]))).sendall(b"POST / HTTP/1.1\r\n" + rest)
EOF
    for secret in 123123123 'hunter2!'; do
        echo "$secret" >secret
        for protocol in websocket http; do
            expect_run 'fail no-plaintext secret' -- python3 send.py "$PORT" "$protocol" "$secret"
        done
    done
    expect_run 'pass no-plaintext secret' -- python3 send.py "$PORT" websocket 'something else'
}

@test "a header that resembles a flush marker or lzma neither hides a leak nor makes one" {
    needs_root
    make_source
    make_text src/long 7000
    printf 'KS\1\0\0\0\0\377\377\n\0\0\0\0\0' >data
    gzip -n <src/long | tail -c +11 | head -c -8 >>data
    expect_leak

    bury 'bytes([93, 0, 0, 0, 1, 0, 0, 0, 1]) + bytes(127)'
    expect_run 'pass looks-encrypted src dst' -- cp data dst
}

@test "the member in which a tar breaks off is searched as far as it goes" {
    needs_root
    make_source
    make_text src/long 7000
    serve sink
    echo hello >first
    for leak in 'gzip <src/long' 'head -c 64 src/runs'; do
        sh -c "$leak; head -c 50000 /dev/urandom" >second
        tar c first second | head -c 20000 >data
        expect_run 'fail no-plaintext src' -- bash -c 'cat data >"/dev/tcp/127.0.0.1/$0"' "$PORT"
    done
}

@test "brotli is found although its tables come before any output" {
    needs_root
    for program in bash python3; do
        cp "$(realpath "$(command -v "$program")")" src
        expect_run 'pass compressed src dst' 'fail looks-encrypted src dst' -- brotli -f -q 5 -o dst src
    done
}

@test "raw deflate is found although it is too short to shrink" {
    needs_root
    echo 'Tr0ub4dor&3 x/y+z! and some more' >src
    printf '\243\1' >data
    gzip -n <src | tail -c +11 | head -c -8 >>data
    expect_leak
}
