"""A projected count by elimination: each hidden variable goes by "some value will do", and then the rest add up."""

from dataclasses import replace

from tallywalk.budget import Budget
from tallywalk.contract.extension import Engine
from tallywalk.exact import elimination
from tallywalk.exact.normal_form import normal_form
from tallywalk.exact.order_search import with_chains
from tallywalk.model import Model
from tallywalk.presolve.summing import without_hidden
from tallywalk.solver.evidence import Turns, attempts
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

BASIS = "variable elimination, the hidden variables first"


def start(part: Part, query: Query) -> Turns:
    def shown_alone(budget: Budget) -> Model:
        normal = part.kept(normal_form)(budget).model
        return normal if normal.compiled else without_hidden(with_chains(normal, budget), budget)

    if len(part.model.hidden):
        for evidence in elimination.start(
            Part((yield from attempts(query, shown_alone)), part.seed, part.clock), query
        ):
            yield replace(evidence, basis=BASIS)


engine = Engine(start, "exact", projects=True)
