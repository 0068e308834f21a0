import numba
import numpy as np
from scipy.stats import chisquare

from tallywalk.chains.kernels.arithmetic import draw_key, exp32, lane_uniform, log32
from tallywalk.chains.kernels.lanes import LANES

FALSE_ALARM = 1e-6


@numba.njit
def apply(xs, exps, logs, uniforms):
    for k in range(len(xs)):
        exps[k] = exp32(xs[k])
        logs[k] = log32(exps[k])
    for draw in range(len(uniforms)):
        key = draw_key(7, draw)
        for lane in range(LANES):
            uniforms[draw, lane] = lane_uniform(key, lane)


def outputs():
    xs = np.linspace(-80, 80, 100_001, dtype=np.float32)
    exps, logs, uniforms = np.empty_like(xs), np.empty_like(xs), np.empty((20_000, LANES), np.float32)
    apply(xs, exps, logs, uniforms)
    return xs.astype(float), exps.astype(float), logs, uniforms


def test_exp_and_log_are_as_precise_as_their_arguments():
    xs, exps, logs, _ = outputs()
    rounding = np.finfo(np.float32).eps * (2 + np.abs(xs))
    assert (np.abs(exps / np.exp(xs) - 1) < rounding).all()
    assert (np.abs(logs - np.log(exps)) < rounding).all()


def test_lanes_are_uniform_and_independent_in_pairs():
    uniforms = outputs()[3]
    assert 0 < uniforms.min() and uniforms.max() < 1
    cells = (uniforms * 16).astype(int)
    pairs = [(cells[:, :-gap:2], cells[:, gap::2]) for gap in (1, 3, 17, 127)] + [(cells[::2], cells[1::2])]
    for first, second in pairs:
        counts = np.bincount((16 * first + second).ravel(), minlength=256)
        assert chisquare(counts).pvalue > FALSE_ALARM / len(pairs)
