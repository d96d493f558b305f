"""What hashing and comparing contents cost."""
import os
import shutil
import subprocess
import time

from measuring import BUILD, needs_root, peak_mb, shell, timed


def bench_hash():
    shell("head -c 1G /dev/urandom >big; cp -r /usr/include tree; sync")
    print("\nHashing a 1 GB file, and a tree of %s small files" % shell("find tree -type f | wc -l").stdout.strip())
    one = timed({"ks-hash": "ks-hash --files big", "openssl dgst": "openssl dgst -sha256 big", "sha256sum": "sha256sum big"}, 3)
    many = timed({"ks-hash": "ks-hash --files tree", "openssl dgst": "find tree -type f -exec openssl dgst -sha256 {} +",
                  "sha256sum": "find tree -type f -exec sha256sum {} +"}, 5)
    for name in one:
        print("  %-14s %6.2f s (%.2f of openssl)  %6.2f s (%.2f)" % (name, one[name], one[name] / one["openssl dgst"], many[name], many[name] / many["openssl dgst"]))
    os.remove("big")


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
