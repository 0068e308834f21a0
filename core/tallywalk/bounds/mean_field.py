"""Lower bounds by mean field, from a few starts. They need every factor to be a table."""

from itertools import islice

from tallywalk.contract.extension import Engine
from tallywalk.lookahead.mean_field import PLAIN_STARTS, MeanField
from tallywalk.result import Check
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query


def start(part: Part, query: Query) -> Turns:
    if part.model.sums or part.model.compiled or part.model.is_free:
        return
    field = MeanField(part.lifted, part.generator("mean field"), part.clock)
    for optimum in islice(field.optima(), PLAIN_STARTS + 3):
        query.budget.record(work := field.work - query.budget.spent)
        yield Evidence(bounds=(Check("mean field", "lower", optimum.log_bound - part.rounding),), forecast=work)


engine = Engine(start)
