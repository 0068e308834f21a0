"""The variables, factors and moves of a grounded spec, in words."""

from collections import Counter, defaultdict

import numpy as np

from tallywalk.chains.moves import declared
from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.expressions.terms import label
from tallywalk.compiler.grounding import Grounded
from tallywalk.model import Family, Model, PluginMove, Proposal
from tallywalk.model.proposal import Moves
from tallywalk.result import decimal_text
from tallywalk.wording import counted, table


def variable_lines(model: Model) -> tuple[str, ...]:
    if model.log_constant == -np.inf:  # the Model then holds stand-ins for the empty domains
        return (f"{counted(model.variable_count, 'variable')}. A domain is empty, or a constraint can never hold.",)
    assignments = decimal_text(float(np.log(model.sizes.astype(float)).sum()))
    rows = [_family_row(model, family) for family in model.families if len(family.variables)]
    return f"{counted(model.variable_count, 'variable')}, with {assignments} assignments in all.", *table(rows)


def _family_row(model: Model, family: Family) -> tuple[str, str, str]:
    sizes = model.sizes[family.variables]
    values = _span(int(sizes.min()), int(sizes.max()), "value")
    first = f"first: {label(family.name, family.indices[0])} in {show(family.domains[0])}"
    return family.name, f"{counted(len(sizes), 'variable')} of {values}", first


def factor_lines(grounded: Grounded) -> tuple[str, ...]:
    """For each constraint and weight of the spec, the factors that it became."""
    model = grounded.model
    shapes = [
        *(("table", arity) for arity in model.tables.arities.tolist()),
        *(("sum", len(np.unique(factor.terms.variables))) for factor in model.sums),
        *((f"{factor.name}() call", len(factor.variables)) for factor in model.compiled),
    ]
    widths: dict[int, dict[str, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
    for source, (kind, width) in zip(grounded.factor_sources.tolist(), shapes):
        widths[source][kind][width] += 1
    rows = [
        (
            source.kind,
            source.name,
            "; ".join(_factors(*each) for each in widths[number].items()) or "needs no factor",
        )
        for number, source in enumerate(grounded.sources)
    ]
    return f"{counted(model.factor_count, 'factor')}.", *table(rows)


def _factors(kind: str, widths: Counter[int]) -> str:
    return f"{counted(widths.total(), kind)} on {_span(min(widths), max(widths), 'variable')}"


def _span(least: int, most: int, noun: str) -> str:
    return f"{least:,} to " * (least < most) + counted(most, noun)


def chain_lines(model: Model, proposal: Proposal) -> tuple[str, ...]:
    """The chain that `diagnose` and `sample --trajectory` show."""
    chain = declared(model, proposal)
    lazy = f", holding with probability {chain.lazy:g}" if chain.lazy else ""
    author = "the compiler's" if proposal.moves is None else "the spec's"
    moves = table(map(_move_row, chain.moves or ()))
    return f"{chain.chain}, {chain.scan} scan{lazy}, with {author} moves:", *moves


def _move_row(move: Moves) -> tuple[str, str, str]:
    rate = f"rate {move.rate:g}"
    if isinstance(move, PluginMove):
        return move.name, "a plugin's move", rate
    bindings, width = move.variables.shape
    return type(move).__name__.lower(), f"{counted(bindings, 'binding')} of {counted(width, 'variable')}", rate
