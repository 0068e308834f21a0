"""Upper bounds by weighted mini-buckets, under a growing i-bound. Each Sum is replaced by its largest weight."""

from tallywalk.contract.extension import Engine
from tallywalk.lookahead.mini_buckets import ENTRY_WORK, eliminate
from tallywalk.result import Check
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING


def start(part: Part, query: Query) -> Turns:
    if not part.model.is_bounded or part.model.is_free:
        return
    i_bound, tree = TUNING.first_i_bound, part.tree(next(iter(part.orders.values())), 0)
    while tree.entries <= TUNING.most_entries:
        query.budget.record(work := 1e6 + ENTRY_WORK * tree.entries)
        log_bound = eliminate(part.lifted, tree, None, 1.0, part.clock).log_constant + part.rounding
        bounds = (Check("weighted mini-buckets", "upper", log_bound),)
        yield Evidence(bounds=bounds, forecast=work)
        if not tree.splits or i_bound > TUNING.most_entries:
            return
        tree = min((part.tree(order, i_bound) for order in part.orders.values()), key=lambda tree: tree.splits)
        yield Evidence(forecast=ENTRY_WORK * tree.entries)
        i_bound *= 8


engine = Engine(start, projects=True)  # hiding variables can only lower Z
