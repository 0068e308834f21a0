"""`vary`, in which a parameter takes each of its values in turn, and a plugin's reduction, which gives the Models."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.grounding import ground_model
from tallywalk.compiler.spec import Spec
from tallywalk.contract.registry import registry
from tallywalk.errors import Place, SpecError
from tallywalk.exact import count_exactly, find_state
from tallywalk.model import Model
from tallywalk.paths.burn_in import SEARCH_WORK
from tallywalk.paths.model_stages import Law, ModelStages
from tallywalk.paths.stages import Stages
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query
from tallywalk.tuning import TUNING

AGREEMENT = 1e-6  # in ln Z


def vary(part: Part, query: Query) -> Stages:
    if not (spec := query.spec) or spec.reduction.kind != "vary":
        raise SpecError("vary needs 'param' and 'values'", hint="Give them under `reduction` in the spec.")
    options = spec.reduction.options
    with blaming("", spec.reduction.place):
        laws = [law_at(spec, part, query, options["param"], value) for value in distinct(options["values"])]
        stages = ModelStages(laws, part.clock)
        stages.log_base = log_base_of(stages, part, options.get("base"))
    return stages


def distinct(values: Sequence[Any]) -> list[Any]:
    """A number that repeats would only add a ratio of 1."""
    runs = groupby(values, lambda value: value if isinstance(value, int | float) else id(value))
    return [list(run)[-1] for _, run in runs]


def spec_at(spec: Spec, name: str, value: Any) -> Spec:
    return spec if value is spec.params[name] else spec.with_params(**{name: {"data": value}})


def law_at(spec: Spec, part: Part, query: Query, name: str, value: Any, clustered: bool = False) -> Law:
    label = f"{name} = {show(value)}"
    with blaming(f"with {label}, "):
        staged = spec_at(spec, name, value)
        model = part.model if staged is spec else ground_model(staged, part.clock.check)
    return Law.of(label, model, part, query, clustered)


def from_plugin(part: Part, query: Query) -> Stages:
    name, own = query.reduction, query.spec and query.spec.reduction
    options, place = (own.options, own.place) if own and own.kind == name else ({}, None)
    with blaming(f"the reduction {name!r}: ", place):
        try:
            models = list(registry().reductions.require(name).stages(part.model, options))
        except SpecError:
            raise
        except Exception as error:
            raise SpecError(f"stages failed: {error!r}") from None
        if not all(isinstance(model, Model) for model in models):
            raise SpecError("stages must return a sequence of Models")
        for number, model in enumerate(models):
            _require_well_formed(f"stage {number}", model)
        laws = [Law.of(f"stage {number}", model, part, query) for number, model in enumerate([*models, part.model])]
        stages = ModelStages(laws, part.clock)
        stages.log_base = log_base_of(stages, part, None, "Start from a model whose variables are independent.")
    return stages


def exact_base(stages: ModelStages, part: Part, budget: float) -> float | None:
    if stages.free:
        return stages.free.log_free_z
    exact = count_exactly(stages.model(0), budget, part.clock)
    return exact.log_z if exact else None


def log_base_of(stages: ModelStages, part: Part, given: float | None, hint: str = "Give it as `base`.") -> float:
    """ln Z of the first stage. One that the spec gives is checked where that is quick."""
    first, computed = stages.labels[0], exact_base(stages, part, TUNING.rival_work if given else 3 * TUNING.cheap_work)
    for stage in (descent[-1] for descent in stages.descents()):  # if any stage is empty, so is one of these
        if find_state(stages.model(stage), part.generator("empty"), SEARCH_WORK, part.clock).exhausted:
            raise SpecError(f"Z is 0 at the stage '{stages.labels[stage]}'", hint="Every stage needs a valid state.")
    if given is None:
        if computed is None:
            raise SpecError(f"Z at the first stage, '{first}', is too costly to compute exactly", hint=hint)
        return computed
    if computed is not None and abs(computed - math.log(given)) > AGREEMENT * max(1.0, abs(computed)):
        cause = f"base has the logarithm {math.log(given):.8g}, but ln Z at '{first}' is {computed:.8g}"
        raise SpecError(cause, hint="Correct `base`, or leave it out.")
    return math.log(given) if computed is None else computed


@contextmanager
def blaming(prefix: str, place: Place | None = None) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise SpecError(prefix + error.cause, error.place or place, error.hint) from None


def _require_well_formed(label: str, model: Model) -> None:
    """The kernels trust a Model's shapes, so a plugin's are checked first."""
    for tables in (model.tables, *(factor.terms for factor in model.sums)):
        for scope, array in tables:
            known = all(0 <= variable < model.variable_count for variable in scope) and len(set(scope)) == len(scope)
            if not scope or not known or array.shape != tuple(model.sizes[list(scope)]):
                raise SpecError(f"{label} has a table on {scope} that does not fit those variables")
        if not all((array < math.inf).all() for array in tables.arrays):
            raise SpecError(f"{label} has a log weight that is NaN or +inf")
    for factor in model.sums:
        weights = factor.log_weights
        if any(array.dtype.kind != "i" for array in factor.terms.arrays):
            raise SpecError(f"{label} has a Sum whose terms are not integers")
        if weights is not None and not (len(weights) == factor.high - factor.low + 1 and (weights < math.inf).all()):
            raise SpecError(f"{label} has a Sum without one log weight, below +inf, for each total")
    if not all(0 <= variable < model.variable_count for call in model.compiled for variable in call.variables):
        raise SpecError(f"{label} has a compiled factor on a variable that does not exist")
    if not model.log_constant < math.inf:
        raise SpecError(f"{label} has a log_constant that is NaN or +inf")
