"""`--curve PARAM`: ln Z and the observables at every stage of one run of `vary`.

The stages are the spec's `vary` values if it has them for this parameter. Otherwise pilots split the way from 0 to the
parameter's value until every step has even weights, which crowds the stages where the law changes fastest.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from tallywalk.compiler.expressions.source import show, suggest
from tallywalk.compiler.grounding import Observable, ground
from tallywalk.errors import Inconclusive, SpecError
from tallywalk.estimators.checks import rounding_error
from tallywalk.estimators.forward import count_forward
from tallywalk.estimators.job import Job
from tallywalk.estimators.observables import Observables
from tallywalk.estimators.statistics import student_quantile
from tallywalk.exact import find_state
from tallywalk.ladder_estimators.pooled import PooledEstimator
from tallywalk.ladders.burn_in import SEARCH_WORK, plan_burn_in
from tallywalk.ladders.descent import plan_descent
from tallywalk.ladders.embedding import Embedding
from tallywalk.ladders.model_ladder import ModelLadder, Rung
from tallywalk.ladders.vary import blaming, distinct, exact_base, log_base_of, rung_at, spec_at
from tallywalk.model import Model
from tallywalk.model.factors import Array
from tallywalk.options import CountOptions
from tallywalk.reductions.context import Context, generator
from tallywalk.result import CurvePoint, Result

FIRST_STEPS = 16
EVEN_VARIANCE = 0.6  # of one step's weights, relative
MOST_PIECES = 6  # that one round makes of a step
MOST_ROUNDS = 40
BASE_SHARE = 0.5  # of epsilon, where Z at the first value has to be estimated too


def count_curve(job: Job, options: CountOptions) -> Result:
    name, params = options.curve or "", job.spec.params
    if name not in params:
        hint = suggest(name, params, "The params are") or "This spec has no params."
        raise SpecError(f"there is no param {show(name)} for the curve", hint=hint)
    if (
        options.certify
        or options.reduction not in (None, "auto", "vary")
        or options.estimator not in (None, "particles")
    ):
        raise SpecError("a curve is made by the reduction vary and the estimator particles, and cannot be certified")
    return CurveEstimator(job, name).estimate()


class CurveEstimator(PooledEstimator):
    """`values` are those of the ladder's rungs, and `empty` the earlier ones, at which Z is 0."""

    def __init__(self, job: Job, name: str) -> None:
        super().__init__(job, "vary")
        choice = job.spec.reduction
        self.param, self.empty, self._base_error = name, list[Any](), 0.0
        self.declared = choice.options if choice.kind == "vary" and choice.options["param"] == name else {}
        self.values = distinct(self.declared.get("values", [job.spec.params[name]]))
        self._rung = cache(lambda value: rung_at(job.spec, job.context, name, value, clustered=True))
        for value in self.values:
            if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
                raise SpecError(f"a curve needs a param that is a finite number, but {name} is {show(value)}")
        if not self.declared and not self.values[0]:
            raise SpecError(f"the curve runs from 0 to the value of {name}, which is 0", hint="Change it with --set.")

    @cached_property
    def ladder(self) -> ModelLadder:
        with blaming(f"the curve over {self.param}: ", self.job.spec.reduction.place if self.declared else None):
            ladder = self._ladder() if self.declared else self._place_stages()
            given = self.declared.get("base")
            known = log_base_of(ladder, self.context, given) if given else exact_base(ladder, self.context)
            ladder.log_base = self._estimate_base(ladder.rungs[0]) if known is None else known
        if ladder.log_base == -math.inf:
            raise SpecError(f"the curve cannot start at '{ladder.labels[0]}', where Z is 0")
        return ladder

    @property
    def base_error(self) -> float:
        return self._base_error

    @cached_property
    def observed(self) -> Mapping[int, Observables]:
        """An observable may read the parameter, so each stage grounds its own."""
        spec, observed = self.job.spec, {}
        for rung, label in enumerate(self.ladder.labels if self.job.observables else ()):
            with blaming(f"with {label}, "):
                staged = spec_at(spec, self.param, self.values[min(rung, len(self.values) - 1)])
                bare = replace(staged, outline=replace(staged.outline, initial=(), sections={}))
                found = ground(bare, self.context.clock.check).observables
            observed[rung] = {
                name: partial(_evaluate, one, self.ladder.rungs[rung].embedding) for name, one in found.items()
            }
        return observed

    def result(self, count: int) -> Result:
        """Dividing delta among the stages makes the band hold at all of them at once."""
        log_zs, errors = self.log_zs(count)
        share = self.job.delta / len(log_zs)
        reaches = np.maximum(errors * student_quantile(count - 1, 1 - share / 2), rounding_error(self.context))
        found = self.averages(self.job.delta)
        points = [CurvePoint(float(value), -math.inf, -math.inf, -math.inf) for value in self.empty]
        for rung, (value, log_z, reach) in enumerate(zip(self.values, log_zs.tolist(), reaches.tolist())):
            points.append(CurvePoint(float(value), log_z, log_z - reach, log_z + reach, found.get(rung, {})))
        return replace(super().result(count), curve=tuple(points), curve_param=self.param)

    def _ladder(self) -> ModelLadder:
        return ModelLadder([self._rung(value) for value in self.values], self.context.clock)

    def _place_stages(self) -> ModelLadder:
        self.values = self._divide(0, self.values[-1], FIRST_STEPS)
        rng, clock = generator(self.context.seed, "empty stages"), self.context.clock
        while find_state(self._rung(self.values[0]).model, rng, SEARCH_WORK, clock).exhausted:
            self.empty.append(self.values.pop(0))
            if not self.values:
                raise Inconclusive("Z is 0 at every value")
        for _ in range(MOST_ROUNDS):
            clock.report("placing the stages")
            ladder, finer = self._ladder(), self.values[:1]
            for (start, stop), variance in zip(pairwise(self.values), self._variances(ladder)):
                pieces = math.sqrt(math.log1p(variance) / math.log1p(EVEN_VARIANCE))
                finer += self._divide(start, stop, math.ceil(min(1.2 * pieces, MOST_PIECES)) if pieces > 1 else 1)[1:]
            if len(finer) == len(self.values):
                return ladder
            self.values = finer
        return self._ladder()

    def _variances(self, ladder: ModelLadder) -> list[float]:
        """Of each step's weights; 0 for a step that the pilot did not live to reach."""
        variances = [0.0] * ladder.top
        for rungs in ladder.descents():
            burn_in = plan_burn_in(ladder, rungs[0], self.context, self.job.grounded.initial)
            for pair, variance in zip(pairwise(rungs), plan_descent(burn_in, rungs, self.context, 1).variances):
                variances[min(pair)] = variance
        return variances

    def _divide(self, start: Any, stop: Any, pieces: int) -> list[Any]:
        """The two ends, and short decimals or whole numbers about evenly between them."""
        places = max(0, 2 - math.floor(math.log10(abs(stop - start) / pieces)))
        inner = np.linspace(start, stop, pieces + 1)[1:-1].tolist()
        rounded = (round(value) if self._is_whole else round(value, min(places, 14)) for value in inner)
        return [start, *(value for value in dict.fromkeys(rounded) if value not in (start, stop)), stop]

    @cached_property
    def _is_whole(self) -> bool:
        """Whether the parameter counts something: a half is then an error, or changes nothing."""
        own = self.job.spec.params[self.param]
        if not isinstance(own, int):
            return False
        try:
            half, below, whole = (_contents(self._rung(value).model) for value in (own - 0.5, own - 1, own))
        except SpecError:
            return True
        return half in (below, whole)

    def _estimate_base(self, first: Rung) -> float:
        job, seed = self.job, int(generator(self.context.seed, "base").integers(2**62))
        context = Context(first.model, seed, self.context.clock, device=self.context.device)
        grounded = replace(job.grounded, model=first.model, observables={})
        base = count_forward(Job(job.spec, grounded, context, job.runner, BASE_SHARE * job.epsilon, job.delta))
        self.steps += base.steps
        if base.status != "ok" or base.log_z is None or base.log_z_high is None:
            raise Inconclusive(f"{base.reason}, at '{first.label}'")
        if base.guarantee != "exact":
            self._base_error = (base.log_z_high - base.log_z) / student_quantile(10**6, 1 - job.delta / 4)
        return base.log_z


def _evaluate(observable: Observable, embedding: Embedding | None, states: Array) -> Array:
    return observable.evaluate(embedding.own_states(states) if embedding else states)


def _contents(model: Model) -> list[Any]:
    """Enough to tell apart the models of one spec."""
    arrays = [*model.tables.arrays, *(factor.log_weights for factor in model.sums)]
    arrays += [array for call in model.compiled for array in (call.data.ints, call.data.reals)]
    bounds = [(factor.low, factor.high) for factor in model.sums]
    return [model.log_constant, bounds, *(array.tobytes() for array in arrays if array is not None)]
