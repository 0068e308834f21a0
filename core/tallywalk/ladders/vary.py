"""`vary`, in which a parameter takes each of its values in turn, and a plugin's reduction, which gives the Models."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from tallywalk.compiler.expressions.source import show
from tallywalk.compiler.grounding import ground_model
from tallywalk.compiler.spec import Spec
from tallywalk.contract.registry import registry
from tallywalk.errors import Place, SpecError
from tallywalk.exact import count_exactly, find_state
from tallywalk.ladders.burn_in import SEARCH_WORK
from tallywalk.ladders.model_ladder import ModelLadder, Rung
from tallywalk.model import Model
from tallywalk.reductions.context import Context, generator

BASE_WORK = 5e9  # for Z of the first stage
CHECKING_WORK = 2e8  # for the same, where the spec gives it
AGREEMENT = 1e-6  # in ln Z


def vary(spec: Spec, context: Context) -> ModelLadder:
    choice = spec.reduction
    if choice.kind != "vary":
        raise SpecError("vary needs 'param' and 'values'", hint="Give them under `reduction` in the spec.")
    name, values = choice.options["param"], distinct(choice.options["values"])
    with blaming("", choice.place):
        ladder = ModelLadder([rung_at(spec, context, name, value) for value in values], context.clock)
        ladder.log_base = log_base_of(ladder, context, choice.options.get("base"))
    return ladder


def distinct(values: Sequence[Any]) -> list[Any]:
    """A number that repeats would only add a ratio of 1."""
    runs = groupby(values, lambda value: value if isinstance(value, int | float) else id(value))
    return [list(run)[-1] for _, run in runs]


def spec_at(spec: Spec, name: str, value: Any) -> Spec:
    return spec if value is spec.params[name] else spec.with_params(**{name: {"data": value}})


def rung_at(spec: Spec, context: Context, name: str, value: Any, clustered: bool = False) -> Rung:
    label = f"{name} = {show(value)}"
    with blaming(f"with {label}, "):
        staged = spec_at(spec, name, value)
        model = context.model if staged is spec else ground_model(staged, context.clock.check)
    return Rung.of(label, model, context, clustered)


def from_plugin(name: str, options: Mapping[str, Any], place: Place | None, context: Context) -> ModelLadder:
    with blaming(f"the reduction {name!r}: ", place):
        try:
            models = list(registry().reductions.require(name).stages(context.model, options))
        except SpecError:
            raise
        except Exception as error:
            raise SpecError(f"stages failed: {error!r}") from None
        if not all(isinstance(model, Model) for model in models):
            raise SpecError("stages must return a sequence of Models")
        for number, model in enumerate(models):
            _require_well_formed(f"stage {number}", model)
        rungs = [Rung.of(f"stage {number}", model, context) for number, model in enumerate([*models, context.model])]
        ladder = ModelLadder(rungs, context.clock)
        ladder.log_base = log_base_of(ladder, context, None, "Start from a model whose variables are independent.")
    return ladder


def exact_base(ladder: ModelLadder, context: Context, budget: float = BASE_WORK) -> float | None:
    if ladder.free:
        return ladder.free.log_free_z
    exact = count_exactly(ladder.model(0), budget, context.clock)
    return exact.log_z if exact else None


def log_base_of(ladder: ModelLadder, context: Context, given: float | None, hint: str = "Give it as `base`.") -> float:
    """ln Z of the first rung. One that the spec gives is checked where that is quick."""
    first, computed = ladder.labels[0], exact_base(ladder, context, CHECKING_WORK if given else BASE_WORK)
    for rung in (descent[-1] for descent in ladder.descents()):  # if any rung is empty, so is one of these
        if find_state(ladder.model(rung), generator(context.seed, "empty"), SEARCH_WORK, context.clock).exhausted:
            raise SpecError(f"Z is 0 at the stage '{ladder.labels[rung]}'", hint="Every stage needs a valid state.")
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
