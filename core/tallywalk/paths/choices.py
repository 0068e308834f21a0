"""The candidates that a reduction's name stands for. `auto` stands for all that are unbiased and can be quick."""

from dataclasses import replace

from tallywalk.chains.moves import cluster_moves
from tallywalk.lookahead.mini_buckets import ENTRY_WORK
from tallywalk.model.ordering import with_auxiliaries
from tallywalk.paths.add_constraints import AddConstraints, ByLastVariable
from tallywalk.paths.add_variables import AddVariables
from tallywalk.paths.anneal import Anneal
from tallywalk.paths.candidate import Candidate
from tallywalk.paths.descent import Descents
from tallywalk.paths.mixture import Mixture
from tallywalk.paths.pin import pin
from tallywalk.paths.stages import Stages
from tallywalk.paths.vary import from_plugin, vary
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

FORWARD = ("auto", "add_variables", "add_constraints", "anneal")


def candidates(part: Part, query: Query) -> tuple[list[Candidate], list[Candidate]]:
    """Those that always get a pilot run, and those that get one if there is work to spare."""
    if query.reduction not in FORWARD:
        return [Descents(part, query, stages_of(part, query), query.reduction)], []
    if query.reduction == "add_constraints":
        return [AddConstraints(part, query)], []
    if query.reduction == "add_variables":
        return _joining(part, query), []
    clusters = cluster_moves(part.model) if query.proposal.moves is None and query.device.runs_plugins else ()
    annealed: list[Candidate] = [Anneal(part, query), *([Anneal(part, query, clusters)] if clusters else [])]
    return (annealed, []) if query.reduction == "anneal" else (_joining(part, query), annealed)


def stages_of(part: Part, query: Query) -> Stages:
    """The query's reduction as laws that a chain can sample one by one."""
    if query.reduction not in FORWARD:
        return {"pin": pin, "vary": vary}.get(query.reduction, from_plugin)(part, query)
    if query.reduction == "anneal":
        return Anneal(part, query).stages()
    return (ByLastVariable if query.reduction == "add_variables" else AddConstraints)(part, query).stages()


def _joining(part: Part, query: Query) -> list[Candidate]:
    """Look-aheads that err in different ways. The race explores their neighbours."""
    if query.variable_order is None:
        orders = part.orders
    else:
        orders = {"the spec's": with_auxiliaries(part.lifted.model, part.model.variable_count, query.variable_order)}
    names = sorted(orders, key=lambda name: (part.tree(orders[name], TUNING.first_i_bound).splits, name != "sweep"))
    plain = weighted = AddVariables(part, query, orders, names[0])
    free = min(TUNING.most_entries, TUNING.head_start / 5 / ENTRY_WORK)  # so few entries cost less than a pilot
    while stronger := weighted.enlarged(free):
        weighted = stronger
    found, splits = part.fixed_points, weighted.tree.splits
    sweep, min_fill = (replace(plain, order_name=name) if name in names else plain for name in ("sweep", "min-fill"))
    first: list[Candidate] = [weighted]
    if splits and weighted.may_be_guided:
        first.append(replace(min_fill, exponent=0.0))
    if splits and found.rugged and sweep.order_name != names[0]:
        first.append(sweep)  # it favours no sublattice, as a min-fill order does
    if (splits or part.model.sums) and len(found.modes) > 1 and any(mode.settled for mode in found.modes):
        first.append(Mixture(part, query, replace(sweep, exponent=0.0)))
    if part.sums_overlap and not part.is_stratum:
        first.append(replace(plain, order_name=next(iter(orders)), sum_power=0.0))
    return first
