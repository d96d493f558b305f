"""What a pack costs beside ReproZip and CARE, and how soon a replay starts."""
import glob
import os
import statistics
import subprocess
import time

from measuring import BUILD, ENVIRONMENT, ROOT, paired_ratio, rounds_for, shell, wall

BUILT_FILES = 24
LARGE_BUNDLE_MB = 100

# CARE's use of seccomp fails on kernels since 4.8, and ReproZip fails at clone3. Each has what it needs to work at all.
CARE = "PROOT_NO_SECCOMP=1 care -o archive.%s "
REPROZIP = "export HOME=$PWD REPROZIP_USAGE_STATS=off; " + BUILD + "/tests/bench/no_clone3 reprozip trace -d trace --dont-identify-packages "
PACKERS = {
    "bare": "%s",
    "ks-run --pack": "ks-run --pack -o archive.ksb -- %s",
    "ks-run --pack --lean": "ks-run --pack --lean -o archive.ksb -- %s",
    "care, gzip": CARE % "tar.gz" + "%s",
    "care, uncompressed": CARE % "tar" + "%s",
    "reprozip": REPROZIP + "%s && reprozip pack -d trace archive.rpz",
    "reprozip, trace only": REPROZIP + "%s",
}


def megabytes(paths):
    return sum(os.path.getsize(path) for path in paths) / 2**20


def pack_build(packer):
    shell("rm -rf archive.* trace *.o; sync -f .")
    return wall(packer % "make -s -j2"), megabytes(glob.glob("archive.*"))


def bench_pack():
    print("\nPacking a build of %d files with make -j2: the whole command as a multiple of bare, and the archive" % BUILT_FILES, flush=True)
    shell("mkdir -p packed && cp -r %s/lib/base packed" % ROOT)
    os.chdir("packed")
    objects = " ".join(os.path.basename(source)[:-1] + "o" for source in sorted(glob.glob("base/*.c"))[:BUILT_FILES])
    with open("Makefile", "w") as makefile:
        makefile.write("VPATH = base\nCFLAGS = -O2 -g -D_GNU_SOURCE -I.\nall: %s\n" % objects)

    rounds = rounds_for(60, {name: lambda packer=packer: pack_build(packer) for name, packer in PACKERS.items()}, {})
    for name in PACKERS:
        ratio = paired_ratio(rounds, name, "bare", lambda result: result[0])
        seconds = statistics.median(results[name][0] for results in rounds)
        print("  %-22s %5.2f (%.2f to %.2f) %6.2f s %6.1f MB" % (name, *ratio[:3], seconds, rounds[0][name][1]), flush=True)

    pack_build(PACKERS["ks-run --pack"])
    print("  its replay: %.2f s" % statistics.median(wall("ks-replay archive.ksb") for _ in range(5)))
    os.chdir("..")


def seconds_until_output(command):
    start = time.monotonic()
    with subprocess.Popen(command, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        first = process.stdout.readline()
        took = time.monotonic() - start
        process.stdout.read()
    assert first == b"started\n" and process.returncode == 0
    return took


def bench_replay():
    print("\nThe time until a replayed command prints its first line", flush=True)
    libraries = sorted(path for path in glob.glob("/usr/lib/*-linux-gnu/*.so*") if os.path.isfile(path) and not os.path.islink(path))
    count = 0
    for wanted in (0, LARGE_BUNDLE_MB):
        while True:
            with open("list", "w") as names:
                names.write("\n".join(libraries[:count]))
            shell("ks-run --pack -o large.ksb -- sh -c 'echo started; xargs -r head -qc 1 <list >/dev/null'")
            if megabytes(["large.ksb"]) >= wanted or count >= len(libraries):
                break
            count += 10
        took = statistics.median(seconds_until_output(["ks-replay", "large.ksb"]) for _ in range(9))
        print("  a bundle of %3.0f MB, with %3.0f MB of libraries: %.3f s" % (megabytes(["large.ksb"]), megabytes(libraries[:count]), took))
