"""Every command on every kind of model. Each answers or says why not, and whatever it says of Z is true."""

import json
import math

import pytest

import tallywalk

BITS = "state:\n  variables: x[i] in [0, 1] for i in range({})\n"
MODELS = {
    "tables": "problem: colorings\nparams: {graph: 'grid_2d_graph(4, 4)', q: 4}\n",
    "weights": "problem: potts\nparams: {graph: 'grid_2d_graph(4, 4)', q: 3, beta: 0.4}\n",
    "one sum": "problem: knapsack\nparams: {weights: 'list(range(1, 25))', capacity: 100}\n",
    "many sums": "state:\n  variables: x[i] in range(8) for i in range(8)\n  constraints: all_different(x)\n",
    "wide terms": BITS.format(18) + "  constraints: sum(x[i] != x[i + 1] for i in range(17)) <= 6\n",
    "two modes": "problem: independent_sets\nparams: {graph: 'complete_bipartite_graph(17, 18)', fugacity: 2}\n",
    "many modes": "problem: matchings\nparams: {graph: 'grid_2d_graph(8, 8)', perfect: true}\n",
    "parts": BITS.format(30) + "  constraints: x[i] + x[i + 1] <= 1 for i in range(28) if i % 14 != 13\n",
    "plugin's factor": (
        "params: {G: complete_graph(5)}\nstate:\n  variables: up[e] in [0, 1] for e in G.edges\n"
        "  constraints: connected(G, [e for e in G.edges if up[e]])\n"
    ),
    "observable": BITS.format(16) + "  constraints: sum(x) <= 9\nobservables: {size: sum(x)}\n",
    "no factor": BITS.format(20),
    "one state": BITS.format(3) + "  constraints: sum(x) == 3\n",
    "no variable": BITS.format(0),
    "no state": "problem: colorings\nparams: {graph: complete_graph(4), q: 3}\n",
}
COUNTS = (
    "exact",
    "count",
    "count --no-exact",
    "count --certify",
    "count --reduction anneal",
    "count --reduction add_variables --chain gibbs",
)
SAMPLES = ("sample", "sample --no-exact", "sample --certify", "sample --trajectory")
OTHERS = ("check", "explain --seed 1", "optimize --seed 1 --cooling 1:0.1:20", "diagnose --seed 1")
EPSILON = 0.2  # three times this is over six standard errors


@pytest.fixture(params=MODELS)
def spec(request, write, monkeypatch):
    monkeypatch.setattr("tallywalk.analysis.sampled_diagnosis.MOST_SWEEPS", 128)
    return write(MODELS[request.param])


def log_z_of(spec):
    return tallywalk.load(spec).exact().log_z


@pytest.mark.parametrize("command", COUNTS)
def test_a_count_is_right(run, spec, command):
    name, *options = command.split()
    done = run(name, spec, "--json", *options, *(["--seed=1", f"--epsilon={EPSILON}"] if name == "count" else []))
    result, truth = json.loads(done.stdout), log_z_of(spec)
    if result["status"] == "inconclusive":
        assert done.exit_code == 3 and result["reason"] and ("--reduction" in options or "--certify" in options)
    else:
        assert done.exit_code == 0
        assert result["z"] == "0" if truth == -math.inf else abs(result["log_z"] - truth) < 3 * EPSILON


@pytest.mark.parametrize("command", SAMPLES)
def test_samples_are_printed_wherever_there_is_a_state(run, spec, command):
    done = run(*command.split(), spec, "-n", 100, "--seed", 1)
    assert (done.exit_code, len(done.stdout.splitlines())) == ((3, 0) if log_z_of(spec) == -math.inf else (0, 100))


@pytest.mark.parametrize("command", OTHERS)
def test_the_other_commands_answer(run, spec, command):
    done, needs_state = run(*command.split(), spec), command.startswith(("optimize", "diagnose"))
    assert done.exit_code == (3 if needs_state and log_z_of(spec) == -math.inf else 0) and done.output
