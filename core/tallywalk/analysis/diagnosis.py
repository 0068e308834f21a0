"""What the exact and the sampled diagnosis of a chain have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallywalk.analysis.display import answer_html
from tallywalk.model import Proposal
from tallywalk.result import finite_json


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(ABC):
    chain: str  # in words
    tv: float  # the distance that counts as mixed

    @property
    @abstractmethod
    def verdict(self) -> str:
        """The finding, in a sentence or two."""

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """The fields of the JSON. Arrays among them are finite."""

    @abstractmethod
    def blocks(self) -> list[list[str]]:
        """The lines of each paragraph before the verdict."""

    def to_json(self) -> dict[str, Any]:
        values = finite_json({"status": "ok", **self.details(), "verdict": self.verdict})
        return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()}

    def __str__(self) -> str:
        return "\n\n".join("\n".join(block) for block in [*self.blocks(), [f"Verdict: {self.verdict}"]] if block)

    def __repr__(self) -> str:
        return f"<Diagnosis: {self.verdict}>"

    def _repr_html_(self) -> str:
        return answer_html(str(self), self)


def chain_text(proposal: Proposal) -> str:
    lazy = f", holding with chance {proposal.lazy:g}" if proposal.lazy else ""
    step = "a sweep" if proposal.scan == "systematic" else "one move"
    return f"the {proposal.chain} chain ({proposal.scan} scan{lazy}; a step is {step})"
