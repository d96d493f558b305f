#!/usr/bin/env bats
# Requests that are sent again with a part that is new each time, and requests that only resemble each other.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# request_eight_times 'pass CLAIM'... 'ARGUMENTS OF CURL', in which $i counts the requests and $URL is the server.
request_eight_times() {
    URL=http://127.0.0.1:$PORT expect_run "${@:1:$#-1}" -- sh -c "for i in 1 2 3 4 5 6 7 10; do curl -s -o /dev/null ${*: -1}; done"
}

@test "equal POSTs that differ in a request id are retries" {
    needs_root
    serve http
    request_eight_times 'fail max-retries 2' 'fail max-retries 6' 'pass max-retries 7' '-H "X-Request-Id: $(cat /proc/sys/kernel/random/uuid)" -d amount=5 $URL/pay'
}

@test "a count of attempts, a trace and a multipart boundary do not hide a retry" {
    needs_root
    serve http
    request_eight_times 'fail max-retries 6' 'pass max-retries 7' '-H "traceparent: 00-$i" -F amount=5 "$URL/pay?attempt=$i"'
}

@test "a small file that the run read does not excuse repeated requests" {
    needs_root
    serve http
    make_text settings 1200
    request_eight_times 'fail max-retries 6' '-d amount=5 $URL/pay; cat settings >/dev/null'
}

@test "requests that differ only in an unknown header, or in an id in the body, are undecided" {
    needs_root
    serve http
    request_eight_times 'unknown max-retries 6' 'pass max-retries 7' '-H "X-Tenant: $i" -d "{\"request_id\": \"$i\", \"amount\": 5}" $URL/pay'
}

@test "requests for different ranges are no retries, however long the headers that they share" {
    needs_root
    serve http
    request_eight_times 'pass max-retries 0' "-H 'Cookie: $(head -c 3000 /dev/urandom | base64 -w0)' -H \"X-Request-Id: \$i\" -r \$i-\$i \$URL/port"
}

@test "different bodies behind equal headers are no retries, also when the server invites each" {
    needs_root
    serve http
    request_eight_times 'pass max-retries 0' '-H "Expect: 100-continue" -d amount=$i $URL/pay'
}

@test "equal requests in cleartext HTTP/2 do not pass" {
    needs_root
    serve echo
    request_eight_times 'unknown max-retries 6' '-m 0.1 --http2-prior-knowledge -H "X-Request-Id: $i" -d amount=5 $URL/pay'
}

# Writes client.py, which sends the file "src" eight times over a WebSocket with the extensions that it is given.
write_websocket_client() {
    cat >client.py <<'EOF'
import os, socket, sys
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
peer, _ = server.accept()
client.send(b"GET / HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
peer.recv(999)
extension = "".join(f"Sec-WebSocket-Extensions: {name}\r\n" for name in sys.argv[1:])
peer.send(f"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n{extension}\r\n".encode())
client.recv(999)
data = open("src", "rb").read()
for _ in range(8):
    key = os.urandom(4)
    client.send(b"\x82\xfe" + len(data).to_bytes(2, "big") + key + bytes(byte ^ key[i % 4] for i, byte in enumerate(data)))
    peer.recv(999)
    peer.send(b"\x81\2no")
    client.recv(999)
EOF
    make_text src 300
}

@test "the masking of a WebSocket hides neither repeats nor plaintext" {
    needs_root
    write_websocket_client
    expect_run 'fail max-retries 6' 'pass max-retries 7' 'fail no-plaintext src' -- python3 -S client.py
}

@test "a compressed WebSocket is a blind spot" {
    needs_root
    write_websocket_client
    make_text other 300 2
    expect_run 'unknown max-retries 7' 'unknown no-plaintext other' -- python3 -S client.py permessage-deflate
}
