"""Running one hook. It always ends soon and with exit code 0, since another would block the agent."""

import json
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from xm import wire
from xm.api import Json
from xm.checkouts import repository_at
from xm.cli.command import Invocation, follow_only_options
from xm.cli.hooks.progress import Progress
from xm.cli.output import plain
from xm.errors import XmError
from xm.home import home_path, make_private

# Setup tells the clients to wait 10 seconds.
PATIENCE_SECONDS = {"start": 4, "prompt": 3, "edited": 3, "capture": 8}

_GEMINI_EVENTS = {"start": "SessionStart", "prompt": "BeforeAgent"}


def print_or_give_up(work: Callable[[], str], seconds: int, failed: Callable[[str], str]) -> NoReturn:
    """`failed` gets the cause, and returns the line for standard error."""

    def give_up(*_: object) -> None:
        raise XmError(f"no answer within {seconds} s")

    signal.signal(signal.SIGALRM, give_up)
    # Again each second, in case the first one interrupts something that swallows it.
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        try:
            text = work()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.flush()
    except Exception as error:
        # The words of any other error could quote the conversation.
        cause = error.message if isinstance(error, XmError) else getattr(error, "strerror", None)
        print(plain(failed(cause or type(error).__name__)), file=sys.stderr, flush=True)
    finally:
        os._exit(0)


def read_event() -> Json:
    """The JSON object that the client sends. It need not close the pipe, nor send anything."""
    data = b""
    while not sys.stdin.isatty() and select.select([0], [], [], 0.5)[0] and (more := os.read(0, 2**24)):
        data += more
        with suppress(ValueError):
            if more.rstrip().endswith(b"}") and isinstance(event := json.loads(data), dict):
                return event
    return {}


def run_hook(cli: Invocation, step: str, client: str) -> NoReturn:
    follow_only_options()

    def failure_file() -> str:
        return os.path.join(home_path(cli.home), wire.CAPTURE_FAILURES, client)

    def work() -> str:
        text = _step(cli, step, client, read_event())
        if step == "capture":
            with suppress(FileNotFoundError):
                os.unlink(failure_file())
        if text and client == "gemini":
            output = {"hookEventName": _GEMINI_EVENTS[step], "additionalContext": text}
            return json.dumps({"hookSpecificOutput": output})
        return f"{text}\n" if text else ""

    def failed(cause: str) -> str:
        if step != "capture":
            return f"xm recalled nothing: {cause}"
        with suppress(OSError, XmError):
            make_private(home_path(cli.home))
            os.makedirs(os.path.dirname(failure_file()), mode=0o700, exist_ok=True)
            with open(failure_file(), "a", encoding="utf-8") as file:
                file.write(f"{time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime())}\t{plain(cause)}\n")
        return f"xm captured nothing: {cause}"

    print_or_give_up(work, PATIENCE_SECONDS[step], failed)


def _step(cli: Invocation, step: str, client: str, event: Json) -> str:
    if step in ("prompt", "capture") and not event:
        raise XmError("the client sent no JSON object")
    if event.get("agent_id"):
        return ""  # a sub-agent, whose context is not the conversation's
    cli.folder = folder = _folder(client, event)
    cli.session = cli.session or event.get("session_id")
    progress = Progress(home_path(cli.home), event.get("session_id"), client, cli.space, cli.cap, cli.remote)
    if step == "edited":
        if not event.get("tool_response", {}).get("error"):
            progress.note(edited=event["tool_input"]["file_path"])
        return ""
    if step == "start":
        progress.remove_old()
        # What was recalled before has then left the agent's context. Gemini CLI does not save it.
        emptying = ("compact", "clear", "resume") if client == "gemini" else ("compact", "clear")
        progress.note(emptied=event.get("source") in emptying)
        # Outside git, rules that were stored for a project of the folder's name still apply.
        name = None if repository_at(folder) else os.path.basename(folder)
        situation = {"project": os.environ.get("XM_PROJECT") or name, "role": os.environ.get("XM_ROLE")}
        briefing = cli.client().call("recall.start", without=progress.seen, **situation)
        # OpenCode puts it in the system prompt, where each briefing replaces the one before.
        progress.note(**{"briefed" if client == "opencode" else "seen": briefing["ids"]})
        return str(briefing["text"])

    from xm.cli.hooks import capturing, transcripts

    if step == "capture":
        capturing.capture(cli.client(), client, event, folder, progress)
        return ""
    # An embedder may be a hosted one, and another node is told the prompt.
    prompt = capturing.own_words(event["prompt"])
    if not (prompt and transcripts.is_typed(prompt)):
        return ""
    recalled = cli.client().call("recall.prompt", text=prompt, without=progress.briefed + progress.seen)
    progress.note(seen=recalled["ids"], prompted=bool(recalled["ids"] or progress.recalled))
    return str(recalled["text"])


def _folder(client: str, event: Json) -> str:
    """Claude Code's `cwd` follows the agent's `cd`, and a conversation belongs where it was started."""
    started_in = os.environ.get("CLAUDE_PROJECT_DIR") if client == "claude-code" else None
    return str(started_in if started_in and repository_at(started_in) else event.get("cwd") or os.getcwd())
