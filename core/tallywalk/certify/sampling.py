"""`sample --certify`: independent samples that are perfect, or within a proved total variation distance."""

import numpy as np

from tallywalk.certify.choice import find_sampler
from tallywalk.certify.sampler import true_samples
from tallywalk.errors import Inconclusive
from tallywalk.estimators.runner import Runner
from tallywalk.model.factors import Array
from tallywalk.reductions.context import Context

DEFAULT_TV = 1e-6


def sample_certified(context: Context, runner: Runner, n: int, tv: float | None) -> tuple[Array, str]:
    """`states[n, variable]`, and in words what they are and why. Raises `Inconclusive` where no method applies."""
    count, tv = context.model.variable_count, tv or DEFAULT_TV
    if context.lifted.log_constant == -np.inf:
        raise Inconclusive("there is no valid state to sample")
    states, done = np.zeros((n, count), np.uint16), 0
    if not count:
        return states, "perfect samples of the only state"
    sampler = find_sampler(context, prefer_perfect=True)
    for draws in true_samples(sampler, runner, n, tv, (context.seed, "certify", "sample")):
        states[done : done + len(draws.states)] = draws.states[:, :count]
        done += len(draws.states)
        context.clock.report("sampling", done / n)
    claim = "perfect samples" if sampler.perfect else f"each sample within total variation {tv:g} of the target"
    return states, f"{claim}, by {sampler.basis}"
