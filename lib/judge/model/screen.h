/* What a line of output looked like on a terminal. */
#pragma once

#include "base/buf.h"

/*
 * Plays the line's colour, cursor and erase sequences, backspaces and carriage returns, and calls `show` with
 * the row each time that it is about to be written over or left, and at the end. Bytes that are not UTF-8 are
 * taken as Latin-1.
 */
void screen_play(struct bytes line, void (*show)(void *context, struct bytes row), void *context);
