#!/bin/sh
# A stop hook for Claude Code or Gemini CLI: runs the tests under ks-run, and sends the agent back if a claim fails.
# Usage: stop-hook.sh CLAIMS COMMAND [ARG]...
# Keep this script and the claims where the agent cannot write.
claims=$1
shift
bundle=$(mktemp --suffix .ksb) || exit 1
trap 'rm -f "$bundle"' EXIT

# Standard input has the agent's request and standard output is for the reply, so the tests get neither.
ks-run -o "$bundle" --claims "$claims" -- "$@" </dev/null >&2
# To both agents status 2 means "go back and try again", which would repeat for ever.
[ $? -ne 2 ] && ks-prompt --format hook "$bundle" || exit 1
