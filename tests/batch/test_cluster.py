"""A real Dask scheduler and real workers, on loopback."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

import tallywalk
from tallywalk import SpecError
from tallywalk.solver import cluster

distributed = pytest.importorskip("distributed")
PRIVATE = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Dask:
    def __init__(self, root, start, until):
        self.root, self.start, self.until = root, start, until
        about = root / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", about)
        until(lambda: about.exists() and about.read_text().endswith("\n}"))
        self.address = json.loads(about.read_text())["address"]

    def _start(self, *words):
        return self.start("dask", *words, *PRIVATE, cwd=self.root, stdout=subprocess.DEVNULL)

    def add_workers(self, count):
        words = ("worker", self.address, "--no-nanny", "--nthreads", 1, "--local-directory", self.root)
        workers = [self._start(*words) for _ in range(count)]
        with self.client() as client:
            client.wait_for_workers(count, timeout=120)
        return workers

    def client(self):
        return distributed.Client(self.address, set_as_default=False)


@pytest.fixture
def dask(tmp_path, mischievous, start, until, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "1")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (root := tmp_path / "cluster").mkdir()
    return Dask(root, start, until)


def test_a_batch_survives_a_killed_worker_and_needs_no_shared_disk(
    folder, tmp_path, dask, until, answers, gone, monkeypatch
):
    folder.sampled(values=[0.5, 1.0, 1.5, 2.0])
    folder.mischief("a.yaml", "wait", marker := tmp_path / "pid")
    folder.colorings("bad.yaml", graph="{file: absent.col}")
    data = [folder.write("../up.col", "p edge 2 1\ne 1 2\n"), folder.write("../far/up.col", "p edge 3 1\ne 1 2\n")]
    folder.colorings("data.yaml", f"sweep: {{graph: [{{file: ../up.col}}, {{file: {data[1].resolve()}}}]}}")
    folder.colorings("deep/up.yaml", graph="{file: ../../up.col}")
    (go := tmp_path / "pid.go").touch()
    local = folder.run(tmp_path / "local", seed=1, jobs=1, allow_files=tmp_path)
    go.unlink()
    marker.unlink()

    def hide_the_files(activity, fraction):
        if "waiting" in activity and folder.specs.exists():
            for number, path in enumerate([*data, folder.specs]):
                path.rename(tmp_path / f"hidden-{number}")

    monkeypatch.setattr(cluster.Cluster, "window", 100)
    with ThreadPoolExecutor() as pool:
        remote = pool.submit(folder.run, seed=1, scheduler=dask.address, progress=hide_the_files, allow_files=tmp_path)
        try:
            until(lambda: not folder.specs.exists())
            workers = dask.add_workers(2)
            until(lambda: marker.exists() and folder.stored())
            child = psutil.Process(int(marker.read_text()))
            next(worker for worker in workers if worker.pid == child.ppid()).kill()
            until(lambda: gone(child.pid))
            go.touch()
            batch = remote.result(120)
        finally:
            dask.scheduler.kill()
    assert answers(batch) == answers(local)
    assert [row.z for row in batch.rows[:5]] == ["12", None, "6", "18", "6"]
    assert f"cannot read {folder.specs / 'absent.col'}" in batch.rows[1].reason


def test_a_run_that_kills_workers_is_a_row_and_a_lost_scheduler_an_error(folder, dask, until):
    dask.add_workers(2)
    folder.mischief("killer.yaml", "kill parent")
    (row,) = folder.run(scheduler=dask.address).rows
    assert (row.status, row.reason) == ("failed", "2 Dask workers died while running it")
    with pytest.raises(SpecError, match="lost the connection"):
        folder.run(scheduler=dask.address, progress=lambda doing, _: "waiting" in doing and dask.scheduler.kill())


def test_count_gives_the_local_result_and_stops_when_told(folder, dask, monkeypatch, until):
    more = "observables: {size: 'sum(x[v] for v in graph.nodes)', square: 'sum(x[v] for v in graph.nodes) ** 2'}"
    problem = tallywalk.load(folder.colorings(more=more, graph="cycle_graph(12)"))
    options = {"seed": 3, "reduction": "anneal", "epsilon": 0.004}
    local = problem.count(**options)
    monkeypatch.setattr(cluster, "TASK_WORK", 1.0)
    assert problem.count(scheduler=dask.address, time_limit=2, **options).reason.count("time ran out") == 1

    workers, sent = dask.add_workers(2), []
    send = cluster.Cluster.send

    def kill_one(activity, fraction):
        if activity.startswith("counting by"):
            workers[0].kill()
            workers[0].wait()

    monkeypatch.setattr(cluster.Cluster, "send", lambda self, data: sent.append(data) or send(self, data))
    remote = problem.count(scheduler=dask.address, progress=kill_one, **options)
    assert (workers[0].returncode, remote.status, replace(remote, seconds=0)) == (-9, "ok", replace(local, seconds=0))
    paths = [data for data in sent if b"Segment" in data]
    assert 0 < len(set(paths)) == len(paths) < len(sent) - len(paths)  # some path served twice

    def endless(number, clock):
        while True:
            clock.check()

    def interrupt_once_running():
        if any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()):
            raise KeyboardInterrupt

    with dask.client() as client:
        with pytest.raises(KeyboardInterrupt), cluster.connect(dask.address) as connected:
            runner = cluster.ClusterRunner(clock := tallywalk.clock.Clock(), 1, connected)
            clock.check = interrupt_once_running
            list(runner.map(endless, range(4), 1.0))
        until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.executing)).values()), 30)


def test_a_missing_scheduler_or_dask_is_a_clear_error(folder, monkeypatch):
    problem = tallywalk.load(folder.colorings())
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        for wrong in (address, address.replace("tcp", "nonsense"), ""):
            with pytest.raises(SpecError, match="cannot reach a Dask scheduler"):
                problem.count(scheduler=wrong)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(SpecError, match=r"tallywalk\[cluster\]"):
            folder.run(scheduler=address)
