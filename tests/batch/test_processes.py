"""Real workers, and batches that are killed or interrupted."""

import csv
import signal

import psutil
import pytest

from tallywalk import SpecError
from tallywalk.batch import worker


def test_a_dead_worker_costs_one_run(folder, mischievous):
    for number, kind in enumerate(["kill", "print", "exit", "memory"]):
        folder.mischief(f"{number}.yaml", kind)
    killed, noisy, exited, starved = folder.run(jobs=2).rows
    assert (noisy.status, noisy.z) == ("ok", "12")
    assert (killed.status, exited.status, starved.failed) == ("failed", "failed", True)
    assert "signal 9" in killed.reason
    assert "status 7" in exited.reason
    assert "memory" in starved.reason.lower()


def test_a_stuck_worker_is_killed(folder, tmp_path, mischievous, monkeypatch, until, gone):
    folder.mischief("stuck.yaml", "stick", marker := tmp_path / "pid")
    ask = worker._Child.ask

    def ask_impatiently(child, run, threads, check):
        def check_and_hurry():
            if marker.exists():
                monkeypatch.setattr(worker, "GRACE", 0)

        return ask(child, run, threads, check_and_hurry)

    monkeypatch.setattr(worker._Child, "ask", ask_impatiently)
    (row,) = folder.run(time_limit=0.1).rows
    assert (row.status, "time ran out, and the worker was killed" in row.reason) == ("failed", True)
    assert gone(int(marker.read_text()))


def test_a_batch_killed_again_and_again_gives_the_same_answers(folder, tmp_path, start, until, gone, answers, inline):
    folder.sampled(values=[k / 8 for k in range(1, 25)])
    command = ("tallywalk", "batch", folder.specs, "--out", folder.out, "--jobs", 2)
    for reached in [
        lambda: (folder.out / "batch.manifest").exists(),
        lambda: len(folder.stored()) >= 1,
        lambda: len(folder.stored()) >= 12,
    ]:
        process = start(*command)
        until(reached)
        children = psutil.Process(process.pid).children()
        process.kill()
        assert process.wait() == -signal.SIGKILL
        until(lambda: all(gone(child.pid) for child in children), 30)  # noqa: B023
    kept = folder.stored()
    output = (process := start(*command)).communicate()[0]
    assert process.returncode == 0, output
    assert f"Runs: 24 (24 ok). Done now: {24 - len(kept)}. Failures: 0." in output
    assert kept.items() <= folder.stored().items()
    resumed = folder.run()
    assert (resumed.ran, {row.guarantee for row in resumed.rows}) == (0, {"empirical"})
    assert answers(resumed) == answers(folder.run(tmp_path / "alone", seed=resumed.seed))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_an_unfinished_run_is_missing_and_its_worker_ends(folder, tmp_path, mischievous, start, until, gone, sent):
    folder.colorings("a.yaml")
    folder.mischief("b.yaml", "stick", marker := tmp_path / "pid")
    process = start("tallywalk", "batch", folder.specs, "--out", folder.out, "--jobs", 1)
    until(lambda: marker.exists() and folder.stored())
    child = psutil.Process(int(marker.read_text()))
    assert not child.net_connections() + psutil.Process(process.pid).net_connections()
    with pytest.raises(SpecError, match="another batch"):
        folder.run()
    process.send_signal(sent)
    until(lambda: gone(child.pid), 30)
    output = process.communicate()[0]
    assert len(folder.stored()) == 1
    if sent == signal.SIGINT:
        assert (process.returncode, "Interrupted" in output, "Traceback" in output) == (3, True, False)
        with open(folder.out / "results.csv", newline="") as stream:
            assert [row["status"] for row in csv.DictReader(stream)] == ["ok", "missing"]
