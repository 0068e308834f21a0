"""Ganak has no time limit and ignores Ctrl-C, so it runs in a child process, which is paused between its turns."""

import json
import re
import signal
import subprocess
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from tallywalk import Evidence, Inconclusive, Query
from tallywalk.budget import WORK_PER_SECOND

START_WORK = 5e7  # about what it takes to start Python, and count a small formula
POLL_SECONDS = 0.005
HASHES = 2.0**64
CACHE_USE = re.compile(r"cache K \(lookup/ stores/ hits/ dels\) +(\d+) +(\d+)")


def run(job: dict[str, Any], query: Query, share: float) -> Generator[Evidence, None, tuple[str, float]]:
    """The count in hexadecimal, and a bound on the chance that Ganak's cache took one component for another."""
    budget, command = query.budget, [sys.executable, "-P", str(Path(__file__).with_name("child.py"))]
    # In a process group of its own, it is hung up by the system if this process dies while it is paused.
    with (
        TemporaryFile() as log,
        subprocess.Popen(command, 0, None, subprocess.PIPE, log, log, process_group=0) as child,
    ):
        try:
            assert child.stdin
            with suppress(BrokenPipeError):
                child.stdin.write(json.dumps(job).encode() + b"\n")
            while True:
                until, last = budget.spent + (work := START_WORK + budget.spent / 4), time.monotonic()
                while budget.spent < until and child.poll() is None:
                    time.sleep(POLL_SECONDS)
                    now = time.monotonic()
                    budget.record(WORK_PER_SECOND * (now - last))
                    last = now
                if child.poll() is not None:
                    break
                child.send_signal(signal.SIGSTOP)
                yield Evidence(forecast=work, share=share)
                child.send_signal(signal.SIGCONT)
        finally:
            child.kill()
        log.seek(0)
        text = log.read().decode(errors="replace")
    if child.returncode or not (count := re.search(r"^count (\S+)$", text, re.MULTILINE)):
        raise Inconclusive(f"Ganak failed, with status {child.returncode}")
    uses = [(1000 * (int(lookups) + 1)) * (1000 * (int(stores) + 1)) for lookups, stores in CACHE_USE.findall(text)]
    return count[1], max(1, sum(uses)) / HASHES
