"""Write a spec to a file, ground it, and weigh every state."""

import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest

from random_models import all_states
from tallywalk import SpecError
from tallywalk.compiler.grounding import ground
from tallywalk.compiler.spec import load_spec


def load(text, **params):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spec.yaml")
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return load_spec(path, params)


def grounded(text, **params):
    return ground(load(text, **params))


def refusal(text, **params):
    with pytest.raises(SpecError) as caught:
        grounded(text, **params)
    return caught.value


def z_of(model):
    return float(np.exp(model.log_weights(all_states(model))).sum())
