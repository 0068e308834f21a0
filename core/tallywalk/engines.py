"""Every engine, by name. Of two that are equally due, the earlier has its turn first."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tallywalk.bounds import beam, mean_field, mini_buckets
from tallywalk.budget import TooCostly
from tallywalk.certify import bounded_weights, checked_draws, gamma_scheme, independent, sampling, sandwich
from tallywalk.clock import Stopped
from tallywalk.contract.extension import Engine
from tallywalk.contract.registry import registry
from tallywalk.errors import Inconclusive, SpecError
from tallywalk.exact import counting
from tallywalk.sampling import curve, levels, naive, particles
from tallywalk.solver.evidence import Evidence
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query

ENGINES = {
    **counting.ENGINES,
    "mean field": mean_field.engine,
    "weighted mini-buckets": mini_buckets.engine,
    "beam search": beam.engine,
    "particles": particles.engine,
    "curve": curve.engine,
    "tilted counts": levels.engine,
    "independent samples": independent.engine,
    "certified independent samples": independent.certified_engine,
    "plain Monte Carlo": naive.engine,
    "tilting": gamma_scheme.engine,
    "the sandwich": sandwich.engine,
    "perfect sampling": sampling.engine,
    "bounded weights": bounded_weights.engine,
    "checked draws": checked_draws.engine,
    "certified checked draws": replace(checked_draws.engine, guarantee="certified"),
}


def engines(no_exact: bool) -> dict[str, Engine]:
    """With plugins' too. Independent variables are where every path starts, so they are always counted exactly."""
    supplied = {name: replace(one, start=partial(_vetted, name, one)) for name, one in registry().engines.items()}
    kept = (ENGINES | {f"the engine {name}": engine for name, engine in supplied.items()}).items()
    return {
        name: one for name, one in kept if not no_exact or one.guarantee != "exact" or name == "independent variables"
    }


def _vetted(name: str, engine: Engine, part: Part, query: Query) -> Iterator[Evidence]:
    try:
        for evidence in engine.start(part, query):
            if not isinstance(evidence, Evidence):
                raise TypeError(f"it yielded {type(evidence).__name__}, not tallywalk.Evidence")
            if evidence.guarantee not in (None, engine.guarantee, engine.guarantee == "exact" and "certified"):
                raise ValueError(f"it gave an answer as {evidence.guarantee}, but its guarantee is {engine.guarantee}")
            counts = "z" in engine.answers and not query.samples
            needed = ["log_z"] * counts + ["interval"] * (counts and evidence.guarantee != "exact")
            needed += ["states"] * bool(query.samples) + sorted(query.questions & {"marginals", "by"})
            if evidence.guarantee and (missing := [field for field in needed if getattr(evidence, field) is None]):
                raise ValueError(f"its answer has no {missing[0]}")
            yield evidence
    except (Inconclusive, SpecError, Stopped, TooCostly):
        raise
    except Exception as error:
        raise SpecError(f"the engine {name!r} failed: {error!r}") from None
