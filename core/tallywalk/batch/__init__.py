"""Run a folder of specs: plan the runs, do those that are not stored yet, judge them, and write the summaries."""

from tallywalk.batch.rows import Batch, Row
from tallywalk.batch.running import run_batch
from tallywalk.batch.store import read_result

__all__ = ["Batch", "Row", "read_result", "run_batch"]
