"""Habits from other notations: hints for those that do not parse, and refusals of those that would count wrongly."""

import ast
import re

MODULES = ("math", "itertools", "np", "numpy", "nx", "networkx")
SYNTAX_HINTS = {
    r"&&|\|\|": "Write `and`, `or` and `not`.",
    r"=>|->|[⇒→]": "Write `not A or B` for 'A implies B', and >= for 'at least'.",
    r"[≤≥≠]": "Write <=, >= and !=.",
    r"\w\s*\.\.\s*\w": "Write range(a, b + 1) for the whole numbers from a to b.",
    r" = ": "Equality is written ==.",
    r"^(?!.*\b(for|else)\b).*\bif\b": "Write `A if CONDITION else True` for a constraint that applies only sometimes.",
    r"\b\d+(?![eE][-+]?\d)[a-zA-Z(]": "To multiply, write *.",
}


def syntax_hint(text: str) -> str:
    return next((hint for pattern, hint in SYNTAX_HINTS.items() if re.search(pattern, text, re.DOTALL)), "")


def is_power(before: str, after: str) -> bool:
    """Whether a `^` is written as in `2^n`, `10^3` or `x^2`, given its line cut at the right operand."""
    return before.endswith("^") and bool(re.search(r"(?<![\w.])(2|10)\^$", before[-4:]) or re.match(r"2\b", after))


def is_bitwise(node: ast.expr) -> bool:
    """Whether it is like the middle of `a == 1 & b == 2`."""
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


def is_bare_alternative(node: ast.expr) -> bool:
    """Whether it is like `x == 1 or 2`, which always holds."""
    match node:
        case ast.BoolOp(ast.Or(), [*_, ast.Compare(), ast.Constant(value)]):
            return bool(value) and value is not True
    return False


def name_hint(name: ast.Name, tree: ast.expr) -> str:
    """For an unknown name that may be text without its quotes, or an index without its `for`."""
    for parent in ast.walk(tree):
        if isinstance(parent, ast.Subscript) and parent.slice is name and len(name.id) == 1:
            return f"To run over {name.id}, end with `for {name.id} in ...`."
        if isinstance(parent, ast.List) and name in parent.elts and len(name.id) > 1:
            return f'For text, write "{name.id}".'
    return ""
