"""The arguments and options that several commands share."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from tallywalk.options import CHAINS, DELTA, DEVICES, EPSILON, ESTIMATORS, CountOptions

FORMATS = ("text", "json", "competition")
SpecPath = Annotated[Path, Argument(metavar="SPEC", help="A YAML spec, or a .cnf, .uai or .bif file.", readable=False)]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Replace a param of the spec. May be repeated.")
]
EvidenceFile = Annotated[
    Path | None, Option("--evidence", metavar="FILE", help="The evidence for a .uai or .bif file.", readable=False)
]
AllowFiles = Annotated[
    list[Path] | None, Option("--allow-files", metavar="DIR", help="Let a spec read files there too. May be repeated.")
]
Epsilon = Annotated[
    float | None, Option("--epsilon", help=f"The relative error to aim for.  [default: the spec's, or {EPSILON}]")
]
Delta = Annotated[float | None, Option("--delta", help=f"The chance of missing it.  [default: the spec's, or {DELTA}]")]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="The same seed gives the same result.")]
ReductionName = Annotated[
    str | None,
    Option(
        "--reduction", metavar="KIND", help="auto, add_constraints, add_variables, pin, anneal, vary, or a plugin's."
    ),
]
Chain = Annotated[str | None, Option("--chain", metavar="|".join(CHAINS), help="The Markov chain.")]
Estimator = Annotated[str | None, Option("--estimator", metavar="KIND", help=f"{', '.join(ESTIMATORS)}.")]
Certify = Annotated[bool, Option("--certify", help="Answer with a theorem behind it, or say why there is none.")]
NoExact = Annotated[bool, Option("--no-exact", help="Use no exact engine, so that the samplers can be measured.")]
TimeLimit = Annotated[float, Option("--time-limit", metavar="SECONDS", help="Then stop, and print what is known.")]
Jobs = Annotated[int | None, Option("--jobs", metavar="N", help="Cores to use.  [default: all]")]
Device = Annotated[str, Option("--device", metavar="|".join(DEVICES), help="Where the particles move.")]
Curve = Annotated[
    str | None, Option("--curve", metavar="PARAM", help="Also give ln Z along this param, up to its value.")
]
CurveFrom = Annotated[float | None, Option("--curve-from", metavar="VALUE", help="Where it starts.  [default: 0]")]
Given = Annotated[
    list[str] | None, Option("--given", metavar="EXPRESSION", help="One more constraint. May be repeated.")
]
Marginals = Annotated[bool, Option("--marginals", help="Also give each variable's law.")]
By = Annotated[str | None, Option("--by", metavar="OBSERVABLE", help="Also give Z for each value of it.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Spread the work over a Dask cluster.")]
Plot = Annotated[Path | None, Option("--plot", metavar="FILE", help="Draw a picture, as .png or .svg.")]
Format = Annotated[
    str, Option("--format", metavar="|".join(FORMATS), help="competition: as for the contest of a .cnf or .uai file.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def count_options(context: Context) -> dict[str, Any]:
    """Every field of CountOptions, from the command's parameter of the same name."""
    return {field.name: context.params[field.name] for field in fields(CountOptions)}


def params_of(settings: list[str] | None, evidence: Path | None = None) -> dict[str, Any]:
    """The params that `--set` and `--evidence` give. Of two values for one name, the later counts."""
    from tallywalk.compiler.spec import parse_setting

    return dict(map(parse_setting, settings or ())) | ({"evidence": evidence} if evidence else {})
