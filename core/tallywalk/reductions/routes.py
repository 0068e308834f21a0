"""The routes that a reduction's name stands for. `auto` stands for all that are unbiased and can be quick."""

from dataclasses import replace

from tallywalk.chains.moves import cluster_moves
from tallywalk.model import Proposal
from tallywalk.reductions.add_constraints import AddConstraints
from tallywalk.reductions.add_variables import FIRST_CAP, AddVariables
from tallywalk.reductions.anneal import Anneal
from tallywalk.reductions.context import Context
from tallywalk.reductions.mixture import Mixture
from tallywalk.reductions.schedule import Route

FORWARD = ("auto", "add_variables", "add_constraints", "anneal")
FREE_ENTRIES = 150_000  # mini-buckets this small cost less than a pilot


def routes(context: Context, reduction: str) -> tuple[list[Route], list[Route]]:
    """Those that always get a pilot run, and those that get one if it looks worth the work."""
    if reduction == "add_constraints":
        return [AddConstraints(context)], []
    if reduction == "add_variables":
        return _joining(context), []
    clusters = cluster_moves(context.model) if context.proposal.moves is None and context.device.runs_plugins else ()
    annealed: list[Route] = [Anneal(context), *([Anneal(context, clusters)] if clusters else [])]
    if reduction == "anneal":
        return annealed, []
    return _joining(context), annealed


def unconstrained(context: Context) -> Context:
    """The same problem with every choice left to the compiler, for routes that only check an answer."""
    if not context.names_chain and not context.keep_states and context.variable_order is None:
        return context
    free = replace(context, proposal=Proposal(), keep_states=False, variable_order=None)
    vars(free).update(
        {name: getattr(context, name) for name in ("target", "lifted", "landscape") if name in vars(context)}
    )
    return free


def _joining(context: Context) -> list[Route]:
    """Look-aheads that err in different ways. The race explores their neighbours."""
    names = sorted(context.orders, key=lambda name: (context.buckets(name, FIRST_CAP).splits, name != "sweep"))
    weighted = AddVariables(context, names[0])
    while stronger := weighted.enlarged(FREE_ENTRIES):
        weighted = stronger
    first: list[Route] = [weighted]
    if weighted.buckets.splits and weighted.may_be_guided:
        first.append(AddVariables(context, "min-fill" if "min-fill" in names else names[0], boldness=0))
    if context.landscape.rugged and weighted.buckets.splits and "sweep" in names[1:]:
        first.append(AddVariables(context, "sweep"))  # it favours no sublattice, as a min-fill order does
    settled = sum(mode.settled for mode in context.landscape.modes)
    if (weighted.buckets.splits or context.model.sums) and settled and len(context.landscape.modes) > 1:
        first.append(Mixture(AddVariables(context, "sweep" if "sweep" in names else names[0], boldness=0)))
    if context.sums_overlap:
        first.append(AddVariables(context, next(iter(context.orders)), trust=0.0))
    return first
