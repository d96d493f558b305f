#!/bin/sh
# Judges an agent that prints its final message, and nothing else, on standard output.
# Usage: other-agent.sh BUNDLE AGENT [ARG]...
bundle=$1
shift
said=$(mktemp) || exit 2
trap 'rm -f "$said"' EXIT

# shellcheck disable=SC2016 # the inner shell expands these
ks-vet -o "$bundle" --said "$said" -- sh -c '"$@" | tee "$0"' "$said" "$@"
