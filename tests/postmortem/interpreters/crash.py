"""Crashes in the way that its argument names, after writing what Python itself says the stack is to "truth"."""
import ctypes
import faulthandler
import os
import sys
import threading


def write_truth():
    frame = sys._getframe(1)
    with open("truth", "w", encoding="utf-8") as out:
        while frame:
            code = frame.f_code
            print(f"{code.co_filename}:{frame.f_lineno}", getattr(code, "co_qualname", code.co_name), file=out)
            frame = frame.f_back


def abstürzen(how):
    if how == "abort":
        write_truth(); os.abort()
    write_truth(); ctypes.CDLL(None).strlen(None)


def descend(how, depth):
    if depth:
        descend(how, depth - 1)
    sorted([how], key=abstürzen)


how = sys.argv[1]
if how == "faulthandler":
    faulthandler.enable(open(os.devnull, "w"))
if how == "fork" and os.fork():
    os.wait()
elif how == "thread":
    threading.Thread(target=descend, args=(how, 2)).start()
else:
    descend(how, 300 if how == "deep" else 2)
