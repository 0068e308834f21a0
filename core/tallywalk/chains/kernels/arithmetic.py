"""Random numbers, exp and log, in forms that vectorise. Numba widens every result, so each is cast back."""

import math
from typing import Any

from tallywalk.chains.kernels.lanes import bits_of, f32, float_of, i32, lane_code, multiply32, multiply_add, u32, u64
from tallywalk.jit import inlined

ROUNDER = f32(1.5 * 2**23)  # adding it leaves the nearest integer in the low bits
ROOT_HALF_BITS = 0x3F3504F3


@inlined
def draw_key(seed: Any, position: Any) -> Any:
    """Number `position` of the SplitMix64 stream `seed`. It has no state, so any draw can be repeated."""
    z = u64(seed) + u64(position + 1) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@inlined
def key_uniform(key: Any) -> float:
    return (float(key >> u64(12)) + 0.5) * 2.0**-52


@inlined
def lane_bits(key: Any, lane: int) -> Any:
    """32 random bits for each lane from one key. For a given lane they are exactly as random as the key."""
    h = u32(u32(key & u64(0xFFFFFFFF)) + lane_code(lane))
    h = multiply32(u32(h ^ (h >> u32(16))), u32(0x21F0AAAD))
    return multiply32(u32(h ^ (h >> u32(15)) ^ u32(key >> u64(32))), u32(0x735A2D97))


@inlined
def lane_uniform(key: Any, lane: int) -> Any:
    """A float32 strictly between 0 and 1."""
    return multiply_add(f32(i32(lane_bits(key, lane) >> u32(9))), f32(2.0**-23), f32(2.0**-24))


@inlined
def larger(a: Any, b: Any) -> Any:
    return a if a > b else b


@inlined
def exp32(x: Any) -> Any:
    """exp(x) to a few float32 roundings, for x <= 80. Below -80 it is exp(-80), which no uniform can select."""
    y = larger(x, f32(-80)) * f32(1 / math.log(2))
    rounded = y + ROUNDER
    r = y - (rounded - ROUNDER)
    p = multiply_add(r, f32(0.00015370997), f32(0.001339985))
    p = multiply_add(r, p, f32(0.009618373))
    p = multiply_add(r, p, f32(0.05550329))
    p = multiply_add(r, p, f32(0.24022648))
    p = multiply_add(r, p, f32(0.6931472))
    p = multiply_add(r, p, f32(1))
    return float_of(i32(bits_of(p) + i32(bits_of(rounded) << 23)))


@inlined
def log32(x: Any) -> Any:
    """ln x to a few float32 roundings, for positive x."""
    exponent = i32(i32(bits_of(x) - ROOT_HALF_BITS) >> 23)
    mantissa = float_of(i32(bits_of(x) - i32(exponent << 23)))
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    p = multiply_add(s * s, f32(0.2987172), f32(0.3997754))
    p = multiply_add(s * s, p, f32(0.6666678))
    p = multiply_add(s * s, p, f32(2))
    return multiply_add(f32(exponent), f32(math.log(2)), s * p)
