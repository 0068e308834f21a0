"""The proposal rule, grounded. Each record stands for many bindings: one row of `variables` each.

`rate` is the relative chance of each binding under random scan. Systematic scan takes them in the order listed.
"""

from dataclasses import dataclass
from typing import Literal

from tallywalk.contract.extension import Move
from tallywalk.errors import Place
from tallywalk.model.factors import Array

ChainName = Literal["gibbs", "metropolis", "plain"]


@dataclass(frozen=True, eq=False)
class Resample:
    """Gibbs draws a row's variables from their conditional law; Metropolis proposes another joint value."""

    variables: Array  # [binding, position]
    rate: float = 1.0


@dataclass(frozen=True, eq=False)
class Swap:
    """Exchange the values of two variables that have the same domain."""

    variables: Array  # [binding, 2]
    rate: float = 1.0


@dataclass(frozen=True, eq=False)
class Rule:
    """From joint value `row` (C order), propose adding `deltas[row, k]` to the positions, with `chances[row, k]`.

    A rule with one row applies to every joint value. The chain holds with the chance left over, and when a position
    would leave its domain. `log_hastings` is ln K(new, old) - ln K(old, new), and finite.
    """

    deltas: Array  # [row, candidate, position]
    chances: Array  # [row, candidate]
    log_hastings: Array  # [row, candidate]


@dataclass(frozen=True, eq=False)
class Rewrite:
    variables: Array  # [binding, position]
    rule: Rule
    rate: float = 1.0


@dataclass(frozen=True, eq=False)
class PluginMove:
    """A plugin's move, which counts as one binding."""

    name: str
    move: Move
    rate: float = 1.0
    place: Place | None = None


Moves = Resample | Swap | Rewrite | PluginMove


@dataclass(frozen=True, eq=False)
class Proposal:
    """None stands for what the spec leaves to the compiler. `lazy` is the chance that a step holds."""

    chain: ChainName | None = None
    moves: tuple[Moves, ...] | None = None
    scan: Literal["random", "systematic"] | None = None
    lazy: float = 0.0
