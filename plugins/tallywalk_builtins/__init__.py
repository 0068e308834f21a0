"""The built-in problems, readers, moves and factors."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tallywalk import Engine, Factor, Move, hookimpl
from tallywalk_builtins import ganak, swendsen_wang
from tallywalk_builtins.bif.reader import read_bif
from tallywalk_builtins.cnf.reader import read_cnf
from tallywalk_builtins.connectivity.edges import connected
from tallywalk_builtins.connectivity.vertices import connected_vertices
from tallywalk_builtins.knapsack.reader import read_knapsack
from tallywalk_builtins.readers.couplings import read_gset, read_qubo
from tallywalk_builtins.readers.csv_files import read_csv
from tallywalk_builtins.readers.dimacs_graphs import read_col, read_gr
from tallywalk_builtins.readers.edge_lists import read_edge_list
from tallywalk_builtins.readers.gml_files import read_gml
from tallywalk_builtins.readers.graph6 import read_graph6
from tallywalk_builtins.readers.graphml_files import read_graphml
from tallywalk_builtins.readers.json_files import read_json
from tallywalk_builtins.readers.matrix_market import read_matrix_market
from tallywalk_builtins.readers.npy_files import read_npy
from tallywalk_builtins.uai.reader import read_evidence, read_uai


@hookimpl
def tallywalk_problems() -> dict[str, Path]:
    return {spec.parent.name: spec for spec in Path(__file__).parent.glob("*/spec.yaml")}


@hookimpl
def tallywalk_readers() -> dict[str, Callable[..., Any]]:
    return {
        "col": read_col,
        "gr": read_gr,
        "edgelist": read_edge_list,
        "edges": read_edge_list,
        "graphml": read_graphml,
        "gml": read_gml,
        "gset": read_gset,
        "qubo": read_qubo,
        "mtx": read_matrix_market,
        "g6": read_graph6,
        "s6": read_graph6,
        "graph6": read_graph6,
        "npy": read_npy,
        "csv": read_csv,
        "tsv": read_csv,
        "json": read_json,
        "kp": read_knapsack,
        "mknap": read_knapsack,
        "pisinger": read_knapsack,
        "cnf": read_cnf,
        "wcnf": read_cnf,
        "uai": read_uai,
        "evid": read_evidence,
        "bif": read_bif,
    }


@hookimpl
def tallywalk_factors() -> dict[str, Factor]:
    return {"connected": connected, "connected_vertices": connected_vertices}


@hookimpl
def tallywalk_engines() -> dict[str, Engine]:
    return {"ganak": ganak.engine}


@hookimpl
def tallywalk_moves() -> dict[str, Move]:
    return {"swendsen_wang": swendsen_wang.swendsen_wang}
