"""What hashing and comparing contents cost."""
import os
import resource
import shutil
import subprocess
import time

from measuring import BUILD, medians, needs_root, peak_mb, shell, timed, wall


def bench_hash():
    shell("head -c 1G /dev/urandom >big; cp -r /usr/include tree; sync")
    print("\nHashing a 1 GB file, and a tree of %s small files" % shell("find tree -type f | wc -l").stdout.strip())
    one = timed({"ks-hash": "ks-hash --files big", "openssl dgst": "openssl dgst -sha256 big", "sha256sum": "sha256sum big"}, 3)
    many = timed({"ks-hash": "ks-hash --files tree", "openssl dgst": "find tree -type f -exec openssl dgst -sha256 {} +",
                  "sha256sum": "find tree -type f -exec sha256sum {} +"}, 5)
    for name in one:
        print("  %-14s %6.2f s (%.2f of openssl)  %6.2f s (%.2f)" % (name, one[name], one[name] / one["openssl dgst"], many[name], many[name] / many["openssl dgst"]))
    os.remove("big")


def encrypt(key):
    return "openssl enc -aes-128-ctr -K %032x -iv %032x" % (key, 0)


def print_file_claim(data, claim, destination):
    """ks-hash does all of a claim's work and runs no command. The claim is then judged once, to show what that work came to."""
    hashing = "ks-hash -o out.kse --claim '%s source %s'" % (claim, destination)
    times = timed({"openssl": "openssl dgst -sha256 source " + destination, "claim": hashing}, 3)
    comparison = next(line for line in shell("ks-cat --format text out.kse").stdout.splitlines() if " comparison " in line)
    print_ratio(data, claim, times["claim"], times["openssl"], comparison.split(": ")[1])


def print_traffic_claim(data, port):
    """The cost is what the claim adds to a recording of the same transfer, so it includes capturing the packets."""
    run = "ks-run -o out.ksb --claim '%s' -- bash -c 'cat sealed >/dev/tcp/127.0.0.1/%s' >verdict"
    times = medians({"openssl": lambda: wall("openssl dgst -sha256 source sealed"), "without": lambda: wall(run % ("exit 0", port)),
                     "with": lambda: wall(run % ("no-plaintext source", port), (0, 1, 3))}, 3)
    print_ratio(data, "no-plaintext", times["with"] - times["without"], times["openssl"], open("verdict").read().split()[0])


def print_ratio(data, claim, seconds, openssl, outcome):
    print("  %-15s %-16s %5.2f s  openssl %5.2f s  %4.1f times  %s" % (data, claim, seconds, openssl, seconds / openssl, outcome), flush=True)


def print_tree_growth():
    os.mkdir("many")
    made = 0
    for count in 10000, 20000, 40000:
        for number in range(made, count):
            with open("many/%d" % number, "w") as file:
                file.write("line of file %d\n" % number * (1 + number % 7))
        made = count
        shell("tar czf many.tgz many")
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        shell("ks-hash -o out.kse --claim 'compressed many many.tgz'")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        print("  %d small files: compressed takes %.2f s of CPU" % (count, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime), flush=True)
    shutil.rmtree("many")


def bench_content():
    print("\nContent claims, beside openssl dgst -sha256 of both files" + ("" if os.getuid() == 0 else "; no-plaintext needs root"), flush=True)
    noise = encrypt(0) + " </dev/zero"
    server = subprocess.Popen(BUILD + "/examples/backup-server", stdout=subprocess.PIPE, text=True)
    try:
        port = server.stdout.readline().strip()
        for data, maker, size, every_claim in (("256 MB random", noise, "256M", True), ("256 MB of /usr", "tar c /usr/include /usr/bin /usr/lib", "256M", True),
                                               ("1 GB random", noise, "1G", False)):
            shell("%s 2>/dev/null | head -c %s >source; %s <source >sealed; sync" % (maker, size, encrypt(1)))
            print_file_claim(data, "looks-encrypted", "sealed")
            if every_claim:
                shell("zstd -qf source -o packed; sync")
                print_file_claim(data, "compressed", "packed")
            if every_claim and os.getuid() == 0:
                print_traffic_claim(data, port)
    finally:
        server.kill()
    shell("rm source sealed packed")
    print_tree_growth()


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
