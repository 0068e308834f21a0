"""The built-in problems, readers, moves and factors."""

from pathlib import Path

from tallywalk import hookimpl


@hookimpl
def tallywalk_problems() -> dict[str, Path]:
    return {spec.parent.name: spec for spec in Path(__file__).parent.glob("*/spec.yaml")}
