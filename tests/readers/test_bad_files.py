"""Whatever a file holds, the result is data or a SpecError, and past a limit the refusal is quick."""

import bz2
import gzip
import io
import lzma
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tallywalk import SpecError, limits

NPY = "\x93NUMPY\1\0<\0{'descr': '|u1', 'fortran_order': False, 'shape': (1, 3), }\n\1\2\3"
BIF = """variable a { type discrete [2] {y, n}; } variable b { type discrete [1] {y}; }
probability (a) { table 0.5, 0.5; } probability (b | a) { (y) 1; default 1; }"""
VALID = [
    ("col", "c a\np edge 4 3\ne 1 2\nn 1 5\ne 2 3\ne 3 1\n", {}),
    ("gr", "p tw 3 2\n1 2\n2 3\n", {}),
    ("edgelist", "# a\n1 2 0.5\n2 3 {'weight': 2}\n", {}),
    ("csv", 'Items\nname;p;w\n"a";1,5;2\nb;3;4\n', {}),
    ("csv", ",a,b\na,0,1.5\nb,2,0\n", {"as": "matrix"}),
    ("csv", "source,target,weight\n1,2,3\n2,3,4\n", {"as": "graph"}),
    ("csv", "one\nn 2\nc 9\nz 4\ntime 0.00\n1,4,5,1\n2,3,7,0\n-----\n", {"instance": 1}),
    ("json", '{"nodes": [{"id": 1}, 2], "edges": [[1, 2, 3], {"source": 2, "target": 1}]}', {"as": "graph"}),
    ("kp", "2\n9\n4 5\n3 7\n", {}),
    ("mknap", "1\n2 1 4\n4 3\n5 7\n9\n", {}),
    ("cnf", "c t wmc\np cnf 2 2\nc p weight 1 1/3 0\nc ind 1 2 0\n1 -2 0\n2 0\n", {}),
    ("uai", "MARKOV\n2\n2 1\n2\n2 1 0\n0\n2\n1 0.5\n1\n3\n", {}),
    ("evid", "1\n2 0 1 1 0\n", {}),
    ("gml", 'graph [ node [ id 1 label "a" ] node [ id 2 ]\nedge [ source 1 target 2 weight 1.5 ] ]', {}),
    ("graphml", '<graphml><graph><node id="1"/><node id="2"/><edge source="1" target="2"/></graph></graphml>', {}),
    ("edges", "% bip positive\n% 3 2 2\n1 1 2 9\n1 1 2 8\n2 1 1 7\n", {}),
    ("edges", "3 2\n1 2\n2 3\n", {"header": True}),
    ("edges", "a\tb c\nd\ta\n", {}),
    ("csv", ",a,b\na,0,1.5\nb,1.5,0\n", {"as": "adjacency"}),
    ("json", '{"nodes": [1, 2], "adjacency": [[{"id": 2}], [{"id": 1}]]}', {"as": "graph"}),
    ("json", '{"1": {"2": {"0": {}}}, "2": [1]}', {"as": "graph"}),
    ("mtx", "%%MatrixMarket matrix coordinate real symmetric\n% a\n3 3 2\n2 1 0.5\n3 2 4\n", {}),
    ("mtx", "%%MatrixMarket matrix array integer skew-symmetric\n3 3\n1\n2\n3\n", {}),
    ("gset", "3 2\n1 2 1\n2 3 -1\n", {}),
    ("qubo", "c a\np qubo 0 3 1 1\n0 0 -2\n0 2 1.5\n", {}),
    ("g6", ">>graph6<<D?{\n:Fa@x^\n", {"instance": 1}),
    ("s6", ":Fa@x^\n", {}),
    ("npy", NPY, {}),
    ("npy", NPY, {"as": "graph"}),
    ("bif", BIF, {}),
]
PIECES = [*"01-.,;\t\n \"'[]{}<>#%/epx²\0\r\x0c", "", "-1", "1e999", "nan", "null", "1" + "0" * 12, "9" * 5000]


