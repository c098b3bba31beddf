# Two agents who cannot talk to each other: who should report the enemy's movements?
# The structure is from Zhang (1994), section 3.4. The numbers are our own.
name: Two agents
recall: as-drawn            # each agent knows only what they saw

chance:
  enemy moves:
    states: [yes, no]
    table: [0.3, 0.7]
  agent 1 sees:
    states: [yes, no]
    given: [enemy moves]
    table: {yes: [0.8, 0.2], no: [0.1, 0.9]}
  agent 2 sees:
    states: [yes, no]
    given: [enemy moves]
    table: {yes: [0.9, 0.1], no: [0.3, 0.7]}
  agent 1 exposed:
    states: [yes, no]
    given: [agent 1 reports]
    table: {yes: [0.3, 0.7], no: no}
  agent 2 exposed:
    states: [yes, no]
    given: [agent 2 reports]
    table: {yes: [0.2, 0.8], no: no}

decisions:
  agent 1 reports:
    options: [yes, no]
    given: [agent 1 sees]
  agent 2 reports:
    options: [yes, no]
    given: [agent 2 sees]

values:
  warning:                  # one report is enough
    given: [enemy moves, agent 1 reports, agent 2 reports]
    table:
      yes: {yes: 100, no: {yes: 100, no: 0}}
      no: 0
  losses:                   # losing both is far worse than losing one
    given: [agent 1 exposed, agent 2 exposed]
    table:
      yes: {yes: -400, no: -60}
      no: {yes: -60, no: 0}
