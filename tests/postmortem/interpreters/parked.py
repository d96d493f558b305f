"""Parks threads in many kinds of frame, and writes what Python itself says their stacks are to the file "truth"."""
import asyncio
import os
import sys
import threading
import time

never = threading.Lock()
never.acquire()
parked = threading.Semaphore(0)


def park():
    parked.release(); never.acquire()


def größe():
    return 计算()


def 计算():
    return 𠮷()


def 𠮷():
    return [
        park()
        for _ in range(1)
    ]


class Thing:
    def __init__(self, last):
        if last:
            sorted([1], key=lambda _: park())


def construct():
    # The loop makes the interpreter specialise the call.
    for turn in range(3000):
        Thing(turn == 2999)


def generator():
    yield 1
    try:
        raise ValueError
    except ValueError:
        yield park()


async def inner():
    park()


async def outer():
    await inner()


def recurse(depth):
    return recurse(depth - 1) if depth else park()


exec(compile("def far():\n" + "    x = 1\n" * 400 + "\n" * 700 + "    park()\n", "/no/such/é.py", "exec"))


def write_truth(threads):
    frames = sys._current_frames()
    lines = []
    for thread in threads:
        frame = frames[thread.ident]
        if frame.f_code.co_name != "park":
            return False
        while frame:
            code = frame.f_code
            lines.append(f"{thread.native_id} {code.co_filename}:{frame.f_lineno} {getattr(code, 'co_qualname', code.co_name)}\n")
            frame = frame.f_back
    with open("truth.new", "w", encoding="utf-8") as out:
        out.writelines(lines)
    os.rename("truth.new", "truth")
    return True


def report(threads):
    for _ in threads:
        parked.acquire()
    while not write_truth(threads):
        time.sleep(0.01)


jobs = [größe, construct, lambda: list(generator()), lambda: asyncio.run(outer()), lambda: recurse(100), far]
threads = [threading.Thread(target=job, daemon=True) for job in jobs]
for thread in threads:
    thread.start()
threading.Thread(target=report, args=([threading.main_thread()] + threads,)).start()
park()
