"""What reading a bundle costs."""
from measuring import BUILD, peak_mb, shell, timed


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
