"""`sample --certify`: independent samples that are perfect, or within a proved total variation distance."""

import numpy as np

from tallywalk.certify.choice import find_sampler
from tallywalk.certify.sampler import perfect_samples
from tallywalk.contract.extension import Engine
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query


def start(part: Part, query: Query) -> Turns:
    sampler, states, done = find_sampler(part, True), np.zeros((query.samples, part.model.variable_count), np.uint16), 0
    yield Evidence(forecast=query.samples * sampler.work)
    for drawn in perfect_samples(sampler, query, query.samples, query.tv, (part.seed, "perfect")):
        states[done : done + len(drawn)] = drawn[:, : states.shape[1]]
        part.clock.report("sampling", (done := done + len(drawn)) / query.samples)
    claim = "perfect samples" if sampler.perfect else f"each sample within total variation {query.tv:g} of the target"
    yield Evidence("certified", basis=f"{claim}, by {sampler.basis}", states=states)


engine = Engine(start, "certified", ("samples",))
