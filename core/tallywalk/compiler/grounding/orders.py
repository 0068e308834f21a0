"""`reduction.order`: the variables, or the constraints' bindings, first to last. Those left out come last."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from tallywalk.compiler.expressions.containers import Edge, hashable, stored_key
from tallywalk.compiler.expressions.evaluation import evaluate
from tallywalk.compiler.expressions.source import Expression, failing_at, show
from tallywalk.compiler.expressions.symbolic import items_of
from tallywalk.compiler.expressions.terms import Term
from tallywalk.compiler.expressions.work import spend
from tallywalk.compiler.grounding.assembly import Assembly
from tallywalk.compiler.grounding.variables import Space
from tallywalk.errors import SpecError
from tallywalk.model.factors import Array


def variable_order(expression: Expression, space: Space) -> Array:
    """An item is a variable, or else an index or a name, which stands for every variable that has it."""
    named: dict[Hashable, list[int]] = {}
    for name, members in space.members.items():
        named.setdefault(name, []).extend(term.variables[0] for term in members.values())
        for index, term in members.items():
            named.setdefault(index, []).append(term.variables[0])
    return np.argsort(
        _ranks(expression, space, named, len(space.blanks), "a variable or the index of one"), kind="stable"
    )


def factor_order(expression: Expression, assembly: Assembly, made_by: Array) -> Array:
    """An item is a binding, such as an edge for `for u, v in G.edges`, or the name of a constraint."""
    named: dict[Hashable, list[int]] = {}
    sources = assembly.sources_of(np.arange(len(assembly.bindings))).tolist()
    for number, (binding, source) in enumerate(zip(assembly.bindings, sources)):
        spend(50)
        flat = tuple(part for item in binding for part in (item if isinstance(item, tuple) else (item,)))
        for key in (binding[0] if len(binding) == 1 else binding, flat, assembly.sources[source].name):
            try:
                named.setdefault(key if type(key) is Edge else hashable(key), []).append(number)
            except (TypeError, SpecError):  # a loop over dicts or variables gives nothing to call the binding by
                continue
    count = max(len(assembly.bindings), int(made_by.max(initial=0)) + 1)
    ranks = _ranks(expression, assembly.space, named, count, "a binding or the name of a constraint")
    return np.lexsort((made_by, ranks[made_by]))


def _ranks(expression: Expression, space: Space, named: dict[Hashable, list[int]], count: int, what: str) -> Array:
    with failing_at(expression.place):
        items: Sequence[Any] = items_of(evaluate(expression, space.scope))
        spend(20 * len(items))
        ranks, listed = np.full(count, len(items)), set()
        for rank, item in enumerate(items):
            if type(item) is Term and item.is_variable and what.startswith("a variable"):
                key, numbers = item.key, list(item.variables)
            elif (key := hashable(item)) in named or (key := stored_key(named, key)) is not None:
                numbers = named[key]
            else:
                raise SpecError(f"order lists {show(item)}, which is not {what}")
            if key not in listed:
                listed.add(key)
                ranks[numbers] = np.minimum(ranks[numbers], rank)
    return ranks
