"""The `independent` estimator: fresh chains for every ratio, and the median of a few such products.

It is certified where `textbook` proves sizes that are affordable, or that `--certify` insists on. Otherwise a pilot
measures the chains and the ratios, and the interval comes from 32 groups of the samples.
"""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from tallywalk.chains.kernels.lanes import LANES
from tallywalk.clock import Clock
from tallywalk.errors import Inconclusive
from tallywalk.estimators.checks import FALSE_ALARM, rounding_error
from tallywalk.estimators.job import Job
from tallywalk.estimators.results import stages_of
from tallywalk.estimators.statistics import student_quantile
from tallywalk.ladder_estimators.checked import CheckedEstimator
from tallywalk.ladder_estimators.fresh import GROUPS, Draw, Tally, observed_averages, split
from tallywalk.ladder_estimators.jackknife import jackknife, leave_one_out
from tallywalk.ladder_estimators.pooled import LONGEST_BURN_IN, declared_ladder
from tallywalk.ladder_estimators.textbook import Sizes, Theorem, theorem_for
from tallywalk.ladders.burn_in import CLASSES, BurnIn, class_differences, plan_burn_in, scattered_starts
from tallywalk.ladders.ladder import Ladder
from tallywalk.ladders.level_ladder import by_degrees, one_by_one
from tallywalk.model.factors import Array
from tallywalk.reductions.context import generator
from tallywalk.reductions.routes import FORWARD
from tallywalk.result import Result

PILOT_SAMPLES = 4 * LANES
MOST_PILOT_SAMPLES = 2**18
MARGIN = 1.5  # on the samples that the pilot suggests
MEDIAN_VARIANCE = math.pi / 2  # at most, over that of the mean
UNASKED_WORK = 6e9  # what a certificate may cost when nobody asked for one
PIECE_WORK = 2e5  # in Python, for one group of one ratio


def count_independently(job: Job, certify: bool = False) -> Result:
    return IndependentEstimator(job, certify).estimate()


