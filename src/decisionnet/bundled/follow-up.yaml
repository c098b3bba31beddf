# Which tests at each visit after colorectal cancer surgery? After Xu (2003), section 4.6.
# The utilities, test costs, schedule and discount rate are published there. Its probabilities are
# not, so THE PROBABILITIES HERE ARE ILLUSTRATIVE, as is the weight on cost. Not medical advice.
name: Cancer follow-up (illustrative probabilities)
recall: perfect
stages: 12
stage_length: 3 months
discount_rate: 3%

criteria:
  benefit: {weight: 1}
  cost: {weight: -0.005, unit: SG$}

chance:
  state:                    # never seen
    states: [well, recurrence, metastasis, both]
    first: [0.91, 0.05, 0.03, 0.01]
    given: [result@-1]
    table:                  # what was found at the last visit is treated
      clear: [0.9, 0.05, 0.04, 0.01]
      recurrence: [0.55, 0.3, 0.05, 0.1]
      metastasis: [0.35, 0.05, 0.45, 0.15]
      both: [0.05, 0.1, 0.15, 0.7]
      missed: [0.02, 0.28, 0.3, 0.4]
  recurrence symptom:
    states: [yes, no]
    given: [state]
    table: {well: [0.05, rest], metastasis: [0.1, rest], else: [0.7, rest]}
  metastasis symptom:
    states: [yes, no]
    given: [state]
    table: {well: [0.05, rest], recurrence: [0.1, rest], else: [0.6, rest]}
  result:                   # missed: disease that the visit did not find has shown itself since
    states: [clear, recurrence, metastasis, both, missed]
    given: [state, tests]
    table:
      well: clear
      recurrence: {for metastasis: [0, 0.1, 0, 0, rest], else: [0, 0.9, 0, 0, rest]}
      metastasis: {for recurrence: [0, 0, 0.1, 0, rest], else: [0, 0, 0.85, 0, rest]}
      both: {for both: [0, 0, 0, 0.9, rest], else: [0, 0, 0, 0.5, rest]}

decisions:
  tests:
    options: [for recurrence, for metastasis, for both]
    given: [result@-1]

values:
  health:
    criterion: benefit
    given: [state]
    table: {well: 10, recurrence: 4, metastasis: 2, both: 0}
  fee:
    criterion: cost
    given: [tests]
    table: {for recurrence: 56.62, for metastasis: 52.7, for both: 106.16}
