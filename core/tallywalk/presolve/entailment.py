"""What a SAT solver can soon prove from some clauses. Whatever it does not get to is simply left unproved."""

from collections.abc import Collection

import numpy as np

from tallywalk.budget import Budget
from tallywalk.model.oracle import Oracle
from tallywalk.presolve.formula import Clause
from tallywalk.tuning import TUNING


def backbone(clauses: Collection[Clause], budget: Budget) -> set[int] | None:
    """Literals that hold in every solution. None if there is no solution."""
    oracle, until, fixed = Oracle(map(list, clauses), budget), budget.spent + TUNING.cheap_work / 8, set[int]()
    if not (is_satisfiable := oracle.ask([], until - budget.spent, budget)):
        return fixed if is_satisfiable is None else None
    open_literals = oracle.solution()
    while len(open_literals) and budget.spent < until:
        literal, open_literals = int(open_literals[0]), open_literals[1:]
        if answer := oracle.ask([-literal], TUNING.head_start, budget):
            open_literals = open_literals[oracle.solution()[np.abs(open_literals) - 1] == open_literals]
            oracle.prefer(-open_literals)
        elif answer is not None:
            fixed.add(literal)
            oracle.add([[literal]])
    return fixed


def defined_by_the_rest(clauses: Collection[Clause], hidden: set[int], budget: Budget) -> set[int]:
    """The hidden variables on which any two solutions agree, if they agree on the others (Padoa's test).

    Counting over these too changes nothing. If they are all, the others were an independent support.
    """
    read = {abs(literal) for clause in clauses for literal in clause} if hidden else set()
    waiting, defined, shift = sorted(hidden & read), set[int](), max(read, default=0)
    if not waiting:
        return defined
    twins = {sign * variable: sign * (variable + shift) for variable in waiting for sign in (1, -1)}
    copies = ([twins.get(literal, literal) for literal in clause] for clause in clauses)
    oracle, until, work = Oracle([*map(list, clauses), *copies], budget), budget.spent + TUNING.cheap_work / 2, 1e6
    while waiting:  # each that is proved makes the next easier, so the hard ones are put off
        hard, differing = [], np.zeros(shift, bool)
        for variable in waiting:
            if budget.spent > until:
                return defined
            if differing[variable - 1]:
                continue
            if answer := oracle.ask([variable, -variable - shift], work, budget):
                truths = np.pad(oracle.solution() > 0, (0, shift))
                differing |= truths[:shift] != truths[shift : 2 * shift]
            elif answer is None:
                hard.append(variable)
            else:
                defined.add(variable)
                oracle.add([[variable, -variable - shift], [-variable, variable + shift]])
        waiting, work = hard, work * TUNING.growth
    return defined
