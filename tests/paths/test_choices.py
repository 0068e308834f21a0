"""Which paths `auto` enters in the race, on a model of the kind that each is for."""

import spec_files
import tallywalk
from solver_parts import part_of, query_of
from tallywalk.paths.choices import candidates
from tallywalk.paths.mixture import Mixture


def field_of(problem):
    first, others = candidates(part_of(problem.model), query_of())
    return first, " | ".join(candidate.name for candidate in first), [candidate.name for candidate in others]


def test_beliefs_guide_a_wide_model_with_one_mode():
    _, names, others = field_of(tallywalk.problem("independent_sets", graph="random_regular_graph(4, 300, seed=1)"))
    assert "guided by beliefs" in names and "modes" not in names and len(others) == 1


def test_a_crystal_gets_a_sweep_and_a_mixture_with_tiles_for_every_branch():
    first, _, _ = field_of(
        tallywalk.problem("independent_sets", graph="grid_2d_graph(30, 30, periodic=True)", fugacity=9)
    )
    *plain, mixture = first
    assert "sweep" in [candidate.order_name for candidate in plain[1:]] and all(each.exponent for each in plain)
    assert isinstance(mixture, Mixture) and mixture.main_path(1).particles > mixture.path(1).particles


def test_sums_that_overlap_are_also_tried_without_look_ahead():
    spec = spec_files.load("""
        state:
          variables: x[i, j] in [0, 1] for i in range(12) for j in range(12)
          constraints:
            - sum(x[i, j] for j in range(12)) == 6 for i in range(12)
            - sum(x[i, j] for i in range(12)) == 6 for j in range(12)
    """)
    assert "sums to the power 0" in field_of(tallywalk.Problem(spec))[1]


def test_a_ferromagnet_may_be_annealed_with_cluster_moves():
    others = field_of(tallywalk.problem("potts", graph="grid_2d_graph(6, 6)", q=3, beta=1.0))[2]
    assert any("swendsen_wang" in name for name in others)
