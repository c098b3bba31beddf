# The wildcatter with an oil department and a gas department, which decide apart.
# The structure is from Zhang (1994), section 1.5.3. The numbers are our own.
name: Oil and gas
unit: k$
recall: as-drawn

chance:
  oil:
    states: [dry, wet, soaking]
    table: [0.5, 0.3, 0.2]
  gas:
    states: [none, some]
    given: [oil]
    table: {dry: [0.8, 0.2], else: [0.4, 0.6]}
  structure:
    states: [none, open, closed]
    given: [oil]
    table: {dry: [0.6, 0.3, 0.1], wet: [0.3, 0.4, 0.3], soaking: [0.1, 0.4, 0.5]}
  result:
    states: [none, open, closed, not tested]
    given: [test, structure]
    table:
      yes: {none: none, open: open, closed: closed}
      no: not tested
  oil produced:
    states: [none, some, much]
    given: [drill, oil]
    table:
      yes: {dry: none, wet: some, soaking: much}
      no: none
  gas produced:
    states: [none, some]
    given: [drill, gas]
    table:
      yes: {none: none, some: some}
      no: none
  oil market:
    states: [weak, strong]
    table: [0.5, 0.5]
  gas market:
    states: [weak, strong]
    table: [0.6, 0.4]

decisions:
  test:
    options: [yes, no]
  drill:
    options: [yes, no]
    given: [test, result]
  oil sale:
    options: [contract, spot]
    given: [oil produced, oil market]
  gas sale:
    options: [contract, spot]
    given: [gas produced, gas market]

values:
  test cost: {given: [test], table: {yes: -10, no: 0}}
  drill cost: {given: [drill], table: {yes: -100, no: 0}}
  oil sales:
    given: [oil produced, oil sale, oil market]
    table:
      none: 0
      some: {contract: 110, spot: {weak: 80, strong: 150}}
      much: {contract: 220, spot: {weak: 180, strong: 340}}
  gas sales:
    given: [gas produced, gas sale, gas market]
    table:
      none: 0
      some: {contract: 30, spot: {weak: 15, strong: 50}}
