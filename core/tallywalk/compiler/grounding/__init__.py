"""Ground a Spec: turn its expressions into a Model of Table, Sum and Compiled factors, and a Proposal.

`lowering` splits one binding of a constraint or weight into factors, with `forms` for rewriting terms and `sums` for
those over many variables. `assembly` does that once for each distinct shape, and lays out the Model.
"""

from tallywalk.compiler.grounding.assembly import Source
from tallywalk.compiler.grounding.derived import Formula
from tallywalk.compiler.grounding.ground import Grounded, ground, ground_model, ground_objective, parse_state
from tallywalk.compiler.grounding.observables import Observable, Tally

__all__ = [
    "Formula",
    "Grounded",
    "Observable",
    "Source",
    "Tally",
    "ground",
    "ground_model",
    "ground_objective",
    "parse_state",
]
