# Hip replacement: risks that change with age and time (Briggs, Claxton and Sculpher 2006).
# The base values are the book's. The spreads around them are for illustration.
name: Hip replacement
unit: £
stages: 60
counting: end               # each year counts on the state that it leads to

criteria:
  cost: {weight: -1, unit: £, discount_rate: 6%}
  quality of life: {weight: willingness to pay, unit: QALYs, discount_rate: 1.5%}

parameters:
  willingness to pay: {value: 2500, range: [0, 30000]}
  age: {value: 60, range: [40, 80]}
  operative death: beta(2, 98)
  second revision: beta(4, 96)
  log shape: normal(0.3740968, 0.047)
  log scale: normal(-5.490935, 0.2)
  age effect: -0.0367022
  new effect: normal(-1.344474, 0.38)
  revision cost: gamma(mean=5294, sd=1487)
  new price: {value: 579, range: [400, 1500]}
  well: beta(mean=0.85, sd=0.03)
  being revised: beta(mean=0.30, sd=0.03)
  well again: beta(mean=0.75, sd=0.04)
  # A Weibull risk of revision in year t, and the risk of death at that age.
  shape: exp(log shape)
  scale: exp(log scale + age effect * age + (new effect if prosthesis == new else 0))
  revise: 1 - exp(scale * ((t - 1)^shape - t^shape))
  die: 0.0067 if age + t < 65 else 0.0193 if age + t < 75 else 0.0535 if age + t < 85 else 0.1548

decisions:
  prosthesis: {options: [standard, new], at: start}

chance:
  hip:
    states: [operation, success, revision, revised, dead]
    given: [hip@-1, prosthesis]
    first: operation
    table:
      operation: {success: rest, dead: operative death, else: 0}
      success: {success: rest, revision: revise, dead: die, else: 0}
      revision: {revised: rest, dead: operative death + die, else: 0}
      revised: {revised: rest, revision: second revision, dead: die, else: 0}
      dead: dead

values:
  implant:
    criterion: cost
    at: start
    given: [prosthesis]
    table: {standard: 394, new: new price}
  revisions:
    criterion: cost
    only_if: {hip: revision}
    formula: revision cost
  living:
    criterion: quality of life
    given: [hip]
    table: {success: well, revision: being revised, revised: well again, else: 0}
