"""From a FASTA file to a pattern of hydrophobic (H) and polar (P) beads."""

from pathlib import Path

from tallywalk import Place, SpecError

HYDROPHOBIC, POLAR = "ACFGILMPVWY", "DEHKNQRST"


def hp_pattern(protein: str) -> str:
    """A bead for each amino acid, given by its one-letter code."""
    if strangers := set(protein) - set(HYDROPHOBIC + POLAR):
        raise SpecError(f"{min(strangers)!r} is not the code of a standard amino acid")
    return "".join("H" if acid in HYDROPHOBIC else "P" for acid in protein)


def read_fasta(path: Path, record: str | None = None) -> str:
    """One sequence, in capitals. Among several, `record` picks one by the first word of its `>` line."""
    sequences: dict[str, list[str]] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        place = Place(str(path), number, text=line)
        if line.startswith(">"):
            name = "".join(line[1:].split()[:1])
            if name in sequences:
                raise SpecError(f"a second record is called {name!r}", place)
            sequences[name] = []
        elif sequences:
            sequences[name] += line.upper().split()
        elif line.strip():
            raise SpecError("a FASTA file starts with a line like `>name`", place)
    matches = [parts for name, parts in sequences.items() if record is None or name == str(record)]
    if len(matches) != 1:
        hint = f"Pick one with `record:`. The file has: {', '.join(sequences) or 'none'}"
        raise SpecError(f"expected one sequence, and found {len(matches)}", hint=hint)
    return "".join(matches[0]).removesuffix("*")  # a final * marks the stop codon
