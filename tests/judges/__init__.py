"""Judges that hold answers on random models to their claims, in exact arithmetic.

Each judge takes a seed, and fails an assertion if an answer is wrong. It returns a count of the
models that it judged, of the exact answers and of the bounded ones. A model with too many policies
to enumerate is passed over, and is not counted.
"""

from judges import information, plain, risk, staged, switches

JUDGES = {
    judge.__name__: judge
    for judge in (
        plain.soluble_networks,
        plain.small_memory,
        plain.shown_ties,
        plain.coupled_networks,
        plain.chains_of_agents,
        risk.risk_tolerances,
        risk.utility_curves,
        risk.limits_on_risk,
        staged.cohorts,
        staged.long_models,
        staged.endless_models,
        staged.hidden_states,
        information.values_of_information,
        information.purchases,
        information.harmless_arcs,
        switches.switch_points,
        switches.frontiers,
    )
}