class IndependentEstimator(CheckedEstimator):
    """`tallies[group][run][step]` are the samples of the current attempt."""

    name = "independent"

    def __init__(self, job: Job, certify: bool) -> None:
        super().__init__(job, "add_constraints" if job.reduction == "auto" else job.reduction)
        self.certify, self.notes = certify, list[str]()
        self.given = job.spec.estimator.options if job.spec.estimator.kind == self.name else {}
        self.tallies: list[list[list[Tally]]] = []
        self._streams, self._patience = 0, 1

    @cached_property
    def ladder(self) -> Ladder:
        return (
            by_degrees(self.context, self.reduction or "")
            if self.job.reduction in FORWARD
            else declared_ladder(self.job)
        )

    def attempt(self, number: int) -> Result:
        if not number and (certified := self._certified()):
            return certified
        runs = self.given.get("median_of", 1)
        samples = self.given.get("samples") or self._enough_samples(runs)
        while True:
            burn_ins = [replace(burn_in, moves=self._patience * burn_in.moves) for burn_in in self._burn_ins]
            self.tallies = []
            self._sample(burn_ins, runs, samples)
            result = self._empirical()
            while not (unmixed := self._unmixed()) and self.excess(result) > 1 and "samples" not in self.given:
                self._sample(burn_ins, runs, sum(group[0][0].count for group in self.tallies))
                result = self._empirical()
            if not unmixed:
                break
            self._patience *= 2
            if "steps" in self.given or self._patience > LONGEST_BURN_IN:
                advice = "; raise `steps` or leave it out" if "steps" in self.given else ""
                raise Inconclusive(f"the chain has not mixed: at '{unmixed}' the ratio depends on the start{advice}")
        if (excess := self.excess(result)) > 1:
            reason = f"the interval is wider than epsilon; it needs about {samples * excess**2:.2g} samples a ratio"
            return replace(result, status="inconclusive", reason=reason)
        return result

    def unfinished(self) -> Result | None:
        return self._empirical() if self.tallies else None

    def _certified(self) -> Result | None:
        """None, with a note that says why, if there is no affordable certificate and none was asked for."""
        job = self.job
        try:
            if self.reduction != "add_constraints":
                raise Inconclusive(f"no mixing time is proved for the stages of {self.reduction}")
            ladder = one_by_one(self.context)
            theorem = theorem_for(ladder.only_chain)
            sizes = theorem.sizes(job.epsilon, job.delta, self.given)
            moves = _moves(ladder, 0, sizes.steps)
            steps = sizes.runs * sizes.samples * max(0, ladder.top - 1) * moves
            if (work := steps * ladder.only_chain.work) > UNASKED_WORK and not self.certify:
                raise Inconclusive(f"the theorem needs {steps:.2g} steps, roughly {work / 1e9:.2g} s of one core")
        except Inconclusive as obstacle:
            if self.certify:
                raise Inconclusive(f"cannot certify independent samples: {obstacle}") from None
            self.notes.append(f"This is not certified: {obstacle}.")
            return None
        self.ladder = ladder
        rng = generator(self.context.seed, "starts")
        starts = scattered_starts(self.context.model, self.context, rng, job.grounded.initial)
        later = [BurnIn(ladder, rung, starts, moves) for rung in range(1, ladder.top)]
        self._sample([plan_burn_in(ladder, 0, self.context, None), *later], sizes.runs, sizes.samples)
        return self._by_theorem(theorem, sizes)

    @cached_property
    def _burn_ins(self) -> list[BurnIn]:
        ladder, burn_ins = self.ladder, []
        for step in range(ladder.top):
            self.context.clock.report("measuring the chains", step / ladder.top)
            rung = ladder.ends(step)[0]
            moves = _moves(ladder, rung, self.given.get("steps", 0))
            burn_ins.append(plan_burn_in(ladder, rung, self.context, self.job.grounded.initial, moves))
        return burn_ins

    def _enough_samples(self, runs: int) -> int:
        spread = 0.0
        for step, burn_in in enumerate(self._burn_ins):
            draw, count = self._draw(burn_in, step, "pilot"), PILOT_SAMPLES
            while (tally := draw((count, count), self.context.clock)).hits < CLASSES:
                if (count := 4 * count) > MOST_PILOT_SAMPLES:
                    label = self.ladder.labels[step + 1]
                    raise Inconclusive(f"no solution seen: the ratio at '{label}' is too small to sample")
            spread += count * math.exp(tally.log_squares - 2 * tally.log_sum) - 1
        quantile = student_quantile(GROUPS - 1, 1 - self.job.delta / 4)
        wanted = MARGIN * spread * _median_variance(runs) * (quantile / math.log1p(self.job.epsilon)) ** 2
        return GROUPS * LANES * max(1, math.ceil(wanted / (GROUPS * LANES)))

    def _draw(self, burn_in: BurnIn, step: int, purpose: str) -> Draw:
        observables = self.job.observables if step == self.ladder.top - 1 else {}
        neighbour, context = self.ladder.ends(step)[1], self.context
        return Draw(burn_in, neighbour, context.device, (context.seed, self.name, step, purpose), observables)

    def _sample(self, burn_ins: list[BurnIn], runs: int, samples: int) -> None:
        """Add as many groups again to `tallies`, or the first 32."""
        clock, self.chain = self.context.clock, self.ladder.chain(self.ladder.top).name
        self._streams += 1
        moves, work = sum(burn_in.moves for burn_in in burn_ins), sum(burn_in.work for burn_in in burn_ins)
        total = runs * (max(samples, GROUPS * LANES) * work + GROUPS * len(burn_ins) * PIECE_WORK)
        cost = f"{runs * samples * moves:.2g} steps, roughly {total / 1e9:.2g} s of one core"
        if self.is_hopeless(total):
            raise Inconclusive(f"independent samples would take {cost}, which is far past the time limit")
        longest = max(burn_in.moves for burn_in in burn_ins)
        plan = f"{len(burn_ins):,} ratios; {_sizes_text(runs, samples)}, of up to {longest:,} moves"
        clock.announce(f"Sampling {plan}: {cost}.")
        draws = [
            self._draw(b, step, f"{self._streams}, run {run}") for run in range(runs) for step, b in enumerate(burn_ins)
        ]
        groups = split(samples, len(self.tallies) or GROUPS)
        pieces = ((number, group) for group in groups for number in range(len(draws)))
        piece_work = max(LANES, groups[0][1]) * work / len(burn_ins)
        row: list[Tally] = []
        for done, tally in enumerate(self.job.runner.map(partial(_draw_one, draws), pieces, piece_work), 1):
            row.append(tally)
            self.steps += tally.steps
            if len(row) == len(draws):
                self.tallies.append([row[run * len(burn_ins) : (run + 1) * len(burn_ins)] for run in range(runs)])
                row = []
            clock.report(f"counting by {self.reduction}", done / (len(groups) * len(draws)))
        self.work += total

    def _table(self) -> tuple[Array, Array]:
        """The log sums of scores as [group, run, step, class], and each group's size."""
        log_sums = np.array([[[tally.log_sums for tally in run] for run in group] for group in self.tallies])
        return log_sums, np.array([group[0][0].count for group in self.tallies])

    def _unmixed(self) -> str | None:
        """The rung whose ratio differs most between starts, if such differences could add up to much of epsilon."""
        log_sums, counts = self._table()
        if counts.min() < CLASSES:
            return None
        sizes = counts[:, None] // CLASSES + (np.arange(CLASSES) < counts[:, None] % CLASSES)
        log_means = np.logaddexp.reduce(log_sums, axis=1) - np.log(sizes)[:, None]
        means = np.exp(log_means - log_means.max(axis=(0, 2), keepdims=True)).transpose(0, 2, 1)
        spreads = np.sqrt(class_differences(means / means.mean(axis=(0, 1)), FALSE_ALARM))
        if spreads.sum() <= math.log1p(self.job.epsilon) / 4:
            return None
        return self.ladder.labels[self.ladder.ends(int(spreads.argmax()))[0]]

    def _empirical(self) -> Result:
        log_sums, counts = self._table()
        if len(counts) < GROUPS // 4:
            raise Inconclusive("there are too few samples for an interval")
        signs = np.where(self.ladder.inverted, -1.0, 1.0)
        log_zs, errors = jackknife(np.cumsum(signs * leave_one_out(np.logaddexp.reduce(log_sums, 3), counts), axis=2))
        error = math.sqrt(_median_variance(len(log_zs)) * float(np.mean(errors[:, -1] ** 2)))
        unseen = math.log(2 / self.job.delta) / float(counts.sum())  # what too few samples can miss entirely
        half_width = error * student_quantile(len(counts) - 1, 1 - self.job.delta / 4)
        half_width = max(half_width, unseen, rounding_error(self.context))
        basis = f"{len(counts)} independent groups; {_sizes_text(len(log_zs), int(counts.sum()))}"
        return self._median(log_zs, Result("ok", "empirical", basis=basis), half_width, half_width)

    def _by_theorem(self, theorem: Theorem, sizes: Sizes) -> Result:
        log_ratios = np.logaddexp.reduce(self._table()[0], axis=(0, 3)) - math.log(sizes.samples)
        if (log_ratios == -math.inf).any():
            raise Inconclusive("no solution seen at one of the ratios")
        basis = f"{theorem}; {_sizes_text(sizes.runs, sizes.samples)}, of {sizes.steps:,} steps each"
        epsilon, result = self.job.epsilon, Result("ok", "certified", basis=basis)
        return self._median(np.cumsum(log_ratios, axis=1), result, math.log1p(epsilon), -math.log1p(-epsilon))

    def _median(self, log_zs: Array, result: Result, below: float, above: float) -> Result:
        """`log_zs[run, step]` leaves out the base. The stages are those of the middle run, or the middle two."""
        middle = np.argsort(log_zs[:, -1])[(len(log_zs) - 1) // 2 : len(log_zs) // 2 + 1]
        path = self.ladder.log_base + np.append(0.0, log_zs[middle].mean(axis=0))
        log_z, lasts = float(path[-1]), [run[-1] for group in self.tallies for run in group]
        return replace(
            result,
            log_z=log_z,
            log_z_low=log_z - below,
            log_z_high=log_z + above,
            notes=tuple(self.notes),
            stages=stages_of(self.ladder.labels, path),
            observables=observed_averages(list(self.job.observables), lasts, self.job.delta),
        )


def _draw_one(draws: list[Draw], piece: tuple[int, tuple[int, int]], clock: Clock) -> Tally:
    return draws[piece[0]](piece[1], clock)


def _moves(ladder: Ladder, rung: int, steps: int) -> int:
    """A step is a sweep under systematic scan. Under random scan, it is one move that the chain does not sit out."""
    chain = ladder.chain(rung)
    if chain.proposal.scan == "systematic":
        return steps * chain.sweep
    return math.ceil(steps * (1 - chain.proposal.lazy) / ((1 - chain.scan.lazy) * (1 - chain.scan.thinning)) - 1e-6)


def _median_variance(runs: int) -> float:
    """That of the median, where one run's is 1."""
    return (MEDIAN_VARIANCE if runs > 2 else 1.0) / runs


def _sizes_text(runs: int, samples: int) -> str:
    return f"{f'the median of {runs} runs, with ' if runs > 1 else ''}{samples:,} fresh chains for each ratio"
