#!/usr/bin/env bats
# Hangs in runtimes that have many idle threads of their own.
# bats file_tags=on-request

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# explain COMMAND...: leaves the text report in $REPORT, and its first line in $CAUSE.
explain() {
    needs_root
    ks-run -o r.ksb --stall 2s -- "$@" >out 2>&1 3>&- || true
    REPORT=$(ks-report r.ksb)
    CAUSE=$(head -n 1 <<<"$REPORT")
}

@test "Node with a server that was left open" {
    explain node -e 'const s = require("net").createServer().listen(0, "127.0.0.1", () => console.log(s.address().port))'
    contains "$CAUSE" "for a client on 127.0.0.1:$(head -n 1 out)"
}

@test "Java threads that each want the other's monitor" {
    cat >Locks.java <<'JAVA'
import java.util.concurrent.Phaser;

public class Locks {
    static final Phaser both = new Phaser(2);

    static void take(Object first, Object second) {
        synchronized (first) {
            both.arriveAndAwaitAdvance();
            synchronized (second) {}
        }
    }

    public static void main(String[] words) {
        new Thread(() -> take("a", "b"), "left").start();
        new Thread(() -> take("b", "a"), "right").start();
    }
}
JAVA
    javac Locks.java
    explain java -XX:-UsePerfData Locks
    contains "$CAUSE" 'on a Java monitor'
    contains "$REPORT" '"left"'
    contains "$REPORT" '"right"'
    contains "$REPORT" SIGQUIT
}

@test "Go waiting for a server that does not answer" {
    serve sink
    cat >main.go <<GO
package main

import "net"

func main() {
	peer, _ := net.Dial("tcp", "127.0.0.1:$PORT")
	peer.Read(make([]byte, 1))
}
GO
    go build -o client main.go
    explain ./client
    contains "$CAUSE" "./client (pid"
    contains "$REPORT" "for data from 127.0.0.1:$PORT, whose other end is held by python3"
}

@test "Rust threads that each want the other's mutex, in an optimised build" {
    cat >locks.rs <<'RUST'
use std::sync::{Arc, Barrier, Mutex};
fn main() {
    let shared = Arc::new((Mutex::new(0), Mutex::new(0), Barrier::new(2)));
    let other = shared.clone();
    std::thread::spawn(move || {
        let _held = other.1.lock();
        other.2.wait();
        drop(other.0.lock());
    });
    let _held = shared.0.lock();
    shared.2.wait();
    drop(shared.1.lock());
}
RUST
    rustc -g -O locks.rs
    explain ./locks
    contains "$CAUSE" 'deadlock: every thread of ./locks'
    contains "$REPORT" 'on a mutex'
    contains "$REPORT" '(locks.rs:8)'
    contains "$REPORT" '(locks.rs:12)'
}
