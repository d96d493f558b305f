"""Spends CPU time in known functions, and writes each one's share, by the thread's own clock, to "shares".

In the "bursts" mode every function runs for a fraction of a sampling period, and then another one sleeps.
"""
import random
import sys
import time
import zlib

DATA = b"".join(b"%d,customer-%d\n" % (i, i * i % 9973) for i in range(400))


def arithmetic(size):
    total = 0
    for i in range(size * 3000):
        total += i * i % 7


def strings(size):
    for i in range(size * 500):
        "-".join(str(i * 1234567).split("3")).upper()


def squeeze(size):
    for _ in range(size):
        zlib.compress(DATA, 9)


def rest():
    time.sleep(0.0002)


def main(mode, seconds):
    # The clock counts time in the kernel, which only root may sample. Freeing one large block raises malloc's
    # M_TRIM_THRESHOLD, so that zlib's memory is not returned and faulted in again at each call.
    bytes(4 << 20)
    spent = {job: 0 for job in (arithmetic, strings, squeeze)}
    while sum(spent.values()) < seconds:
        # Rounds in a fixed order can fall in step with the sampling timer, which then keeps hitting one function.
        for job in random.sample(list(spent), len(spent)):
            start = time.thread_time()
            job(1 if mode == "bursts" else 50)
            spent[job] += time.thread_time() - start
            if mode == "bursts":
                rest()
    with open("shares", "w") as out:
        for job, amount in spent.items():
            print(job.__name__, round(100 * amount / sum(spent.values())), file=out)


main(sys.argv[1], float(sys.argv[2]))
