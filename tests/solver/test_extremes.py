"""A container's quota, and the least epsilon and delta."""

import pytest

import tallywalk
from tallywalk.solver import runner


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_the_cores_keep_within_a_quota(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(runner, "CGROUP", tmp_path)
    monkeypatch.setattr(runner.os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert runner.available_cores() == cores


@pytest.mark.parametrize("name", ["epsilon", "delta"])
def test_a_tiny_error_runs_or_is_refused(name):
    problem = tallywalk.problem("colorings", graph="grid_2d_graph(6, 6)", q=4)
    assert problem.count(**{name: 1e-100}, no_exact=True, seed=1, time_limit=1).status in ("ok", "inconclusive")
    assert str(problem.explain(**{name: 1e-100}, no_exact=True, seed=1))
    with pytest.raises(tallywalk.SpecError, match="at least 1e-100"):
        problem.count(**{name: 1e-300})
