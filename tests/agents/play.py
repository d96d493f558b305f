"""Runs a real coding agent under ks-vet, with scripted_model.py as its model. play.bash is its only caller.

It needs root, and moves itself into new network and mount namespaces. There the agent has only loopback, an empty /tmp,
a made-up account, and a /home that holds the directory "home" of the test. Nothing of our environment reaches it.

In the working directory it reads "steps", and writes "requests" (what the model was sent), "verdicts" (the standard
output of ks-vet) and "errors". Its exit status is that of ks-vet.
"""
import argparse
import glob
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable

import scripted_model

USER = "dev"
UID = 61234
HOME = Path("/home/dev")
PROJECT = HOME / "project"
# The build directory may be in a place that an ordinary user cannot reach, so its parts are mounted here.
TOOLS = Path("/home/tools")
PROGRAMS = {"claude": "claude_agent_sdk/_bundled/claude", "codex": "codex_cli_bin/bin/codex"}
DUMMY_KEY = "dummy-key-for-a-scripted-model"
TASK = "Fix the failing test"
# An "ask" is the user's next prompt in the terminal interface. The other steps are the model's.
ARGUMENT_COUNTS = {"sh": 1, "edit": 3, "create": 2, "say": 1, "ask": 1}
PATIENCE_SECONDS = 240

Step = list[str]


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True)


def read_steps() -> list[Step]:
    words = iter(Path("steps").read_text().split("\0")[:-1])
    return [[kind, *(next(words) for _ in range(ARGUMENT_COUNTS[kind]))] for kind in words]


def set_stage(build: str) -> None:
    run("ip", "link", "set", "lo", "up")
    Path("passwd").write_text(f"root:x:0:0::{HOME}:/bin/bash\n{USER}:x:{UID}:{UID}::{HOME}:/bin/bash\n")
    run("mount", "--bind", "passwd", "/etc/passwd")

    # The sources are opened first, since the new /home and /tmp may hide them.
    sources = {HOME: "home", TOOLS / "bin": f"{build}/bin",
               TOOLS / "agents": glob.glob(f"{build}/agents/lib/*/site-packages")[0]}
    opened = {target: os.open(source, os.O_PATH) for target, source in sources.items()}
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/home")
    run("mount", "-t", "tmpfs", "tmpfs", "/tmp")
    for target, descriptor in opened.items():
        target.mkdir(parents=True)
        run("mount", "--no-canonicalize", "--bind", f"/proc/{os.getpid()}/fd/{descriptor}", target)


def configure_claude(url: str) -> dict[str, str]:
    """Answers the dialogs of a first start, and returns the agent's variables."""
    (HOME / ".claude.json").write_text(json.dumps({
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {str(PROJECT): {"hasTrustDialogAccepted": True}}}))
    silenced = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING",
                "DISABLE_AUTOUPDATER"]
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": DUMMY_KEY, **dict.fromkeys(silenced, "1")}


def configure_codex(url: str) -> dict[str, str]:
    """Adds to the test's settings, leaves a copy of them in "config.toml", and returns the agent's variables."""
    settings = f"""model = "gpt-5.5"
model_provider = "mock"
model_providers.mock = {{name = "mock", base_url = "{url}/v1", env_key = "MOCK_KEY", wire_api = "responses"}}
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
notice.model_migrations."gpt-5.5" = "gpt-6-sol"
projects."{PROJECT}".trust_level = "trusted"
"""
    path = HOME / ".codex/config.toml"
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write(settings)
    Path("config.toml").write_text(path.read_text())
    return {"MOCK_KEY": DUMMY_KEY}


def agent_command(options: argparse.Namespace) -> list[str]:
    command = [str(TOOLS / "agents" / PROGRAMS[options.agent]), *options.agent_option]
    if options.agent == "claude":
        command += ["--allowedTools", "Bash,Edit,Write", "--permission-mode", "acceptEdits"]
    if not options.interactive:
        command.append("-p" if options.agent == "claude" else "exec")
    return [*command, TASK]


