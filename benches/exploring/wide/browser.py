"""A headless Chromium that reaches loopback only, driven by its DevTools protocol over a pair of pipes."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from .stopwatch import WrongAnswer

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
    "--remote-debugging-pipe",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    def __init__(self, folder: Path, script: str) -> None:
        """`script` runs in each page before the page's own scripts."""
        # Chromium reads the protocol from descriptor 3, and writes it to 4.
        line = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *FLAGS]
        self.process = subprocess.Popen(
            [*line, f"--user-data-dir={folder}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.unread, self.calls = b"", 0
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")
        self.call("Page.addScriptToEvaluateOnNewDocument", source=script)

    def call(self, method: str, **params: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                if not (more := self.process.stdout.read(1 << 16)):
                    raise SystemExit("Chromium has ended")
                self.unread += more
            text, _, self.unread = self.unread.partition(b"\0")
            reply = json.loads(text)
            if reply.get("id") == self.calls:
                if "error" in reply or "exceptionDetails" in reply["result"]:
                    raise WrongAnswer(f"{method}: {text[:600]!r}")
                return reply["result"]

    def evaluate(self, expression: str) -> Any:
        return self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)[
            "result"
        ].get("value")

    def close(self) -> None:
        # Chromium ends when its pipe is closed.
        self.process.communicate()
