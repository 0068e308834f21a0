"""`add_variables`: variables join one by one, each drawn with look-ahead from those still to come (twisted SMC).

The look-ahead is positive wherever a completion exists and cancels by the last step, so it changes the variance of
the estimate and never its mean.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.lookahead.beliefs import Beliefs
from tallywalk.lookahead.mini_buckets import ENTRY_WORK, Steps, eliminate
from tallywalk.lookahead.sharing import sharers
from tallywalk.model.buckets import BucketTree
from tallywalk.model.factors import Array
from tallywalk.paths.candidate import Candidate
from tallywalk.paths.join import join_path
from tallywalk.paths.joining import JoinPlan, plan_joining, tilts_of
from tallywalk.paths.path import Path
from tallywalk.result import Check
from tallywalk.tuning import TUNING


@dataclass(eq=False)
class AddVariables(Candidate):
    """Tables look ahead by mini-buckets, under an `i_bound` and with a Hölder `exponent` (see `mini_buckets`)."""

    orders: dict[str, Array]
    order_name: str
    i_bound: int = TUNING.first_i_bound
    exponent: float = 1.0
    sum_power: float = 1.0  # to which the Sums' look-ahead is raised
    believes: bool = True  # whether Sums look ahead by belief propagation's laws, or else by convex ones
    _prepared: Path | None = field(default=None, init=False)
    _steps: Steps | None = field(default=None, init=False)
    _log_upper_bound: float = field(default=float("inf"), init=False)
    reduction, foresees = "add_variables", True

    @property
    def tree(self) -> BucketTree:
        return self.part.tree(self.orders[self.order_name], self.i_bound)

    @property
    def may_be_guided(self) -> bool:
        """With several modes, the beliefs of one would hide the rest."""
        return self.part.fixed_points.weighty == 1 or not any(mode.settled for mode in self.part.fixed_points.modes)

    @property
    def detail(self) -> str:
        words = [f"{self.order_name} order"]
        if self.tree.splits:
            kind = f"Hölder exponent {self.exponent:g}" if self.exponent else "guided by beliefs"
            words.append(f"i-bound {self.i_bound:,} entries, {kind}")
        elif len(self.tree.buckets):
            words.append("full look-ahead on tables")
        if self.part.model.sums:
            words.append(f"look-ahead on sums to the power {self.sum_power:g}")
        if not self.believes:
            words.append("by maximum entropy" if self.part.has_margins else "by Hölder weights")
        return ", ".join(words)

    @property
    def first_work(self) -> tuple[float, float]:
        model, terms = self.part.lifted.model, len(self.part.lifted.factors.sites.terms.rows)
        work = 3.0 * (len(self.tree.buckets) + terms) + float(model.sizes.sum()) + 1.5 * model.variable_count
        return 1e6 + ENTRY_WORK * self.tree.entries + 1500.0 * model.variable_count, LANES * work

    @property
    def bounds(self) -> tuple[Check, ...]:
        lower = Check("mean field", "lower", self.part.fixed_points.log_lower_bound - self.part.rounding)
        return lower, Check("weighted mini-buckets", "upper", self._log_upper_bound + self.part.rounding)

    def plan(self, beliefs: Beliefs, whole: bool = False) -> JoinPlan:
        part, target = self.part, self.part.lifted
        slopes = {number: (1 - self.sum_power) * slope for number, slope in (part.slopes or {}).items()}
        tilted = replace(beliefs, log_tilts=self.sum_power * beliefs.log_tilts + tilts_of(target, slopes))
        steps = (whole and self._steps) or eliminate(target, self.tree, tilted, self.exponent, part.clock)
        self._steps = steps
        whole = whole or self.query.reads_states or self.query.names_chain or bool(target.model.compiled)
        kept = None if whole else part.fixed_points.markers
        powers = np.full(len(target.model.sums), self.sum_power)
        shared = None if self.believes or part.has_margins else sharers(target.model)
        if not self.believes:
            powers[part.unruly_sums] = 1
        plan = plan_joining(target, self.tree, steps, beliefs, powers, slopes, kept, shared)
        if (self.exponent or not self.tree.splits) and not powers.any() and target.model.is_bounded:
            self._log_upper_bound = plan.log_foreseen
        return plan

    @property
    def beliefs(self) -> Beliefs:
        return self.part.fixed_points.central if self.believes else self.part.convex_beliefs

    def path(self, effort: float) -> Path:
        self._prepared = self._prepared or join_path(self.part, self.query, self.plan(self.beliefs))
        return self._prepared.with_tiles(effort)

    def with_states(self, effort: float) -> Path:
        """The same path, ending with whole states whatever was asked for."""
        return join_path(self.part, self.query, self.plan(self.beliefs, whole=True)).with_tiles(effort)

    def release(self) -> None:
        if self.tree.entries > TUNING.most_entries / 40:
            self._prepared = self._steps = None

    def enlarged(self, most_entries: float = TUNING.most_entries) -> "AddVariables | None":
        """With the next i-bound that makes a difference."""
        i_bound, growth, tree = self.i_bound, 8, self.tree
        while tree.splits and i_bound < most_entries and growth > 1:
            larger = replace(self, i_bound=max(i_bound * growth, TUNING.first_i_bound))
            if larger.tree.entries > most_entries:
                growth //= 2
            elif larger.tree.splits < 0.97 * tree.splits or larger.tree.entries > 2 * tree.entries:
                return larger
            else:
                i_bound = larger.i_bound
        return None

    def neighbours(self) -> list[Candidate]:
        near = [self.enlarged(), *(replace(self, order_name=name) for name in self.orders)]
        if self.tree.splits:
            exponents = [exponent for exponent in TUNING.holder_exponents if exponent or self.may_be_guided]
            place = exponents.index(self.exponent)
            near += [replace(self, exponent=exponent) for exponent in exponents[max(0, place - 1) : place + 2]]
        if self.part.sums_overlap or (self.part.slopes and self.part.blurs_sums):
            near += [replace(self, sum_power=power) for power in TUNING.sum_powers]
        return [other for other in near if other and other.tree.entries <= TUNING.most_entries]
