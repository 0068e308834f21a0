"""The engine `walk_counts`: bounds on Z from two kinds of walk that are easy to count.

Tallywalk cannot see inside a plugin's factor, so without this it would have no upper bound to check an estimate by.
"""

import math
from collections.abc import Iterator

from tallywalk import Check, Engine, Evidence, Part, Query
from tallywalk_polymers.chain import score


def start(part: Part, query: Query) -> Iterator[Evidence]:
    model = part.model
    if model.factor_count != 1 or not model.compiled or model.compiled[0].factor.score is not score:
        return  # a bound must hold for the whole part, so any other factor rules it out
    chain, steps = model.compiled[0], model.variable_count
    if len(chain.variables) != steps or set(model.sizes) != {4}:
        return
    # Walks that go only east and north never collide or touch. No valid walk turns straight back.
    directed, unreversed = steps * math.log(2), math.log(4) + (steps - 1) * math.log(3)
    # A bead has at most two contacts, or three at an end, and each contact takes two beads.
    most_contacts = chain.data.ints[4:].sum() + 1
    lower = Check("directed walks", "lower", model.log_constant + directed)
    upper = Check(
        "unreversed walks", "upper", model.log_constant + unreversed + max(0, *chain.data.reals) * most_contacts
    )
    yield Evidence(bounds=(lower, upper))


walk_counts = Engine(start)
