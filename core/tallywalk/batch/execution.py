"""What a worker process does: take runs from standard input, count, and put their outcomes on standard output."""

import ctypes
import math
import os
import pickle
import signal
import sys
from contextlib import suppress
from decimal import Decimal
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO

from tallywalk.api import Problem
from tallywalk.batch.run import Expectation, Outcome, Run, file_digest, installed_versions
from tallywalk.compiler.spec import Spec, load_spec
from tallywalk.errors import Inconclusive, SpecError
from tallywalk.result import Result

PR_SET_PDEATHSIG = 1


def execute(run: Run, threads: int) -> Outcome:
    for name, version in installed_versions().items():
        if run.versions.get(name, version) != version:
            return Outcome("failed", f"the worker has {name} {version}, and the batch {run.versions[name]}")
    try:
        outcome = _count(run, threads)
    except SpecError as error:
        return Outcome("invalid", str(error))
    except MemoryError:
        return Outcome("failed", "out of memory")
    except Exception as error:
        return Outcome("failed", f"crashed: {type(error).__name__}: {error}")
    for file in run.files:  # or the answer would be filed under contents that did not give it
        if file_digest(file.path) != file.sha256:
            return Outcome("failed", f"{file.name} changed while the batch ran")
    return outcome


def _count(run: Run, threads: int) -> Outcome:
    planned = [file.path for file in run.data]  # the planner has checked that the spec may read these
    problem = Problem(load_spec(run.spec.path, run.params, planned)).given(run.options.get("given", ()))
    expect = _expectation(problem.spec)
    try:
        result = problem.count(jobs=threads, time_limit=run.time_limit, **{**run.options, "given": ()})
    except Inconclusive as doubt:
        result = Result("inconclusive", reason=str(doubt))
    if "interrupted" in (result.reason or ""):
        return Outcome("failed", "the worker was interrupted")
    name = problem.spec.name if "name" in problem.spec.outline.sections else None
    return Outcome(result.status, result.reason, result.to_json(), expect, name, problem.spec.description)


def _expectation(spec: Spec) -> Expectation | None:
    if spec.expect is None:
        return None
    if isinstance(spec.expect, str):
        return Expectation("inconclusive")
    if spec.expect == -math.inf:
        return Expectation("ok")
    section = spec.outline.sections["expect"]
    node, log_rounding = section.get("log_z") or section, 0.0
    if isinstance(node.value, float):  # a decimal is good to one unit in its last place
        unit = 10.0 ** int(Decimal(node.text).as_tuple().exponent)
        log_rounding = unit / node.value if node is section else unit
    return Expectation("ok", spec.expect, log_rounding)


def serve() -> None:
    """Never outlives its parent, whose end of the pipe closes however it dies."""
    if sys.platform == "linux":  # this works even when compiled code holds the interpreter
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a plugin prints must stay out of the pipe
    queue: SimpleQueue[tuple[Run, int]] = SimpleQueue()
    Thread(target=_listen, args=(requests, queue), daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            pickle.dump(execute(*queue.get()), replies)
            replies.flush()


def _listen(requests: BinaryIO, queue: SimpleQueue[tuple[Run, int]]) -> None:
    try:
        while True:
            queue.put(pickle.load(requests))
    finally:
        os._exit(0)