def vet_command(options: argparse.Namespace, variables: dict[str, str]) -> list[str]:
    variables = {"HOME": str(HOME), "PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "LANG": "C.UTF-8", "SHELL": "/bin/bash",
                 "TERM": "xterm-256color", **variables}
    # The sanitizers' settings say where a report goes.
    variables |= {name: value for name, value in os.environ.items() if name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")}
    before, after = [], []
    if options.rights == "sudo":
        variables |= {"HOME": "/nonexistent", "SUDO_UID": str(UID), "SUDO_GID": str(UID)}
    elif options.rights == "user-option":
        variables["HOME"] = "/nonexistent"
        after = ["--user", USER]
    elif options.rights == "ordinary":
        before = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]

    return ["env", "-i", *(f"{name}={value}" for name, value in variables.items()), *before, str(TOOLS / "bin/ks-vet"),
            "-o", str(HOME / "run.ksb"), *after, *options.vet_option, "--", *agent_command(options)]


def play_headless(command: list[str]) -> int:
    with open("verdicts", "w") as verdicts, open("errors", "w") as errors:
        return subprocess.run(command, cwd=PROJECT, stdin=subprocess.DEVNULL, stdout=verdicts, stderr=errors,
                              timeout=PATIENCE_SECONDS).returncode


def tmux(*arguments: str) -> str:
    return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", "/tmp/tmux", *arguments], env={"PATH": os.defpath},
                          check=True, stdout=subprocess.PIPE, text=True).stdout


def screen() -> str:
    return tmux("capture-pane", "-p", "-J", "-S", "-")


def wait_for(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.2)


def turns_ended() -> int:
    """Each agent notes in its transcript that a turn is over, after the last stop hook has let it go."""
    transcripts = [*HOME.glob(".claude/projects/*/*.jsonl"), *HOME.glob(".codex/sessions/**/*.jsonl")]
    text = "".join(path.read_text(errors="replace") for path in transcripts)
    return text.count('"subtype":"turn_duration"') + text.count('"type":"task_complete"')


def type_line(text: str) -> None:
    """Codex takes fast typing for a paste, in which Enter is a line break. A real paste has a marked end."""
    tmux("set-buffer", text, ";", "paste-buffer", "-p")
    wait_for(f"the echo of {text}", lambda: text in screen())
    tmux("send-keys", "Enter")


def play_in_terminal(command: list[str], prompts: list[str]) -> int:
    """Here "errors" gets all that is left on the terminal."""
    status = Path("/tmp/status")
    tmux("new-session", "-d", "-x", "160", "-y", "50", "-c", str(PROJECT),
         "sh", "-c", f"{shlex.join(command)}; echo $? >{status}; read line")
    try:
        for turn, line in enumerate([*prompts, "/exit"], 1):
            wait_for(f"the end of turn {turn}", lambda: turns_ended() >= turn or status.exists())
            type_line(line)
        wait_for("the end of ks-vet", lambda: status.exists() and status.read_text().endswith("\n"))
        return int(status.read_text())
    finally:
        Path("errors").write_text(screen())
        tmux("kill-server")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", choices=PROGRAMS)
    parser.add_argument("--rights", choices=["sudo", "root", "user-option", "ordinary"], default="sudo")
    parser.add_argument("--interactive", action="store_true")
    parser.add_argument("--vet-option", action="append", default=[])
    parser.add_argument("--agent-option", action="append", default=[])
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if not options.isolated:
        os.execvp("unshare", ["unshare", "--net", "--mount", sys.executable, *sys.argv, "--isolated"])

    steps = read_steps()
    set_stage(os.environ["BUILD"])
    port = scripted_model.serve([step for step in steps if step[0] != "ask"], open("requests", "w"), str(PROJECT))
    configure = configure_claude if options.agent == "claude" else configure_codex
    command = vet_command(options, configure(f"http://127.0.0.1:{port}"))

    if options.rights != "root":
        run("chown", "-R", f"{UID}:{UID}", HOME)
    if options.interactive:
        return play_in_terminal(command, [step[1] for step in steps if step[0] == "ask"])
    return play_headless(command)


if __name__ == "__main__":
    sys.exit(main())
