# Keep, overhaul or replace a machine that wears, for ever? The numbers are our own.
name: Machine replacement
unit: k$
goal: minimize
recall: perfect
stages: infinite
stage_length: 1 month
discount_rate: 8%

duration:                   # an overhaul takes two months
  given: [action]
  table: {overhaul: 2, else: 1}

chance:
  wear:
    states: [new, light, heavy, broken]
    first: new
    given: [action@-1, wear@-1]
    table:
      keep:
        new: [0.9, 0.08, 0.01, 0.01]
        light: [0, 0.85, 0.12, 0.03]
        heavy: [0, 0, 0.75, 0.25]
        broken: broken
      overhaul:
        new: new
        else: [0.3, 0.7, 0, 0]
      replace: new

decisions:
  action:
    options: [keep, overhaul, replace]
    given: [wear]
    forbidden:
      overhaul: {wear: broken}

values:
  cost:
    given: [action, wear]
    table:
      keep: {new: 1, light: 2, heavy: 5, broken: 15}
      overhaul: 18
      replace: 40
