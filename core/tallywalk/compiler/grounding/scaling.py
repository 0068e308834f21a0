"""Take the numbers that change from binding to binding out of a weight, so that its bindings share their shapes.

The logarithm of `exp(beta * J[u, v] * s[u] * s[v])` is the number `beta * J[u, v]` times the term `s[u] * s[v]`.
That term is tabulated once, and NumPy makes all the multiples of its table together.
"""

import ast
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallywalk.compiler.expressions import arithmetic, logic
from tallywalk.compiler.expressions.code import NUMBERS, Code, binary, literal, strict
from tallywalk.compiler.expressions.compiler import Compiler
from tallywalk.compiler.expressions.loops import Frame
from tallywalk.compiler.expressions.work import spend
from tallywalk.model import Tables
from tallywalk.model.factors import Array

LARGEST_TREE = 200  # nodes; a part is compiled again at each level above it
Scale = Callable[[Frame], float]  # it may fail or give NaN, and the weight must then be taken as written


class Scaled(NamedTuple):
    """A summand: the product of `scales`, times `term` if there is one."""

    scales: tuple[Scale, ...]
    term: Code | None


def log_summands(compiler: Compiler, node: ast.expr) -> list[Scaled]:
    """Summands that add up to the logarithm of a weight, or none if it has no such form."""
    if sum(1 for _ in ast.walk(node)) > LARGEST_TREE:
        return []
    if not (code := compiler.code(node)).symbolic:
        return [Scaled((_log(code),), None)]
    match node:
        case ast.Call(ast.Name("exp"), [exponent], []) if not isinstance(exponent, ast.Starred):
            return _summands(compiler, exponent)
        case ast.BinOp(base, ast.Pow(), exponent) if not (code := compiler.code(base)).symbolic:
            return _times(_log(code), _summands(compiler, exponent))
        case ast.BinOp(left, ast.Mult(), right):
            first, second = log_summands(compiler, left), log_summands(compiler, right)
            return first + second if first and second else []
        case ast.IfExp(test, if_true, if_false):
            condition, *branches = map(compiler.code, (test, if_true, if_false))
            if not any(branch.symbolic for branch in branches):
                log_true, log_false = map(_log, branches)
                truth = strict(logic.all_of, [condition], compiler.expression.error)
                return [Scaled((log_false,), None), Scaled((lambda frame: log_true(frame) - log_false(frame),), truth)]
    return []


def _summands(compiler: Compiler, node: ast.expr) -> list[Scaled]:
    code = compiler.code(node)
    # Plain products are taken apart too: floats multiply far faster than the language's exact decimals.
    is_product = isinstance(node, ast.UnaryOp) or isinstance(getattr(node, "op", None), ast.Mult | ast.Div)
    whole = [Scaled((), code) if code.symbolic else Scaled((_number(code),), None)]
    if not code.symbolic and not is_product:
        return whole
    match node:
        case ast.UnaryOp(ast.USub(), operand):
            return _times(_number(literal(-1)), _summands(compiler, operand))
        case ast.BinOp(left, ast.Add(), right):
            return _summands(compiler, left) + _summands(compiler, right)
        case ast.BinOp(left, ast.Sub(), right):
            return _summands(compiler, left) + _times(_number(literal(-1)), _summands(compiler, right))
        case ast.BinOp(left, ast.Div(), right) if not (divisor := compiler.code(right)).symbolic:
            below = _number(divisor)
            return _times(lambda frame: 1 / below(frame), _summands(compiler, left))
        case ast.BinOp(left, ast.Mult(), right):
            first, second = _summands(compiler, left), _summands(compiler, right)
            if len(first) == 1 or len(second) == 1:
                return [_product(compiler, a, b) for a in first for b in second]
    return whole


def _product(compiler: Compiler, a: Scaled, b: Scaled) -> Scaled:
    if a.term and b.term:
        return Scaled(a.scales + b.scales, binary(arithmetic.multiply, a.term, b.term, compiler.expression.error))
    return Scaled(a.scales + b.scales, a.term or b.term)


def _times(scale: Scale, summands: list[Scaled]) -> list[Scaled]:
    return [Scaled((scale, *scales), term) for scales, term in summands]


def _number(code: Code) -> Scale:
    run = code.run
    return lambda frame: value if type(value := run(frame)) in NUMBERS else math.nan


def _log(code: Code) -> Scale:
    number = _number(code)
    return lambda frame: math.log(number(frame))


def rescaled(tables: Tables, scales: Array) -> Tables:
    """Each table times its scale. Equal multiples of an array are stored once."""
    if (scales == 1).all():
        return tables
    pairs, ids = np.unique(tables.ids + 1j * scales, return_inverse=True)  # sorted by array, and then by scale
    bounds = np.searchsorted(pairs.real, np.arange(len(tables.arrays) + 1)).tolist()
    arrays: list[Array] = []
    for array, start, stop in zip(tables.arrays, bounds, bounds[1:]):
        spend((stop - start) * (20 + array.size))
        arrays.extend(np.multiply.outer(pairs.imag[start:stop], array) + 0.0)  # adding 0.0 turns -0.0 into 0.0
    return replace(tables, ids=ids, arrays=tuple(arrays))
