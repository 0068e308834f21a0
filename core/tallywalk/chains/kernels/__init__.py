"""The compiled inner loops. They read packed arrays, so a new spec costs no compile time.

A population is `x[tile, variable, lane]`. The innermost loop always runs over the lanes of one tile, which Numba
vectorises on a CPU and which is one thread block on a GPU. Code outside a lane loop is the same for the whole tile,
and writes nothing.
"""
