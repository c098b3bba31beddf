"""What ``psa`` takes and returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from decisionnet.model.given import Findings
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Drawn, Shown
from decisionnet.tensor import Array


@dataclass(frozen=True)
class Study:
    """A study of one parameter, at each of these sizes.

    With ``sd`` it takes readings that are normal around the parameter. Without, the parameter is a
    probability, and it counts successes.

    Parameters
    ----------
    of
        The parameter.
    sizes
        The number of readings, or several such numbers.
    sd
        The standard deviation of one reading.

    Examples
    --------
    >>> import decisionnet as dn
    >>> study = dn.Study("benefit", [10, 100], sd=1)
    >>> list(dn.psa(dn.load("example:two-unknowns"), 1000, studies=study).evsi["benefit"])
    [10, 100]
    """

    of: str
    sizes: int | Sequence[int]
    sd: float | None = None


@dataclass(frozen=True)
class Estimate(Shown):
    """A sampled figure for one decision, and for the population if one was given.

    Attributes
    ----------
    value, standard_error
        For one decision.
    population_value, population_error
        The same for the whole population, or None.

    Examples
    --------
    >>> import decisionnet as dn
    >>> evpi = dn.psa(dn.load("example:two-unknowns"), 1000, population=10).evpi
    >>> round(evpi.population_value / evpi.value, 6)
    10.0
    """

    value: float
    standard_error: float
    population_value: float | None = None
    population_error: float | None = None


@dataclass(frozen=True)
class Acceptability(Drawn):
    """Cost-effectiveness over the draws.

    Attributes
    ----------
    strategies, cost, effect
        Their names, and for each its mean cost and effect.
    cost_unit, effect_unit
        The units of the two criteria.
    willingness_to_pay
        The prices along the curves.
    probabilities, standard_errors
        For each price and strategy, the chance that it is the best.
    best, evpi
        For each price, the strategy with the highest mean net benefit, and the EVPI among these.

    Examples
    --------
    >>> import decisionnet as dn
    >>> curves = dn.psa(dn.load("example:hiv"), 200, of=[], willingness_to_pay=[0]).acceptability
    >>> curves.probabilities.shape
    (1, 2)
    """

    strategies: tuple[str, ...]
    cost: tuple[Estimate, ...]
    effect: tuple[Estimate, ...]
    cost_unit: str | None
    effect_unit: str | None
    willingness_to_pay: Array = field(repr=False)
    probabilities: Array = field(repr=False)
    standard_errors: Array = field(repr=False)
    best: tuple[str, ...] = field(repr=False)
    evpi: tuple[Estimate, ...] = field(repr=False)
    _costs: Array = field(repr=False)
    _effects: Array = field(repr=False)

    @property
    def samples(self) -> tuple[Array, Array]:
        """The cost and the effect, for each draw and strategy."""
        return self._costs, self._effects


@dataclass(frozen=True)
class Uncertainty(Drawn):
    """What the uncertainty in the parameters costs.

    Attributes
    ----------
    baseline, policy, strategy
        The best single policy across the draws: its expected total, itself, and in words.
    differs_from_base
        Whether the policy that is best at the base values does worse than that one.
    chance_of_error
        The share of draws in which another policy would have been better.
    evpi, evppi, evsi
        The value of knowing every parameter; of each one, or group; and of each study by its size.
    draws
        How many draws were solved.
    seed
        The seed of the draws.
    shortlist
        None if every policy was considered. Otherwise the number that the baseline and the partial
        values chose among, which were the best for some of the draws.
    population
        The number of decisions that the population figures cover, discounted.
    unit
        The unit of the model's values.
    recall
        What the decisions were taken to remember.
    given
        The findings that were taken as known.
    notes
        What else a reader must know about these figures.
    stopped_because
        None if nothing cut the answer short. Otherwise ``"time_limit"``, ``"max_memory"``,
        ``"cancel"``, ``"interrupt"``, ``"gap"`` or ``"precision"``.
    acceptability
        The curves, if the model has a cost and an effect.

    Examples
    --------
    >>> import decisionnet as dn
    >>> result = dn.psa(dn.load("example:two-unknowns"), 1000)
    >>> max(each.value for each in result.evppi.values()) <= result.evpi.value
    True
    """

    baseline: Estimate
    strategy: str
    differs_from_base: bool
    chance_of_error: Estimate
    evpi: Estimate
    evppi: dict[str, Estimate]
    evsi: dict[str, dict[int, Estimate]]
    draws: int
    seed: int
    shortlist: int | None
    population: float | None
    unit: str | None
    recall: str
    given: Findings
    notes: tuple[str, ...]
    stopped_because: str | None
    acceptability: Acceptability | None = field(repr=False)
    policy: Policy = field(repr=False)
    _samples: dict[str, Array] = field(repr=False)
    _totals: Array = field(repr=False)

    @property
    def samples(self) -> dict[str, Array]:
        """Each uncertain parameter's draws."""
        return self._samples

    @property
    def totals(self) -> Array:
        """The baseline policy's expected total in each draw."""
        return self._totals
