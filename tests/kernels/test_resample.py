import numpy as np

from tallywalk.chains.population import Population, Shape
from tallywalk.clock import Clock


def test_copies_are_within_one_of_their_share_and_stay_in_their_replica():
    rng = np.random.default_rng(1)
    population = Population(Shape(2, 0, 2), 3, rng, Clock(), replicas=2)
    names = np.arange(population.size)
    log_weights = np.where(rng.random(population.size) < 0.3, -np.inf, rng.normal(0, 2, population.size))
    population.load(np.stack([names, names + 1], axis=1))
    population.add_log_weights(log_weights)
    population.resample()

    weights, states = np.exp(log_weights).reshape(2, -1), population.states()
    copies = np.bincount(states[:, 0], minlength=population.size).reshape(2, -1)
    assert (np.abs(copies - weights / weights.mean(axis=1, keepdims=True)) < 1.001).all()
    assert not copies[weights == 0].any()
    assert (states[:, 1] == states[:, 0] + 1).all()
    np.testing.assert_allclose(population.log_z(), np.log(weights.mean(axis=1)), atol=1e-5)


def test_a_replica_with_no_living_particle_counts_as_zero():
    population = Population(Shape(1, 0, 2), 1, np.random.default_rng(1), Clock(), replicas=2)
    population.add_log_weights(np.repeat([-np.inf, 3.0], population.size // 2))
    population.resample()
    assert population.log_z().tolist() == [-np.inf, 3.0]
