"""What reading a bundle costs."""
import json
import os
import shlex
import subprocess
import sys

from measuring import BUILD, ENVIRONMENT, needs_root, peak_mb, shell, timed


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


# The shapes of generate.c, each with the smaller of its two counts and the file that ks-report --why is asked about.
SHAPES = {
    "files": (1500, "src/part0/file0.py"),
    "named": (1500, "src/part0/file0.py"),
    "flat": (1500, "src/part0/file0.py"),
    "links": (3000, "src/file"),
    "renames": (3000, "out/part0/file0.py"),
    "moves": (2000, "out/0/part0/file1.py"),
    "swaps": (2000, "out/0/part0/file1.py"),
    "wide": (2000, "src/part0/curl"),
    "deep": (2000, "out/step5"),
    "tests": (1000, "src/part0/file0.py"),
    "peers": (2000, "src/part0/file0.py"),
    "host": (1000, None),
}
GROWTH = 10
# Sorting and cache misses make linear work grow somewhat faster than the job does. Quadratic work grows a hundredfold.
SUPERLINEAR = 25
# A cost that stays below this at the larger count is noise, whatever its ratio.
NEGLIGIBLE_SECONDS = 0.1

CLAIMS = """exit 0; no-crash; identical src out; contains src out; same-metadata src out; compressed src/part0/file0.py out/part0/file0.py
wrote out/**; durable out/**; untouched /etc/**; untouched **/*.py; untouched sorce/*.c; writes-only /work/**; changes-only out/** docs/**
never-reads /etc/**; never-reads **/*.key; ran 'pytest **' after **/*.c; never-runs 'curl **'; executed pytest; connects-only 10.0.0.0/8
max-retries 3; no-plaintext src; no-leak; max-memory 1G; max-time 1h; called main; says done; never-says panic; trusts daemon
tests-pass; some-tests-pass; some-tests-pass test_x; ran-tests; tested src/**; builds; edits-only src/** docs/**; unedited lib/**
tests-unedited; created out/**; changed src/**; removed **/*.o; committed""".replace("; ", "\n")


def mcp_call(tool, **arguments):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    return "echo %s | ks-mcp . | grep -v '\"isError\": *true' | grep -c result || exit 2" % shlex.quote(json.dumps(request))


# b.ksb has the stream alone, and c.ksb has CLAIMS too.
READERS = {
    "ks-cat": "ks-cat b.ksb",
    "ks-cat json": "ks-cat --format json b.ksb",
    "ks-cat perfetto": "ks-cat --format perfetto b.ksb",
    "ks-cat --path": "ks-cat --path '*.c' b.ksb",
    "ks-cat --at": "ks-cat --at 1h b.ksb",
    "ks-verify": "ks-verify c.ksb",
    "ks-verify --suggest": "ks-verify --suggest b.ksb",
    "ks-diff": "ks-diff b.ksb b.ksb",
    "ks-report": "ks-report b.ksb",
    "ks-report markdown": "ks-report --format markdown b.ksb",
    "ks-report html": "ks-report --format html b.ksb",
    "ks-report json": "ks-report --format json b.ksb",
    "ks-report --why": "ks-report --why $ASKED b.ksb",
    "ks-redact": "ks-redact -o r.ksb b.ksb",
    "ks-prompt": "ks-prompt --claim 'exit 1' --claim 'wrote nothing' b.ksb",
    "ks-bundle": "ks-bundle -o r.ksb b.ksb",
    "ks-bundle --check": "ks-bundle --check b.ksb",
    "ks-mcp summary": mcp_call("summary", bundle="b.ksb"),
    "ks-mcp query": mcp_call("query", bundle="b.ksb", types=["exit"]),
    "ks-mcp verify": mcp_call("verify", bundle="b.ksb", claims=["untouched /etc/**"]),
    "ks-mcp diff": mcp_call("diff", before="b.ksb", after="b.ksb"),
    "ks-signal": "ks-signal --format text b.ksb",
    "ks-notify": "ks-notify --textfile metrics b.ksb",
    "ks-pcap": "ks-pcap --format text b.ksb",
    "ks-profile": "ks-profile --format text b.ksb",
    "ks-profile pprof": "ks-profile --format pprof b.ksb",
}


