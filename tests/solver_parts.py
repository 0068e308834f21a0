"""A Part and a Query, as the solver would give them to an engine."""

import math

from tallywalk.budget import Budget
from tallywalk.clock import Clock
from tallywalk.engines import engines
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.runner import Runner


def part_of(model, seed=1):
    return Part(model, seed, Clock())


def query_of(no_exact=False, jobs=1, clock=None, **fields):
    clock = clock or Clock()
    return Query(
        **{"engines": engines(no_exact), "budget": Budget(math.inf, clock), "runner": Runner(clock, jobs)} | fields
    )
