"""`diagnose`: the declared chain, exactly where its states can be listed, and by running it otherwise."""

from tallywalk.analysis.diagnosis import Diagnosis
from tallywalk.analysis.listed_diagnosis import diagnose_listed
from tallywalk.analysis.sampled_diagnosis import diagnose_sampled
from tallywalk.analysis.starting import NO_STATE, first_state, require_no_hidden
from tallywalk.analysis.transitions import NoLaw
from tallywalk.chains.chain import Chain
from tallywalk.chains.moves import declared
from tallywalk.compiler.grounding import parse_state
from tallywalk.errors import Inconclusive, SpecError
from tallywalk.exact.listing import list_states
from tallywalk.options import require_fraction
from tallywalk.solver.part import Part
from tallywalk.solver.query import Query


def diagnose(whole: Part, query: Query, start: str | None, tv: float) -> Diagnosis:
    require_fraction("tv", 0 if tv is None else tv)
    if not isinstance(start, str | None):
        raise SpecError("the start is text", hint="Give a line of `sample`, or an expression as in `state.initial`.")
    require_no_hidden(whole.model)
    assert query.spec
    given = query.initial if start is None else parse_state(query.spec, start)
    chain = Chain(whole.target, declared(whole.model, query.proposal))
    whole.clock.report("listing the states")
    states, why = list_states(whole.model, whole.clock), "its states are too many, or too hard to find, to list"
    if states is not None:
        if not len(states):
            raise Inconclusive(NO_STATE)
        try:
            return diagnose_listed(whole.model, chain.proposal, states, given, float(tv), whole.clock)
        except NoLaw as reason:
            why = str(reason)
    return diagnose_sampled(whole, query, chain, first_state(whole, query) if given is None else given, float(tv), why)
