"""Damages its own Python 3.11 frames in the way that its argument names, creates "ready", and sleeps or aborts."""
import ctypes
import os
import sys
import time

assert sys.version_info[:2] == (3, 11)
F_FRAME, PREVIOUS, LENGTH = 24, 48, 16


def word(address):
    return ctypes.c_uint64.from_address(address)


def inner(how):
    frame = word(id(sys._getframe()) + F_FRAME).value
    caller = word(frame + PREVIOUS).value
    if how == "cycle":
        word(caller + PREVIOUS).value = frame
    elif how == "wild":
        word(caller + PREVIOUS).value = 0xDEAD0000
    else:
        word(id(outer.__code__.co_linetable) + LENGTH).value = 1 << 62
        word(id(outer.__code__.co_qualname) + LENGTH).value = 1 << 62
    open("ready", "w").close()
    if sys.argv[2:]:
        os.abort()
    time.sleep(600)


def outer():
    inner(sys.argv[1])


outer()
