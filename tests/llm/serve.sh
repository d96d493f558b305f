#!/bin/bash
# serve.sh COMMAND [ARG]...: runs a command with a real llama.cpp server on loopback, whose URL is in $MODEL_URL.
# $GGUF names a model of your own. Without it, $MODEL is downloaded from Hugging Face and converted, once.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
cache=$BUILD/model
PATH=$PATH:$cache/llama/bin
mkdir -p "$cache"

if ! command -v llama-server >/dev/null; then
    command -v micromamba >/dev/null || { echo "Put llama.cpp's llama-server on PATH, or micromamba to fetch it from conda-forge." >&2 && exit 2; }
    micromamba create -y -q -p "$cache/llama" -c conda-forge 'llama.cpp=*=cpu*'
fi
template=()
if [ -z "${GGUF:-}" ]; then
    MODEL=${MODEL:-HuggingFaceTB/SmolLM2-1.7B-Instruct}
    GGUF=$cache/${MODEL##*/}.gguf
    template=(--chat-template-file "$here/tools.jinja")
    if [ ! -f "$GGUF" ]; then
        /usr/bin/python3 -m venv "$cache/venv"
        "$cache/venv/bin/pip" install -q gguf huggingface_hub
        "$cache/venv/bin/python" "$here/convert.py" "$MODEL" "$GGUF.part"
        mv "$GGUF.part" "$GGUF"
    fi
fi

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
llama-server -m "$GGUF" --jinja "${template[@]}" --host 127.0.0.1 --port "$port" -c 8192 -np 1 --temp 0 >"$cache/server.log" 2>&1 &
server=$!
trap 'kill $server' EXIT
export MODEL_URL=http://127.0.0.1:$port
until curl -sf --noproxy '*' "$MODEL_URL/health" >/dev/null; do
    kill -0 $server || { tail "$cache/server.log" >&2 && exit 2; }
    sleep 1
done
TEST_TIMEOUT=1800 "$@"
