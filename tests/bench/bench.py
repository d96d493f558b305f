"""Prints each benchmark beside its peers. Name some to run only those: record hash readers run large."""
import os
import shutil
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


def dd_call_ns(wrapper, count):
    """By dd's own clock, which leaves out the tracer's start and end."""
    report = shell("%s dd if=/dev/zero of=/dev/null bs=1 count=%d" % (wrapper, count)).stderr
    return float(report.split("copied, ")[1].split(" s")[0]) * 1e9 / (2 * count)


def bench_record():
    if not needs_root("Added time a system call, dd bs=1"):
        return
    tracefs = "unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; exec \"$@\"' -"
    wrappers = {"bare": ("", 1000000), "ks-record": ("ks-record -o out.kse --", 1000000),
                "perf record": (tracefs + " perf record -q -e 'raw_syscalls:*' -o perf.data --", 300000),
                "strace -f": ("strace -f -o strace.log", 10000)}
    costs = medians({name: lambda pair=pair: dd_call_ns(*pair) for name, pair in wrappers.items()}, 5)
    bare = costs.pop("bare")
    print("  (a bare call takes %.0f ns)" % bare)
    for name, cost in costs.items():
        print("  %-14s %8.0f ns  %6.1f times ours" % (name, cost - bare, (cost - bare) / (costs["ks-record"] - bare)))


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


with tempfile.TemporaryDirectory() as directory:
    os.chdir(directory)
    ENVIRONMENT["TMPDIR"] = directory
    for benchmark in sys.argv[1:] or ["record", "hash", "readers", "run", "large"]:
        globals()["bench_" + benchmark]()
