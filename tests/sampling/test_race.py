"""The rules of the race and of second opinions, each on paths whose replicas follow a known law."""

import math
from dataclasses import dataclass, field, replace

import networkx as nx
import numpy as np
import pytest
from scipy.stats import binom

import classic_models as classic
from solver_parts import part_of, query_of
from tallywalk import Check, Evidence, Inconclusive
from tallywalk.chains.population import Shape
from tallywalk.paths.candidate import Candidate
from tallywalk.paths.path import Path, Segment
from tallywalk.paths.replicas import Replicas
from tallywalk.sampling.particles import estimate_by
from tallywalk.sampling.pilot import Pilot
from tallywalk.sampling.race import Race
from tallywalk.sampling.rivals import Rivals
from tallywalk.tuning import TUNING

FALSE_ALARM = 1e-6
MODEL = classic.independent_sets(nx.path_graph(2))


@dataclass
class Draw:
    """Log-normal estimates of exp(log_z). With `uneven`, the particles' weights differ that much."""

    log_z: float
    variance: float
    dead: float = 0.0
    uneven: float = 0.0

    def run(self, walk):
        population, rng = walk.population, walk.population.rng
        population.add_log_weights(self.uneven * rng.normal(size=population.size))
        population.resample(limit=math.inf)
        log_zs = rng.normal(self.log_z - self.variance / 2, math.sqrt(self.variance), population.replicas)
        walk.trace.append(np.where(rng.random(population.replicas) < self.dead, -np.inf, log_zs))


@dataclass(eq=False)
class Scripted(Candidate):
    label: str
    draw: Draw
    work: float = 1e4
    near: list = field(default_factory=list)
    proved: tuple = ()
    reduction = "anneal"
    detail = property(lambda self: self.label)
    bounds = property(lambda self: self.proved)
    first_work = property(lambda self: (0.0, 256 * self.work))

    def path(self, effort):
        draw = replace(self.draw, variance=self.draw.variance / effort)
        return Path(0.0, (Segment((draw,), 1, Shape.of(MODEL), 1, self.work * effort, 0),), ["base", "all"])

    def neighbours(self):
        return self.near


def scripted(label, log_z=0.0, variance=0.05, epsilon=0.01, seed=1, **fields):
    return Scripted(part_of(MODEL, seed), query_of(epsilon=epsilon), label, Draw(log_z, variance), **fields)


def outcome(turns):
    while True:
        try:
            next(turns)
        except StopIteration as end:
            return end.value


def raced(first, others=()):
    race = Race(first[0].query, first, list(others))
    leader = outcome(race.run())
    return leader and leader.candidate.label, {pilot.candidate.label: pilot for pilot in race.pilots}


def answer_of(candidate):
    race = Race(candidate.query, [candidate], [])
    turns = estimate_by(race, Rivals(candidate.part, candidate.query, race), lambda replicas, answer: answer)
    return next(evidence for evidence in turns if evidence.guarantee)


def test_intervals_miss_no_more_often_than_delta():
    """At half the width they would miss about a quarter of the time."""
    runs, candidate = 400, scripted("a", variance=0.1)
    found = (Replicas(candidate.path(1), candidate.part, candidate.query, run).extend(32, "") for run in range(runs))
    intervals = [replicas.evidence(None, "").interval for replicas in found]
    assert sum(not low <= 0 <= high for low, high in intervals) <= binom.isf(FALSE_ALARM, runs, 0.05)


def test_the_least_work_times_variance_wins():
    field = [
        scripted("noisy", variance=0.2),
        scripted("dear", variance=0.01, work=1e6),
        scripted("best", variance=0.01),
    ]
    assert raced(field)[0] == "best"


def test_the_first_candidates_always_run_and_the_others_only_if_it_could_pay():
    _, pilots = raced([scripted("cheap"), scripted("dear", work=1e9)], [scripted("optional", work=1e9)])
    assert pilots["dear"].effort and not pilots["optional"].effort


def test_the_race_climbs_to_a_better_neighbour():
    better = scripted("better", variance=0.02, near=[scripted("best", variance=0.001)])
    assert raced([scripted("first", variance=0.2, near=[better])])[0] == "best"


def test_the_cost_of_finding_a_leader_does_not_stop_the_search_for_a_better():
    leader = scripted("leader", variance=0.5, epsilon=0.05, near=[scripted("better", variance=0.001, work=5e4)])
    assert raced([scripted("dear", variance=5.0, work=1e6, epsilon=0.05), leader])[0] == "better"