@pytest.mark.parametrize(("extension", "content", "options"), VALID, ids=[extension for extension, *_ in VALID])
@settings(max_examples=60, derandomize=True, database=None, deadline=5000, suppress_health_check=list(HealthCheck))
@given(edits=st.lists(st.tuples(st.integers(0, 99), st.integers(0, 2), st.sampled_from(PIECES)), max_size=4))
def test_mutated_files_are_read_or_refused(read, extension, content, options, edits):
    tokens = re.findall(r"\w+|\W", content)
    for position, removed, piece in edits:
        position %= len(tokens)
        tokens[position : position + removed] = [piece]
    try:
        read(extension, "".join(tokens).encode("latin-1" if extension == "npy" else "utf-8"), options)
    except SpecError as error:
        assert edits, "the unchanged file is valid"
        assert error.__cause__ is None, "the reader crashed, and only the net for plugins' errors caught it"
        assert f"data.{extension}" in str(error) and len(str(error)) < 1000


LETTERS = b"abcdefghijklmnopqrstuvwxyz"
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from tallywalk import SpecError
from tallywalk.compiler.files import read_data
for path in sys.argv[1:]:
    try:
        read_data(path)
    except SpecError as error:
        print(error.cause)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_files_past_a_limit_are_refused_within_2_gb_and_10_seconds(tmp_path):
    huge, mebibyte = b"1" + b"0" * 12, b" " * 2**20
    np.save(array := io.BytesIO(), np.zeros(limits.FILE_ITEMS + 1, bool))
    contents = {
        "vertices.col": b"p edge %s 0\n" % huge,
        "vertices.gr": b"p tw %s 0\n" % huge,
        "variables.cnf": b"p cnf %s 0\n" % huge,
        "variables.uai": b"MARKOV %s\n" % huge,
        "table.uai": b"MARKOV 3 10000 10000 10000 1 3 0 1 2 %s\n" % huge,
        "items.kp": b"%s\n5\n" % huge,
        "constraints.mknap": b"0 %s 0\n" % huge,
        "vertices.gset": b"%s 0\n" % huge,
        "variables.qubo": b"p qubo 0 %s 0 0\n" % huge,
        "rows.mtx": b"%%%%MatrixMarket matrix coordinate real general\n%s 1 0\n" % huge,
        "entries.mtx": b"%%MatrixMarket matrix array real general\n999999 999999\n",
        "vertices.s6": b":~~~~~~~~\n",
        "long.g6": b"~?~~" + b"~" * 1_400_000,
        "entries.npy.gz": gzip.compress(array.getvalue(), 1),
        "table.bif": b"".join(b"variable %c { type discrete [3] {a b c}; }" % c for c in LETTERS)
        + b"probability ( %s ) {" % " ".join(LETTERS.decode()).encode(),
        "bomb.cnf.bz2": bz2.compress(mebibyte) * 4096,
        "bomb.cnf.gz": gzip.compress(mebibyte) * 4096,
        "bomb.cnf.xz": lzma.compress(mebibyte) * 4096,
        "lines.cnf.gz": gzip.compress(b"\n" * 2**20) * 100,
        "words.evid.gz": gzip.compress(b"10 " * 2**18) * 100,
        "cells.csv.gz": gzip.compress(b"," * 2**20) * 100,
        "lists.json.gz": gzip.compress(b"[]," * 2**18) * 100,
        "tags.graphml.gz": gzip.compress(b"<a/>" * 2**18) * 100,
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", CAPPED, *contents]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves address space
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
    assert ["limit of" in line for line in run.stdout.splitlines()] == [True] * len(contents), run.stdout + run.stderr


@pytest.mark.parametrize("limit", ["FILE_VERTICES", "FILE_EDGES", "FILE_ROWS", "FILE_BYTES"])
def test_limits_that_no_header_declares(refusal, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    assert "limit of" in refusal("csv", "1,2\n2,3\n3,1\n", {"as": "graph"})[1]
