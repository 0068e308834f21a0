"""One request to count, with every choice settled that the spec or the options make."""

from dataclasses import dataclass

from tallywalk.compiler.grounding import Grounded
from tallywalk.compiler.spec import Spec
from tallywalk.estimators.observables import Observables
from tallywalk.estimators.runner import Runner
from tallywalk.reductions.context import Context


@dataclass(frozen=True, eq=False)
class Job:
    """`estimator` is None where nobody named one. `context` holds the seed, clock, device and proposal."""

    spec: Spec
    grounded: Grounded
    context: Context
    runner: Runner
    epsilon: float
    delta: float
    reduction: str = "auto"
    estimator: str | None = None

    @property
    def observables(self) -> Observables:
        return {name: observable.evaluate for name, observable in self.grounded.observables.items()}

    @property
    def names_method(self) -> bool:
        """Whether the user asked for a particular way of sampling, which must then be what runs."""
        on_device = self.context.device.name != "cpu"
        return self.reduction != "auto" or self.estimator is not None or self.context.names_chain or on_device
