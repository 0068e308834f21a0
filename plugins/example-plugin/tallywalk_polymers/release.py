"""The reduction `release`: pull the chain taut, then let it go by degrees.

Under a force f, a step has the weight exp(-f * (1 - e)), where e is how far east it goes. The first stage has a strong
force and nothing else, so its steps are independent. Such a taut walk seldom collides, which makes it cheap to switch
the model on. The later stages lower the force to zero.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tallywalk import Model, Reduction, SpecError, Tables
from tallywalk_polymers.chain import steps_of

LAG = np.array([0, 1, 2, 1])  # 1 - e, for the headings E, N, W and S
MOST_FORCES = 1000


def stages(model: Model, options: Mapping[str, Any]) -> list[Model]:
    steps = steps_of(model).tolist()
    count = options.get("forces", math.ceil(2 * math.sqrt(len(steps))))
    if set(options) - {"forces"} or not isinstance(count, int) or not 1 <= count <= MOST_FORCES:
        raise SpecError(f"the only option is `forces`, a whole number from 1 to {MOST_FORCES}")
    strongest = math.log(2 * math.sqrt(len(steps)))  # about one collision is then left
    forces = np.linspace(strongest, 0, count, endpoint=False)
    pulls = [Tables.of(([step], -force * LAG) for step in steps) for force in forces]
    return [Model(model.sizes, pulls[0]), *(replace(model, tables=model.tables + pull) for pull in pulls)]


release = Reduction(stages)
