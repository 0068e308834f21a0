"""`--curve PARAM`: ln Z and the observables at every stage of one run of `vary`.

The stages are the spec's `vary` values if it has them for this parameter. Otherwise pilots split the way from its start
to the parameter's value until every step has even weights, which crowds the stages where the law changes fastest.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from tallywalk.compiler.expressions.source import show, suggest
from tallywalk.compiler.grounding import Grounded, ground
from tallywalk.compiler.spec import Spec
from tallywalk.contract.extension import Engine
from tallywalk.errors import Inconclusive, SpecError
from tallywalk.exact import find_state
from tallywalk.model.components import contents
from tallywalk.paths.burn_in import SEARCH_WORK, plan_start
from tallywalk.paths.descent import Descents, descend
from tallywalk.paths.model_stages import ModelStages
from tallywalk.paths.path import Action
from tallywalk.paths.readings import Observe
from tallywalk.paths.replicas import Replicas
from tallywalk.paths.vary import blaming, distinct, exact_base, law_at, log_base_of, spec_at
from tallywalk.result import Average, CurvePoint, Derived, plain_number
from tallywalk.sampling.averages import Moments
from tallywalk.sampling.particles import estimate_by
from tallywalk.sampling.race import Race
from tallywalk.sampling.rivals import Rivals
from tallywalk.sampling.tails import Tails
from tallywalk.solver.answer import result_of
from tallywalk.solver.evidence import Evidence, Turns
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.solver.statistics import reach
from tallywalk.solver.turns import Solver
from tallywalk.tuning import TUNING

FIRST_STEPS = 16
EVEN_VARIANCE = 0.6  # of one step's weights, relative
MOST_PIECES = 6  # that one round makes of a step
MOST_ROUNDS = 40


def start(part: Part, query: Query) -> Turns:
    assert query.spec and query.curve
    curve = Curve(part, query, query.spec, query.curve)
    with blaming(f"the curve over {curve.param}: ", query.spec.reduction.place if curve.declared else None):
        stages, given = curve.stages() if curve.declared else curve.place_stages(), curve.declared.get("base")
        known = log_base_of(stages, part, given) if given else exact_base(stages, part, TUNING.cheap_work)
        stages.log_base, base_error = _estimate_base(stages, query) if known is None else (known, 0.0)
    if stages.log_base == -math.inf:
        raise SpecError(f"the curve cannot start at '{stages.labels[0]}', where Z is 0")
    candidate = Descents(part, query, stages, "vary", curve.observed(stages), base_error)
    yield from estimate_by(Race(query, [candidate], []), Rivals(part, query), curve.with_points)


engine = Engine(start, "empirical", ("z", "observables", "marginals", "curve"), "particles")


def _estimate_base(stages: ModelStages, query: Query) -> tuple[float, float]:
    """ln Z at the first stage, to half of epsilon, and its standard error."""
    plain = replace(query.unconstrained("auto"), epsilon=query.epsilon / 2, seed=query.seed + 1)
    base = result_of(Solver(stages.model(0), plain).solve())
    if base.status != "ok" or base.log_z is None or base.log_z_high is None:
        raise Inconclusive(f"{base.reason}, at '{stages.labels[0]}'")
    return base.log_z, (base.log_z_high - base.log_z) / reach(TUNING.first_look, query.delta)


class Curve:
    """`values` are those of the stages, and `empty` the earlier ones, at which Z is 0."""

    def __init__(self, part: Part, query: Query, spec: Spec, name: str) -> None:
        if name not in spec.params:
            hint = suggest(name, spec.params, "The params are") or "This spec has no params."
            raise SpecError(f"there is no param {show(name)} for the curve", hint=hint)
        self.part, self.query, self.spec, self.param, self.empty = part, query, spec, name, list[Any]()
        choice = spec.reduction
        is_declared = choice.kind == "vary" and choice.options["param"] == name and query.curve_from is None
        self.declared, self.first = choice.options if is_declared else {}, plain_number(query.curve_from or 0)
        self.values = distinct(self.declared.get("values", [spec.params[name]]))
        self._grounded: dict[int, Grounded] = {}  # by stage
        self._law = cache(lambda value: law_at(spec, part, query, name, value, clustered=True))
        for value in self.values:
            if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
                raise SpecError(f"a curve needs a param that is a finite number, but {name} is {show(value)}")
        if not self.declared and self.values[0] == self.first:
            cause = f"the curve runs from {self.first} to the value of {name}, which is {self.first}"
            raise SpecError(cause, hint="Change it with --set, or the start with --curve-from.")

    def stages(self) -> ModelStages:
        return ModelStages([self._law(value) for value in self.values], self.part.clock)

    def observed(self, stages: ModelStages) -> Mapping[int, list[Action]]:
        """An observable may read the parameter, so each stage grounds its own."""
        observed: dict[int, list[Action]] = {}
        for stage, law in enumerate(stages.laws[:-1] if self.query.observables else ()):
            with blaming(f"with {law.label}, "):
                staged = spec_at(self.spec, self.param, self.values[stage])
                bare = replace(staged.outline, constraints=(), weights=(), probabilities=(), initial=(), sections={})
                own = self._grounded[stage] = ground(replace(staged, outline=bare), self.part.clock.check)
            own_states = law.embedding.own_states if law.embedding else None
            observed[stage] = [Observe(own.observables, stages.shape.rows, stage, self.query.derived_from, own_states)]
        return observed

    def with_points(self, replicas: Replicas, answer: Evidence) -> Evidence:
        """Dividing delta among the stages makes the band hold at all of them at once."""
        log_zs = replicas.log_means.tolist()
        reaches = replicas.half_widths(min(1, 2 / len(log_zs)) * self.query.delta).tolist()
        points = [CurvePoint(float(value), -math.inf, -math.inf, -math.inf) for value in self.empty]
        for stage, (value, log_z, half) in enumerate(zip(self.values, log_zs, reaches)):
            points.append(CurvePoint(float(value), log_z, log_z - half, log_z + half, *self._read(replicas, stage)))
        points[-1] = replace(points[-1], observables=answer.observables, derived=answer.derived)
        return replace(answer, curve=tuple(points))

    def _read(self, replicas: Replicas, stage: int) -> tuple[dict[str, Average], dict[str, Derived]]:
        own = self._grounded.get(stage)
        if not (own and (moments := Moments.read(replicas, stage, own.observables))):
            return {}, {}
        return moments.averages(), moments.derived(own.derived, Tails(replicas, stage).reaches(moments, assumed=True))

    def place_stages(self) -> ModelStages:
        self.values = self._divide(self.first, self.values[-1], FIRST_STEPS)
        rng, clock = self.part.generator("empty stages"), self.part.clock
        while find_state(self._law(self.values[0]).model, rng, SEARCH_WORK, clock).exhausted:
            self.empty.append(self.values.pop(0))
            if not self.values:
                raise Inconclusive("Z is 0 at every value")
        for _ in range(MOST_ROUNDS):
            clock.report("placing the stages")
            stages, finer = self.stages(), self.values[:1]
            for (start, stop), variance in zip(pairwise(self.values), self._variances(stages)):
                pieces = math.sqrt(math.log1p(variance) / math.log1p(EVEN_VARIANCE))
                finer += self._divide(start, stop, math.ceil(min(1.2 * pieces, MOST_PIECES)) if pieces > 1 else 1)[1:]
            if len(finer) == len(self.values):
                return stages
            self.values = finer
        return self.stages()

    def _variances(self, stages: ModelStages) -> list[float]:
        """Of each step's weights; 0 for a step that the pilot did not live to reach."""
        variances = [0.0] * len(stages.inverted)
        for visits in stages.descents():
            descent = descend(
                stages, visits, plan_start(stages, visits[0], self.part, self.query), self.part, self.query, 1
            )
            for pair, variance in zip(pairwise(visits), descent.variances):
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
        own = self.spec.params[self.param]
        if not isinstance(own, int):
            return False
        try:
            half, below, whole = (contents(self._law(value).model) for value in (own - 0.5, own - 1, own))
        except SpecError:
            return True
        return half in (below, whole)
