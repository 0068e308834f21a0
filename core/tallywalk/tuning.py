"""The constants that tune the solver, each with its reason. Work is counted, in units of about a nanosecond."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Whose turn it is.
    cheap_work: float = 2e9  # an exact count this quick is worth the wait, however quick sampling looks
    head_start: float = 2e7  # for exact engines of unknown cost: about the least that sampling takes
    known_share: float = 0.5  # of the sampler's work, for an exact count of known cost: a loss of a half at worst
    spare_share: float = 0.05  # the same, for each engine that may well find nothing
    growth: float = 4.0  # from one attempt to the next, so that all the failures cost a third of the success
    hopeless: float = 3.0  # times the time limit; counted work is only so good a guide to time

    # Replicas.
    pilot_replicas: int = 8  # the fewest that give a usable variance
    first_look: int = 32  # the fewest replicas at which Student's interval covers skewed estimates
    settled_variance: float = 0.25  # of one replica's ln Z; above it, rare replicas carry the mean
    calm_variance: float = 0.1  # what a main run aims for, leaving room for a lucky pilot
    roomy_tiles: int = 16  # past this a population leaves the cache, so replicas are added instead

    # The race between paths.
    pilot_share: float = 0.25  # of the leader's main run; a better path seldom saves more than it costs to find
    clear_gap: float = 4.0  # standard errors, by which a pilot must be low to be set aside: once in 200 by chance
    retries: int = 2  # at more effort, after a refutation; a path that stays low is missing something by design
    first_i_bound: int = 512  # entries of a mini-bucket; tables this small stay in the cache and cost little to fill
    most_entries: float = 7e7  # of all mini-buckets together: about 400 MB
    holder_exponents: tuple[float, ...] = (0.0, 1.0, 1.7, 2.5)  # above 1 makes up for correlation that splits lose
    sum_powers: tuple[float, ...] = (1.0, 0.4, 0.0)  # on Sums' look-ahead, which counts evidence twice if they overlap

    # Checks.
    false_alarm: float = 0.001  # the chance that a statistical check refutes a right answer
    witness_error: float = 0.05  # standard, in ln Z; a lost mode of a sixth of Z then shows
    barrier: float = 4.0  # in ln Z; particles cross a dip this deep in a Sum's weight, so no phase hides behind it
    strata: int = 8  # at least, where a wide Sum meets other factors; a phase seldom shares so narrow a window
    few_sums: int = 3  # so many can be tilted together; each one more loosens the bound about tenfold
    rival_work: float = 3e8  # the least that a rival has to prove its case: a few dozen replicas of a small model
    quiet_starts: int = 16  # in a row that find no new fixed point; a tenth of the starts is then seldom missed
    mode_margin: float = 12.0  # in ln Z; Bethe's estimate of a mode can be about this far out
    most_modes: int = 64  # a mixture prepares a look-ahead for each
    negligible: float = 0.01  # a share of Z, or of a mode's expected visits, that counts as none

    # Chains that must mix.
    faint_memory: float = 0.05  # of a variance, that the start may still explain; chance alone gives half of this
    burn_in_safety: int = 3  # times the moves that leave a faint memory, which decays geometrically
    patience: int = 256  # sweeps, before a memory that has stopped fading counts as permanent
    relatives: float = 0.1  # the correlations of one sample with all the others, added up


TUNING = Tuning()
