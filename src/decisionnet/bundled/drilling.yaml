# Drill, with both the cost and the revenue unknown? From the SAS/OR manual for PROC DTREE.
name: Drilling with two unknowns
unit: $

chance:
  cost:
    states: [low, fair, high]
    table: [0.2, 0.6, 0.2]
  deposit:
    states: [dry, wet, soaking]
    table: [0.5, 0.3, 0.2]

decisions:
  drill:
    options: [yes, no]

values:
  outlay:
    given: [drill, cost]
    table:
      yes: {low: -150000, fair: -300000, high: -500000}
      no: 0
  revenue:
    given: [drill, deposit]
    table:
      yes: {dry: 0, wet: 700000, soaking: 1200000}
      no: 0
