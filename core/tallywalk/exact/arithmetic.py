"""Two kinds of number for sums of products, and the one operation that every dynamic programme needs of them.

A method runs first on `Reals`, which gives ln Z. If the weights are whole and Z is too long for a float, it runs
again on `Residues`, and the Chinese remainder theorem gives every digit. Numbers are rows of `array[entry, lane]`.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from tallywalk.budget import MEMORY, Budget
from tallywalk.jit import kernel
from tallywalk.model.factors import Array
from tallywalk.model.whole import whole_weights
from tallywalk.solver.evidence import Evidence

RADIX = 2.0**256
LOG_RADIX = math.log(RADIX)
MODULUS_BITS = 50
REAL_WORK, RESIDUE_WORK, CALL_WORK = 3.0, 1.5, 8e3  # of one product, one product in one lane, and one call
PRODUCTS_A_CALL = 2**23
NO_OFFSETS = np.zeros((1, 3), np.int64)


class Arithmetic:
    """A kind of number. It charges `budget` for its products, and notes how many a second pass would need."""

    _add_products: Callable[..., None]  # the kernel

    def __init__(self, budget: Budget, lanes: int, dtype: type, product_work: float) -> None:
        self.budget, self.lanes, self.dtype, self.product_work = budget, lanes, dtype, product_work
        self.products = 0
        self.most_held = 1

    def numbers(self, log_weights: Array) -> Array:
        raise NotImplementedError

    def zeros(self, count: int) -> Array:
        return np.zeros((count, self.lanes), self.dtype)

    def hold(self, count: float, other_bytes: float = 0) -> None:
        """Declare that so many numbers will be alive at once."""
        self.budget.require(0, 8 * self.lanes * count + other_bytes)
        self.most_held = max(self.most_held, math.ceil(count * MEMORY / max(MEMORY - other_bytes, 1)))

    def add_products(self, out: Array, left: Array, right: Array, outer: Array, *inner: Array) -> None:
        """out[a + i] += left[b + j] * right[c + k], for each row (a, b, c) of `outer` and (i, j, k) in zip(*inner)."""
        length = len(inner[0])
        self.products += len(outer) * length
        self.budget.spend(CALL_WORK + len(outer) * length * self.product_work)
        most = max(1, PRODUCTS_A_CALL // self.lanes)
        if len(outer) * length <= most:
            return self._add_products(out, left, right, outer, *inner)
        rows = max(1, most // length)
        for row in range(0, len(outer), rows):
            for first in range(0, length, most):
                self.budget.clock.check()
                self._add_products(out, left, right, outer[row : row + rows], *(i[first : first + most] for i in inner))


class Reals(Arithmetic):
    """(mantissa, exponent), worth mantissa * RADIX ** exponent: a float's precision, and no underflow or overflow.

    Whole numbers below 2^53 are exact.
    """

    def __init__(self, budget: Budget, whole: bool) -> None:
        super().__init__(budget, 2, np.float64, REAL_WORK)
        self.whole, self._add_products = whole, _add_real_products

    def numbers(self, log_weights: Array) -> Array:
        log_weights = log_weights.ravel()
        numbers = self.zeros(len(log_weights))
        if self.whole:
            numbers[:, 0] = whole_weights(log_weights)
        else:
            numbers[:, 1] = np.rint(np.where(log_weights > -np.inf, log_weights, 0) / LOG_RADIX)
            numbers[:, 0] = np.exp(log_weights - numbers[:, 1] * LOG_RADIX)
        return numbers

    def logs(self, numbers: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(numbers[..., 0]) + numbers[..., 1] * LOG_RADIX


class Residues(Arithmetic):
    """Whole numbers, as their remainders by each of `moduli`."""

    def __init__(self, budget: Budget, moduli: list[int]) -> None:
        super().__init__(budget, len(moduli), np.int64, REAL_WORK / 2 + RESIDUE_WORK * len(moduli))
        self._add_products = partial(_add_residue_products, np.array(moduli))

    def numbers(self, log_weights: Array) -> Array:
        return np.repeat(whole_weights(log_weights).reshape(-1, 1), self.lanes, axis=1)


class Counted:
    """What a programme returns, as `log_values`. If the weights are `whole`, it can find every digit too."""

    def __init__(self, programme: Callable[[Arithmetic], Array], whole: bool, budget: Budget) -> None:
        began, self.programme, self.whole, self.reals = budget.spent, programme, whole, Reals(budget, whole)
        self.numbers = programme(self.reals)
        self.log_values = self.reals.logs(self.numbers)
        self.overhead = budget.spent - began - self.reals.products * REAL_WORK / 2

    def integers(self, budget: Budget) -> list[int]:
        (mantissas, exponents), reals = self.numbers.T, self.reals
        if not exponents.any() and mantissas.max() < 2**53:
            return list(map(int, mantissas))
        lanes = moduli_needed(float(self.log_values.max()))
        passes, combining = (
            math.ceil(lanes / max(1, int(MEMORY / 8 / reals.most_held))),
            200 * lanes**2 * len(mantissas),
        )
        budget.require(passes * self.overhead + lanes * reals.products * RESIDUE_WORK + combining)
        budget.spend(combining)
        moduli, totals, product = _coprime_moduli(lanes, budget), np.zeros(len(mantissas), object), 1
        for batch in (moduli[first::passes] for first in range(passes)):
            for modulus, residues in zip(batch, self.programme(Residues(budget, batch)).T.astype(object)):
                totals += product * ((residues - totals % modulus) * pow(product % modulus, -1, modulus) % modulus)
                product *= modulus
                budget.clock.check()
        return totals.tolist()


def evaluate(method: str, programme: Callable[[Arithmetic], Array], whole: bool, budget: Budget) -> Evidence:
    """Run a programme that returns Z as a single number."""
    counted = Counted(programme, whole, budget)
    digits = (lambda share: counted.integers(share)[0]) if whole else None
    return Evidence("exact", float(counted.log_values[0]), basis=method, digits=digits)


def moduli_needed(log_z: float) -> int:
    return math.ceil((log_z / math.log(2) + 1) / (MODULUS_BITS - 0.01))


def _coprime_moduli(count: int, budget: Budget) -> list[int]:
    moduli, product, candidate = list[int](), 1, 2**MODULUS_BITS - 1
    while len(moduli) < count:
        if math.gcd(product % candidate, candidate) == 1:
            moduli.append(candidate)
            product *= candidate
            budget.clock.check()
        candidate -= 2
    return moduli


@kernel
def _add_real_products(
    out: Array, left: Array, right: Array, outer: Array, targets: Array, lefts: Array, rights: Array
) -> None:
    # A mantissa is 0 or lies within 2^-128 and 2^168, so what is two exponents down is lost in rounding anyway.
    for row in range(len(outer)):
        first_target, first_left, first_right = outer[row, 0], outer[row, 1], outer[row, 2]
        for position in range(len(targets)):
            i, j = np.uint64(first_target + targets[position]), np.uint64(first_left + lefts[position])
            k = np.uint64(first_right + rights[position])
            mantissa, exponent = left[j, 0] * right[k, 0], left[j, 1] + right[k, 1]
            if mantissa == 0:
                continue
            if mantissa > 2.0**128:
                mantissa, exponent = mantissa / RADIX, exponent + 1
            elif mantissa < 2.0**-128:
                mantissa, exponent = mantissa * RADIX, exponent - 1
            gap = exponent - out[i, 1]
            if gap == 0:
                out[i, 0] += mantissa
            elif gap > 1 or out[i, 0] == 0:
                out[i, 0], out[i, 1] = mantissa, exponent
            elif gap == 1:
                out[i, 0], out[i, 1] = mantissa + out[i, 0] / RADIX, exponent
            elif gap == -1:
                out[i, 0] += mantissa / RADIX


@kernel
def _add_residue_products(
    moduli: Array, out: Array, left: Array, right: Array, outer: Array, targets: Array, lefts: Array, rights: Array
) -> None:
    last, least, most = np.uint64(len(right)), 0, 0
    for row in range(len(outer)):
        first_target, first_left, first_right = outer[row, 0], outer[row, 1], outer[row, 2]
        for position in range(len(targets)):
            i, j = np.uint64(first_target + targets[position]), np.uint64(first_left + lefts[position])
            k = np.uint64(first_right + rights[position])
            if k != last:
                last, least, most = k, right[k, 0], right[k, 0]
                for lane in range(1, len(moduli)):
                    least, most = min(least, right[k, lane]), max(most, right[k, lane])
            if least == most == 1:
                for lane in range(len(moduli)):
                    total = out[i, lane] + left[j, lane]
                    out[i, lane] = total - moduli[lane] if total >= moduli[lane] else total
            elif most > 0:
                for lane in range(len(moduli)):
                    # The float quotient is off by under a half, so the wrapped difference lies within one modulus.
                    modulus, first, second = moduli[lane], left[j, lane], right[k, lane]
                    total = first * second - int(float(first) * float(second) / modulus + 0.5) * modulus
                    total += out[i, lane] + (modulus if total < 0 else 0)
                    out[i, lane] = total - modulus if total >= modulus else total