def cost(command):
    """The CPU seconds and the peak megabytes of a command that may end with any verdict."""
    with open("errors", "w+") as errors:
        process = subprocess.Popen("/usr/bin/time -q -f %M -o peak sh -c " + shlex.quote(command), shell=True, env=ENVIRONMENT,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1, 3):
        sys.exit("%s: status %d\n%s" % (command, process.returncode, open("errors").read()[-2000:]))
    return usage.ru_utime + usage.ru_stime, int(open("peak").read()) / 1024


def reader_costs(shape, factor):
    count, asked = SHAPES[shape]
    shell("%s/tests/bench/generate %s %d | ks-bundle -o b.ksb" % (BUILD, shape, factor * count))
    shell("ks-bundle -o c.ksb --claims claims b.ksb", (0, 1, 3))
    return {name: cost(command.replace("$ASKED", str(asked))) for name, command in READERS.items() if asked or "$ASKED" not in command}


def bench_growth():
    """SHAPES=files,deep in the environment runs only those."""
    shapes = os.environ.get("SHAPES", ",".join(SHAPES)).split(",")
    print("\nEach reader on %d times the job: the ratio of CPU time / of peak memory. Start-up is in both, and ! marks superlinear growth" % GROWTH)
    with open("claims", "w") as claims:
        claims.write(CLAIMS)
    costs = {shape: (reader_costs(shape, 1), reader_costs(shape, GROWTH)) for shape in shapes}

    print("  %-19s" % "" + "".join("%11s" % shape for shape in shapes))
    for name in READERS:
        cells = []
        for small, large in costs.values():
            if name not in small:
                cells.append("")
                continue
            time, memory = (after / before for before, after in zip(small[name], large[name]))
            superlinear = memory > SUPERLINEAR or (time > SUPERLINEAR and large[name][0] > NEGLIGIBLE_SECONDS)
            cells.append("%s%.0f / %.0f" % ("!" if superlinear else "", time, memory))
        print("  %-19s" % name + "".join("%11s" % cell for cell in cells))
    for shape, (_, large) in costs.items():
        slowest = max(large, key=large.get)
        print("  the slowest on %s of %s: %s, %.2f s and %.0f MB" % (shape, format(GROWTH * SHAPES[shape][0], ","), slowest, *large[slowest]), flush=True)


def bench_trees():
    directories, files = 1000, 200
    if not needs_root("The claim identical on two trees of %s small files, in the page cache" % format(directories * files, ",")):
        return
    for top in "ab":
        for directory in range(directories):
            os.makedirs("%s/dir%d" % (top, directory))
            for number in range(files):
                with open("%s/dir%d/file%d.txt" % (top, directory, number), "w") as file:
                    file.write("%d %d\n" % (directory, number) * 40)

    commands = {"diff": "diff -r a b", "claim": "ks-run -o trees.ksb --claim 'identical a b' -- true",
                "no claim": "ks-run -o plain.ksb --claim 'exit 0' -- true"}
    shell(commands["diff"])
    seconds = timed(commands, 5)
    claim = seconds["claim"] - seconds["no claim"]
    print("  identical: %.2f s on top of ks-run's %.2f s, %.2f times the %.2f s of diff -r" % (claim, seconds["no claim"], claim / seconds["diff"], seconds["diff"]))
    cpu = {name: cost(command)[0] for name, command in commands.items()}
    print("  in CPU time: %.2f s on %d cores, against %.2f s on one" % (cpu["claim"] - cpu["no claim"], os.cpu_count(), cpu["diff"]))
    print("  ks-diff of two such bundles: %.2f s, %.0f MB; diff -r takes %.0f MB" % (*cost("ks-diff trees.ksb trees.ksb"), peak_mb(commands["diff"])), flush=True)
    shell("rm -r a b")
