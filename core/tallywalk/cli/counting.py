"""`count`."""

import json

import typer

import tallywalk
from tallywalk.cli import options
from tallywalk.options import TIME_LIMIT


def count(
    spec: options.SpecPath,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    reduction: options.ReductionName = None,
    chain: options.Chain = None,
    estimator: options.Estimator = None,
    certify: options.Certify = False,
    time_limit: options.TimeLimit = TIME_LIMIT,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
    curve: options.Curve = None,
    as_json: options.Json = False,
) -> None:
    """Estimate Z, with an interval."""
    result = tallywalk.load(spec, **options.params_of(settings)).count(
        epsilon=epsilon, delta=delta, seed=seed, reduction=reduction, chain=chain, estimator=estimator,
        certify=certify, time_limit=time_limit, jobs=jobs, device=device, curve=curve,
    )  # fmt: skip
    print(json.dumps(result.to_json()))
    raise typer.Exit(0 if result.status == "ok" else 3)


def exact(
    spec: options.SpecPath,
    settings: options.Settings = None,
    time_limit: options.TimeLimit = TIME_LIMIT,
    as_json: options.Json = False,
) -> None:
    """Compute Z without sampling, if that is affordable."""
    result = tallywalk.load(spec, **options.params_of(settings)).exact(time_limit=time_limit)
    print(json.dumps(result.to_json()))
    raise typer.Exit(0 if result.status == "ok" else 3)
