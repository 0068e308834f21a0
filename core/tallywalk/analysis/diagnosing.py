"""`diagnose`: the declared chain, exactly where its states can be listed, and by running it otherwise."""

from tallywalk.analysis.diagnosis import Diagnosis
from tallywalk.analysis.listed_diagnosis import diagnose_listed
from tallywalk.analysis.listing import list_states
from tallywalk.analysis.sampled_diagnosis import diagnose_sampled
from tallywalk.analysis.starting import NO_STATE, first_state
from tallywalk.analysis.transitions import NoLaw
from tallywalk.chains.chain import Chain
from tallywalk.chains.moves import declared
from tallywalk.compiler.grounding import parse_state
from tallywalk.errors import Inconclusive, SpecError
from tallywalk.estimators.job import Job
from tallywalk.options import require_fraction


def diagnose(job: Job, start: str | None, tv: float) -> Diagnosis:
    require_fraction("tv", 0 if tv is None else tv)
    if not isinstance(start, str | None):
        raise SpecError("the start is text", hint="Give a line of `sample`, or an expression as in `state.initial`.")
    context, given = job.context, None if start is None else parse_state(job.spec, start)
    chain = Chain(context.target, declared(context.model, context.proposal))
    context.clock.report("listing the states")
    states, why = list_states(context.model, context.clock), "its states are too many, or too hard to find, to list"
    if states is not None:
        if not len(states):
            raise Inconclusive(NO_STATE)
        try:
            return diagnose_listed(context.model, chain.proposal, states, given, float(tv), context.clock)
        except NoLaw as reason:
            why = str(reason)
    return diagnose_sampled(job, chain, first_state(job) if given is None else given, float(tv), why)
