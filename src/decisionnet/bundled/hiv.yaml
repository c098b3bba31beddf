# HIV therapy: a Markov model with uncertain inputs (Chancellor, in Briggs and others 2006).
name: HIV therapy
unit: £
stages: 20
counting: end               # each year counts on the state that it leads to

criteria:
  cost: {weight: -1, unit: £, discount_rate: 6%}
  life years: {weight: willingness to pay, unit: years}

parameters:
  willingness to pay: {value: 7000, range: [0, 20000]}
  # The observed moves out of each state. The parts of a row can be used in formulas.
  from A: {distribution: "dirichlet(1251, 350, 116, 17)", parts: [AA, AB, AC, AD]}
  from B: {distribution: "dirichlet(731, 512, 15)", parts: [BB, BC, BD]}
  CD: beta(437, 1312)
  relative risk: {value: 0.509, distribution: "lognormal(log(0.509), 0.173)"}
  care A: gamma(mean=2756, sd=2756)
  care B: gamma(mean=3052, sd=3052)
  care C: gamma(mean=9007, sd=9007)
  zidovudine: 2278
  lamivudine: {value: 2086.5, range: [1000, 4000]}
  # Combination therapy lasts two years. Stage t of health is where year t leads.
  risk: relative risk if therapy == combination and t <= 2 else 1

decisions:
  therapy: {options: [single, combination], at: start}

chance:
  health:
    states: [A, B, C, dead]
    given: [health@-1, therapy]
    first: A
    table:
      A: [rest, risk * AB, risk * AC, risk * AD]
      B: [0, rest, risk * BC, risk * BD]
      C: [0, 0, rest, risk * CD]
      dead: dead

values:
  care:
    criterion: cost
    given: [health]
    table: {A: care A, B: care B, C: care C, dead: 0}
  drugs:
    criterion: cost
    given: [health, therapy]
    only_if: {health: [A, B, C]}
    formula: zidovudine + (lamivudine if therapy == combination and t < 2 else 0)
  alive:
    criterion: life years
    given: [health]
    table: {dead: 0, else: 1}