def test_each_place_down_the_ranking_has_half_the_work():
    field = [scripted(str(k), variance=30 * 1.5**k, epsilon=0.5) for k in range(8)]
    works = sorted(pilot.work for pilot in raced(field)[1].values())
    assert sum(works[:4]) < works[-1] / 8


def test_a_path_that_is_calm_but_low_is_set_aside_and_in_the_end_dropped():
    winner, pilots = raced([scripted("blind", -1.0, 0.001), scripted("right")])
    assert winner == "right" and pilots["blind"].refutations
    winner, pilots = raced([scripted("blind", -1.0, 0.001, proved=(Check("mean field", "lower", -0.5),))])
    assert winner is None and pilots["blind"].refutations == TUNING.retries + 1


def test_a_wild_path_is_ranked_by_how_low_it_is():
    race = Race(query_of(), [scripted("low", -40.0, 1.0), scripted("right", variance=4.0)], [])
    for pilot in race.pilots:
        pilot.advance(32)
    assert race.ranking()[0].candidate.label == "right"


def test_a_calm_path_ranks_above_a_wild_one_that_seems_a_little_more_efficient():
    race = Race(query_of(), [scripted("wild"), scripted("calm", work=1.8e5)], [])
    for pilot, variance in zip(race.pilots, (9.0, 0.9)):
        pilot.advance()
        pilot.variance = variance
    assert race.ranking()[0].candidate.label == "calm"


def test_a_path_behind_a_settled_leader_is_not_run_again():
    _, pilots = raced([scripted("leader", variance=0.05, epsilon=0.001), scripted("behind", variance=2.0)])
    assert pilots["behind"].effort == 1


def test_a_path_that_may_not_answer_never_leads():
    partial = scripted("partial", variance=0.001)
    partial.may_answer = False
    assert raced([partial, scripted("whole")])[0] == "whole"


@pytest.mark.parametrize("draw", [Draw(0.0, 1e-6, uneven=8.0), Draw(0.0, 1e-6, dead=0.7)])
def test_replicas_that_agree_are_not_calm_if_their_weights_are_uneven_or_most_died(draw):
    pilot = Pilot(replace(scripted("a"), draw=draw))
    pilot.advance(64)
    assert pilot.variance == math.inf if draw.dead else not pilot.settled


def test_look_ahead_that_is_far_out_for_every_particle_is_not_calm():
    pilots = [Pilot(scripted("a", log_z, 1e-6)) for log_z in (-2.0, -20.0)]
    for pilot in pilots:
        pilot.candidate.foresees = True
        pilot.advance()
    assert [pilot.settled for pilot in pilots] == [True, False]


def test_a_main_run_carried_by_a_few_replicas_gives_no_answer():
    class Lucky(Scripted):
        def main_path(self, effort):
            return Scripted.path(replace(self, draw=Draw(0.0, 9.0 * effort if effort < 4 else 0.1)), effort)

    candidate = Lucky(**vars(scripted("a", epsilon=0.5)))
    low, high = answer_of(candidate).interval
    assert low <= 0 <= high and candidate.query.budget.spent < 1e10


def test_a_winner_that_was_calm_by_luck_gives_way():
    class Lucky(Scripted):
        def main_path(self, effort):
            return Scripted.path(replace(self, draw=Draw(0.0, 0.3 * effort)), effort)

    lucky, steady = Lucky(**vars(scripted("lucky", variance=0.001))), scripted("steady", variance=0.01)
    race = Race(lucky.query, [lucky, steady], [])
    turns = estimate_by(race, Rivals(lucky.part, lucky.query, race), lambda replicas, answer: answer)
    assert "steady" in next(evidence for evidence in turns if evidence.guarantee).basis


def challenged(rival, forward, interval=(-0.05, 0.05)):
    race = Race(rival.query, [rival], [])
    race.pilots[0].advance()
    rival.query.budget.record(1e10)
    answer = outcome(Rivals(rival.part, rival.query, race).challenge(Evidence(None, 0.0, interval), forward))
    return {bound.side: bound.log_bound for bound in answer.bounds if bound.name == rival.name}


def test_a_rival_that_seems_higher_runs_on_until_it_proves_it():
    assert challenged(scripted("rival", 0.3), forward=True)["lower"] > 0.05


def test_a_low_rival_speaks_only_against_an_answer_that_could_err_either_way():
    assert challenged(scripted("rival", -1.0), forward=True)["upper"] == math.inf
    assert challenged(scripted("rival", -1.0), forward=False)["upper"] < -0.05


def test_an_epsilon_below_the_rounding_error_is_refused():
    with pytest.raises(Inconclusive, match="rounding error"):
        next(query_of().engines["particles"].start(part_of(MODEL), query_of(epsilon=1e-7)))
