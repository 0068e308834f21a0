"""Finding a source of perfect samples that suits a model, from its structure alone."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from tallywalk.certify.bounding import bounding_sampler
from tallywalk.certify.matchings import matching_sampler
from tallywalk.certify.mixed_gibbs import MixedGibbs
from tallywalk.certify.random_cluster import cluster_sampler
from tallywalk.certify.sampler import Product, Sampler, Unsuitable
from tallywalk.certify.tilting import Rejection
from tallywalk.clock import Clock
from tallywalk.errors import Inconclusive
from tallywalk.model import Model, Tables
from tallywalk.model.components import components
from tallywalk.model.factors import Array
from tallywalk.model.patterns import is_at_most_one
from tallywalk.solver.part import Part

Method = Callable[[Model, np.random.Generator, Clock], Sampler]

NO_METHOD = "no certified method applies"
QUICK_WORK = 3e3  # for each variable of one sample. A sampler this quick ends the search.
MOST_PAIRS = 300_000  # into which "at most one" Sums are split


def find_sampler(part: Part, prefer_perfect: bool) -> Sampler:
    """A sampler for `part.lifted`. Raises `Inconclusive`, with every method's reason."""
    if isinstance(found := part.once(_sampler_or_reason, prefer_perfect), Inconclusive):
        raise found
    return found


def has_sampler(part: Part, prefer_perfect: bool) -> bool:
    return not isinstance(part.once(_sampler_or_reason, prefer_perfect), Inconclusive)


def _sampler_or_reason(part: Part, prefer_perfect: bool) -> Sampler | Inconclusive:
    try:
        return _search(part, prefer_perfect)
    except Inconclusive as reason:
        return reason.with_traceback(None)


def _search(part: Part, prefer_perfect: bool) -> Sampler:
    model, rng, clock = part.lifted.model, part.generator("certify", "pilot"), part.clock
    if model.compiled:
        raise Inconclusive(f"{NO_METHOD}: nothing is known about the plugin's factor {model.compiled[0].name!r}")
    clock.report("looking for a certificate")
    try:
        return _best(model, prefer_perfect, rng, clock)
    except Unsuitable:
        if len(pieces := components(model)) == 1:  # a named method, or an observable, keeps them in one part
            raise
    return Product.of([(own, _best(piece, prefer_perfect, rng, clock)) for own, piece in pieces if len(own)])


def _best(model: Model, prefer_perfect: bool, rng: np.random.Generator, clock: Clock) -> Sampler:
    """The first method that applies, unless it is slow and a later one is quicker."""
    model = replace(model, tables=merged(model.tables))
    couplings: list[Method] = [matching_sampler, cluster_sampler, bounding_sampler]
    methods = [Rejection.of, *couplings, _mixed_gibbs] if prefer_perfect else [Rejection.of, _mixed_gibbs, *couplings]
    found: list[Sampler] = []
    reasons = []
    for method in methods:
        quick = any(sampler.work <= QUICK_WORK * model.variable_count for sampler in found)
        if quick or (found and prefer_perfect and method is _mixed_gibbs):
            break
        try:
            found.append(method(model, rng, clock))
        except Unsuitable as reason:
            reasons.append(str(reason))
    if not found:
        raise Unsuitable(f"{NO_METHOD}: {'; '.join(filter(None, reasons))}")
    return min(found, key=lambda sampler: sampler.work)


def _mixed_gibbs(model: Model, rng: np.random.Generator, clock: Clock) -> Sampler:
    """An "at most one" Sum, of which all-different is made, is the same as a table on each pair of its terms."""
    if sum(len(factor.terms) ** 2 / 2 for factor in model.sums) > MOST_PAIRS or not all(
        map(is_at_most_one, model.sums)
    ):
        raise Unsuitable("Dobrushin's condition is checked on tables, and the model has a wide sum")
    pairs = Tables.of(
        ((*one, *other), np.where(np.outer(first, second), -np.inf, 0.0))
        for factor in model.sums
        for (one, first), (other, second) in combinations(factor.terms, 2)
    )
    return MixedGibbs.of(replace(model, tables=merged(model.tables + pairs), sums=()), clock)


def merged(tables: Tables) -> Tables:
    """The same weights, with the tables that share their variables multiplied into one."""
    sharing: dict[tuple[int, ...], list[tuple[Sequence[int], Array]]] = defaultdict(list)
    for scope, array in tables:
        sharing[tuple(sorted(scope))].append((scope, array))
    if len(sharing) == len(tables):
        return tables
    return Tables.of(
        group[0] if len(group) == 1 else (variables, np.sum([a.transpose(np.argsort(s)) for s, a in group], axis=0))
        for variables, group in sharing.items()
    )
