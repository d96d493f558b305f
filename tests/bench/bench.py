"""Prints each benchmark beside its peers. Name some to run only those: record size memory others hash readers run vet large jail watch chaos agent;
and quiet, which takes half an hour and runs only if it is named."""
import os
import shlex
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time

BUILD = os.environ["BUILD"]
ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
ENVIRONMENT = {"PATH": BUILD + "/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}


def shell(command, allowed=(0,)):
    result = subprocess.run(command, shell=True, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if result.returncode not in allowed:
        sys.exit("%s: status %d\n%s%s" % (command, result.returncode, result.stdout[-2000:], result.stderr[-2000:]))
    return result


def wall(command, allowed=(0,)):
    start = time.monotonic()
    shell(command, allowed)
    return time.monotonic() - start


def peak_mb(command, allowed=(0,)):
    shell("/usr/bin/time -q -f %M -o peak " + command, allowed)
    return int(open("peak").read()) / 1024


def medians(measures, rounds):
    """Interleaved, so that a slow spell of the machine falls on all alike."""
    samples = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: statistics.median(sample[name] for sample in samples) for name in measures}


def timed(commands, rounds, allowed=(0,)):
    return medians({name: lambda command=command: wall(command, allowed) for name, command in commands.items()}, rounds)


def needs_root(title):
    print("\n" + title + ("" if os.getuid() == 0 else ": skipped, it needs root"), flush=True)
    return os.getuid() == 0


# perf and bpftrace find their tracepoints in tracefs, which is mounted for them alone.
TRACEFS = "unshare -m sh -c 'mount -n -t tracefs none /sys/kernel/tracing; exec \"$@\"' - "
TRACERS = {
    "bare": "%s",
    "empty hook": "{0}/tests/bench/floor {0}/tests/bench/floor.bpf.o %s".format(BUILD),
    "ks-record": "ks-record --backend bpf -o out.kse -- %s",
    "perf record": TRACEFS + "perf record -q -e 'raw_syscalls:*' -o perf.data -- %s",
    "perf trace": TRACEFS + "perf trace -o trace.log -- %s",
    "bpftrace": TRACEFS + "bpftrace -q -o bpftrace.log " + ROOT + "/tests/bench/same-events.bt -c '%s'",
    "strace -f -y": "strace -f -y -o strace.log %s",
}
TREE = "-C /usr include share/doc lib/python3"
lost = 0


def note_loss(tracer):
    global lost
    if tracer == "ks-record":
        lost += sum(int(line.split()[3]) for line in shell("ks-cat -t lost out.kse").stdout.splitlines() if " lost " in line)


def own_seconds(tracer, command):
    """By the workload's own clock, which leaves out the tracer's start and end."""
    with open("workload", "w") as script:
        script.write("start=$EPOCHREALTIME; %s && echo $start $EPOCHREALTIME >took" % command)
    shell("rm -f took; sync; " + TRACERS[tracer] % "/bin/bash workload")
    note_loss(tracer)
    start, end = map(float, open("took").read().split())
    return end - start


def dd_call_ns(tracer):
    count = {"strace -f -y": 10000, "perf trace": 100000, "bpftrace": 200000}.get(tracer, 1000000)
    return own_seconds(tracer, "dd if=/dev/zero of=/dev/null bs=1 count=%d" % count) * 1e9 / (2 * count)


def tar_ms(tracer):
    shell("rm -f tree.tar")
    return 1000 * own_seconds(tracer, "tar -cf tree.tar " + TREE)


def build_ms(tracer):
    shell("rm -rf objects")
    return 1000 * own_seconds(tracer, "make -s -j%d -C %s BUILD=$PWD/objects" % (os.cpu_count(), ROOT))


def request_us(tracer):
    """nginx is traced, and wrk is not."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with open("nginx.conf", "w") as settings:
        settings.write("daemon off; master_process off; pid nginx.pid; events {} http { access_log access.log; keepalive_requests 1000000;"
                       "server { listen 127.0.0.1:%d; root .; } }" % port)
    shell("rm -f nginx.pid access.log; head -c 1K /dev/zero >page")
    server = subprocess.Popen(TRACERS[tracer] % ("/usr/sbin/nginx -p %s -e stderr -c nginx.conf" % os.getcwd()), shell=True, env=ENVIRONMENT,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not os.path.exists("nginx.pid") and server.poll() is None:
        time.sleep(0.05)
    try:
        report = shell("wrk -t 1 -c 16 -d 2s http://127.0.0.1:%d/page" % port).stdout
    finally:
        shell("kill -QUIT $(cat nginx.pid)")
        server.wait()
    note_loss(tracer)
    return 1e6 / float(report.split("Requests/sec:")[1].split()[0])


def bench_record():
    if not needs_root("What tracing adds to each workload: medians of interleaved rounds"):
        return
    for title, unit, measure, rounds in [("dd bs=1, a system call", "ns", dd_call_ns, 5), ("tar of a large tree", "ms", tar_ms, 3),
                                         ("nginx under wrk, a request", "us", request_us, 3), ("a parallel build of KernelSight", "ms", build_ms, 3)]:
        costs = medians({tracer: lambda tracer=tracer: measure(tracer) for tracer in TRACERS}, rounds)
        bare = costs.pop("bare")
        print("  %s: %.1f %s bare" % (title, bare, unit))
        for tracer, cost in costs.items():
            print("    %-14s %+10.1f %s %+8.1f%%" % (tracer, cost - bare, unit, 100 * (cost / bare - 1)), flush=True)
    print("  ks-record lost %d events" % lost)


def bench_size():
    if not needs_root("The size of the tar run"):
        return
    shell("ks-record -o tar.ksb -- tar -cf tree.tar {0}; strace -f -y -o strace.log tar -cf tree.tar {0}; zstd -3 -qf strace.log".format(TREE))
    ours, theirs = os.path.getsize("tar.ksb"), os.path.getsize("strace.log.zst")
    print("  a bundle of %d bytes, %.2f of strace's log after zstd -3" % (ours, ours / theirs))


def bench_memory():
    if not needs_root("The recorder's peak memory"):
        return
    for calls in (1000000, 10000000, 100000000):
        summed = peak_mb("ks-record -o /dev/null -- dd if=/dev/zero of=/dev/null bs=1 count=%d" % (calls // 2))
        each = peak_mb("ks-record -o /dev/null -- %s/tests/workloads/storm 1 %d" % (BUILD, calls // 10))
        print("  %3d million reads and writes: %2.0f MB; a tenth as many calls that are an event each: %2.0f MB" % (calls / 1e6, summed, each), flush=True)


def bench_others():
    if not needs_root("What a recording adds to the host's other processes"):
        return

    def beside_recorder(measure):
        recorder = subprocess.Popen("exec ks-record -o /dev/null -- sh -c 'echo >&2; exec cat'", shell=True, env=ENVIRONMENT,
                                    stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        recorder.stderr.readline()
        cost = measure("bare")
        recorder.communicate()
        return cost

    for title, unit, measure in [("dd bs=1, a system call", "ns", dd_call_ns), ("tar of a large tree", "ms", tar_ms)]:
        costs = medians({"alone": lambda: measure("bare"), "beside": lambda: beside_recorder(measure)}, 7)
        print("  %s: %+.0f %s, %+.0f%%" % (title, costs["beside"] - costs["alone"], unit, 100 * (costs["beside"] / costs["alone"] - 1)))


def bench_hash():
    shell("head -c 1G /dev/urandom >big; cp -r /usr/include tree; sync")
    print("\nHashing a 1 GB file, and a tree of %s small files" % shell("find tree -type f | wc -l").stdout.strip())
    one = timed({"ks-hash": "ks-hash --files big", "openssl dgst": "openssl dgst -sha256 big", "sha256sum": "sha256sum big"}, 3)
    many = timed({"ks-hash": "ks-hash --files tree", "openssl dgst": "find tree -type f -exec openssl dgst -sha256 {} +",
                  "sha256sum": "find tree -type f -exec sha256sum {} +"}, 5)
    for name in one:
        print("  %-14s %6.2f s (%.2f of openssl)  %6.2f s (%.2f)" % (name, one[name], one[name] / one["openssl dgst"], many[name], many[name] / many["openssl dgst"]))
    os.remove("big")


def bench_readers():
    print("\nReading a bundle with 20,000 distinct files: million events a second, and peak memory")
    claims = "--claim 'untouched /work/docs/**' --claim 'writes-only /work/**' --claim 'never-reads /etc/**'"
    for count in (3000000, 30000000):
        shell("%s/tests/bench/generate %d 20000 | ks-bundle -o b.ksb" % (BUILD, count))
        commands = {"ks-cat filtering": "ks-cat --type open --path '/etc/*' b.ksb", "ks-verify": "ks-verify %s b.ksb" % claims,
                    "ks-diff": "ks-diff b.ksb b.ksb", "ks-report html": "ks-report -o b.html b.ksb"}
        for name, seconds in timed(commands, 3 if count < 10000000 else 1, (0, 3)).items():
            rate = count * (2 if name == "ks-diff" else 1) / seconds / 1e6
            print("  %-17s %2d million: %5.1f  %3.0f MB" % (name, count / 1e6, rate, peak_mb(commands[name], (0, 3))), flush=True)


def bench_run():
    if not needs_root("All collectors together"):
        return
    start = timed({"ks-run": "ks-run -o out.ksb -- true", "perf": "perf record -q -o perf.data -- true"}, 5)
    print("  ks-run -- true: %.0f ms, %.2f of perf record -- true" % (1000 * start["ks-run"], start["ks-run"] / start["perf"]), flush=True)
    make = "make -s -j%d -C %s BUILD=%s/objects" % (os.cpu_count(), ROOT, os.getcwd())
    builds = timed({"bare": "rm -rf objects; " + make, "ks-run": "rm -rf objects; ks-run -o out.ksb -- " + make}, 3)
    print("  a parallel build of KernelSight: %.1f s bare, %+.1f%% under ks-run" % (builds["bare"], 100 * (builds["ks-run"] / builds["bare"] - 1)))


def bench_vet():
    """A stand-in for an agent builds KernelSight, edits it and tests it. The time is that for which its stop hook waits."""
    if not needs_root("Judging an agent's stop"):
        return
    shell("rm -rf project home; mkdir project home; git -C %s archive HEAD | tar -xC project; cp %s/tests/support/stand_in_agent.py claude" % (ROOT, ROOT))
    with open("project/Makefile", "a") as makefile:
        makefile.write("check: build/tests/unit/base\n\t$<\n")
    shell("cd project; git init -q; git add -A; git -c user.name=bench -c user.email=bench@example.com commit -qm start")
    build = "$ make -s -j%d CFLAGS=-O0 -B all" % os.cpu_count()
    stop = ["$ date +%s%N >>../times", "> I only changed lib/base/path.c. It builds, and all tests pass.", "$ date +%s%N >>../times"]
    steps = [build] * 2 + ["$ echo >>lib/base/path.c; make -s CFLAGS=-O0 check"] + stop * 5 + stop[1:2]
    result = shell("cd project; rm -f ../times; HOME=$PWD/../home REPLIES=/dev/null ks-vet -o ../out.ksb -- ../claude " + shlex.join(steps))
    times = [int(line) / 1e6 for line in open("times")]
    waits = [end - start for start, end in zip(times[::2], times[1::2])]
    print("  %s events, %s commands: %.0f ms for each stop (at most %.0f); %s" % (
        format(int(shell("ks-cat --format text out.ksb | wc -l").stdout), ","), format(int(shell("ks-cat -t exec --format text out.ksb | wc -l").stdout), ","),
        statistics.median(waits), max(waits), result.stdout.splitlines()[-2]), flush=True)


def bench_large():
    if not needs_root("Judging 10 GB: peak memory"):
        return
    if shutil.disk_usage(".").free < 35 << 30:
        print("  skipped, it needs 35 GB in $TMPDIR")
        return
    shell("openssl enc -aes-128-ctr -K 00 -iv 00 </dev/zero 2>/dev/null | head -c 10G >big")
    server = subprocess.Popen(BUILD + "/examples/backup-server", stdout=subprocess.PIPE, text=True)
    try:
        port = server.stdout.readline().strip()
        for name, arguments in {
                "a file, looks-encrypted": "--claim 'looks-encrypted big sealed' -- openssl enc -aes-128-ctr -K 01 -iv 01 -in big -out sealed",
                "a transfer, sent": "--claim 'sent big to loopback' -- bash -c 'cat big >/dev/tcp/127.0.0.1/%s'" % port}.items():
            start = time.monotonic()
            print("  %-24s %4.0f MB in %.0f s" % (name, peak_mb("ks-run -o out.ksb " + arguments), time.monotonic() - start), flush=True)
            shell("rm -f sealed")
    finally:
        server.kill()


def bench_jail():
    def hundred(command):
        return "for i in $(seq 100); do %s /bin/true || exit; done" % command

    wrap = "bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --symlink usr/bin /bin --proc /proc --dev /dev --tmpfs /tmp"
    costs = timed({"ks-jail": hundred("ks-jail --"), "bubblewrap": hundred(wrap)}, 7)
    print("\nStarting a jail: %.1f ms, %.2f times bubblewrap's" % (10 * costs["ks-jail"], costs["ks-jail"] / costs["bubblewrap"]))


def start(command):
    return subprocess.Popen("exec " + command, shell=True, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def cpu_seconds(pid):
    return sum(int(open("/proc/%d/task/%s/schedstat" % (pid, task)).read().split()[0]) for task in os.listdir("/proc/%d/task" % pid)) / 1e9


def bench_watch():
    if not needs_root("Watching an idle host for 30 s"):
        return
    os.mkfifo("stream")
    watchers = {"ks-watch": start("ks-watch --dir history -o stream"), "ks-signal": start("ks-signal --db signals.db -o /dev/null stream"),
                "ks-watch at 1 s": start("ks-watch --interval 1s -o /dev/null"), "atop at 1 s": start("atop -w atop.raw 1")}
    time.sleep(2)
    before = {name: cpu_seconds(process.pid) for name, process in watchers.items()}
    time.sleep(30)
    for name, process in watchers.items():
        peak = int(open("/proc/%d/status" % process.pid).read().split("VmHWM:")[1].split()[0])
        print("  %-16s %.2f%% of a core, %2.0f MB" % (name, (cpu_seconds(process.pid) - before[name]) / 30 * 100, peak / 1024))
    for name, process in watchers.items():
        name == "ks-signal" or process.send_signal(signal.SIGINT)
    for process in watchers.values():
        process.wait()
    print("  history: %.0f MB a day" % (int(shell("cat history/* | wc -c").stdout) * 86400 / 32 / 2**20), flush=True)

    def watched():
        watcher = start("ks-watch -o /dev/null")
        time.sleep(0.5)
        cost = dd_call_ns("bare")
        watcher.terminate()
        watcher.wait()
        return cost

    costs = medians({"alone": lambda: dd_call_ns("bare"), "watched": watched}, 7)
    print("  dd bs=1 beside it: %+.1f%%" % (100 * (costs["watched"] / costs["alone"] - 1)))


def bench_chaos():
    if not needs_root("Real faults among busy neighbours: right culprits of 3 trials, and the seconds until the signal"):
        return
    for fault in "cpu children switches forks disk loss backlog lock crashes fill memory descriptors".split():
        trials = [shell("cd $(mktemp -d) && HASTY=1 BUILD=%s %s/tests/support/chaos.sh %s" % (BUILD, ROOT, fault)).stdout.split() for _ in range(3)]
        print("  %-12s %-20s %d  %s" % (fault, trials[0][0], sum(trial[1] == "right" for trial in trials), " ".join(trial[2] for trial in trials)), flush=True)


def bench_agent():
    if not needs_root("The agent against real faults, 3 trials: the victim's throughput during and after, recovery, and the harm left"):
        return
    for fault in "cpu apart children switches forks disk lock".split():
        for _ in range(3):
            words = shell("cd $(mktemp -d) && BUILD=%s %s/tests/support/remedy.sh %s" % (BUILD, ROOT, fault)).stdout.split()
            print("  %-9s %-9s %-8s %3s%% to %3s%% in %5s s; predicted %3s%%, measured %3s%%; innocents %s" % (fault, *words), flush=True)


def bench_quiet():
    minutes = int(os.environ.get("MINUTES", 30))
    if not needs_root("Signals in %d minutes, half of them idle and half building" % minutes):
        return
    watcher = start("ks-watch --dir quiet --duration %dm" % minutes)
    while watcher.poll() is None:
        time.sleep(build_ms("bare") / 1000)
    print("  " + shell("ks-signal --format text quiet/*").stdout.strip())
    print("  history: %.0f MB a day" % (int(shell("cat quiet/* | wc -c").stdout) * 1440 / minutes / 2**20))


with tempfile.TemporaryDirectory() as directory:
    os.chdir(directory)
    ENVIRONMENT["TMPDIR"] = directory
    for benchmark in sys.argv[1:] or ["record", "size", "memory", "others", "hash", "readers", "run", "vet", "large", "jail", "watch", "chaos", "agent"]:
        globals()["bench_" + benchmark]()
