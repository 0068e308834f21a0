"""Covering a part by the cases of its Compiled factors, where particles would seldom meet those by luck."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tallywalk.bounds.first_ways import first_ways
from tallywalk.bounds.windows import Layer, Windows, sums_to_cut
from tallywalk.lookahead.mini_buckets import ENTRY_WORK, eliminate
from tallywalk.model import Model
from tallywalk.model.patterns import failures
from tallywalk.sampling.witnesses import WitnessedRace
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING


def covering(part: Part, query: Query) -> Iterator[Layer] | None:
    """Strata that cover the part, if it needs them."""
    if _needs_cases(part, query):
        return _by_cases(part, query)
    if not (numbers := sums_to_cut(part)):
        return None
    failing = failures(part.model.sums[numbers[0]]) if len(numbers) == 1 else None
    return first_ways(part, numbers[0], failing) if failing else Windows(part, numbers).layers()


def _needs_cases(part: Part, query: Query) -> bool:
    """Unless so many particles meet the factors, all together, that no way of doing so is out of their sight."""
    if not any(call.factor.cases for call in part.model.compiled):
        return False
    race = WitnessedRace(part, query.narrowed(()))
    race.advance(pilot := race.pilots[0])
    return not (pilot.settled and pilot.covers(_bound(part)[0]))


def _by_cases(part: Part, query: Query) -> Iterator[Layer]:
    """All are bounded first, so that the light ones need no pilot."""
    found: list[tuple[Part, float]] = []
    for number, model in enumerate(_cases(part.model)):
        case, layers = part.stratum(model, number), None
        if case.lifted.model.log_constant > -math.inf:
            log_bound, work = _bound(case)
            if (layers := covering(case, query)) is None:
                found.append((case, log_bound))
            yield Layer(None, -math.inf, math.inf, work)
        for layer in layers or ():
            found += [(layer.stratum, min(layer.log_bound, log_bound))] if layer.stratum else []
            yield Layer(None, -math.inf, math.inf, layer.work)
    found.sort(key=lambda pair: pair[1])
    log_rests = np.logaddexp.accumulate([-math.inf, *(log_bound for _, log_bound in found)]).tolist()
    yield Layer(None, -math.inf, log_rests.pop(), 0.0)
    while found:
        yield Layer(*found.pop(), log_rests.pop(), 0.0)


def _cases(model: Model) -> Iterator[Model]:
    """Those of the first factor that has any. Their further variables are appended."""
    call = next(call for call in model.compiled if call.factor.cases)
    rest, own = replace(model, compiled=tuple(c for c in model.compiled if c is not call)), len(call.variables)
    assert call.factor.cases
    for case in call.factor.cases(call.data.ints, call.data.reals, model.sizes[call.variables]):
        sizes = np.append(model.sizes, case.sizes[own:])
        yield rest.times(case.renamed(np.append(call.variables, np.arange(model.variable_count, len(sizes))), sizes))


def _bound(part: Part) -> tuple[float, float]:
    """On ln Z, and the work that it took."""
    if not part.model.is_bounded:
        return math.inf, 0.0
    tree = min((part.tree(order, TUNING.first_i_bound) for order in part.orders.values()), key=lambda own: own.splits)
    log_bound = eliminate(part.lifted, tree, None, 1.0, part.clock).log_constant + part.rounding
    return log_bound, 3e6 + ENTRY_WORK * tree.entries
