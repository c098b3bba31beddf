# Sick-Sicker: a life table, events and time in state (Alarid-Escudero and others 2023).
# It is the teaching model of the DARTH group.
name: Sick-Sicker
unit: $
stages: 76
criteria:
  cost: {weight: -1, unit: $, discount_rate: 3%}
  QALYs: {weight: willingness to pay, discount_rate: 3%}
tables:
  mortality:                # yearly death rates in the United States, 2015
    by: [age]
    rows: {
      25: 0.001014, 26: 0.000999, 27: 0.00107, 28: 0.001087, 29: 0.001162, 30: 0.001167,
      31: 0.001213, 32: 0.001289, 33: 0.001331, 34: 0.001375, 35: 0.00142, 36: 0.00149,
      37: 0.00155, 38: 0.001616, 39: 0.001657, 40: 0.001747, 41: 0.001902, 42: 0.002052,
      43: 0.002173, 44: 0.002395, 45: 0.002559, 46: 0.002807, 47: 0.003023, 48: 0.003349,
      49: 0.003712, 50: 0.004085, 51: 0.00449, 52: 0.004905, 53: 0.005364, 54: 0.005806,
      55: 0.006253, 56: 0.006775, 57: 0.007395, 58: 0.007895, 59: 0.008418, 60: 0.008974,
      61: 0.009666, 62: 0.010456, 63: 0.011384, 64: 0.011838, 65: 0.012667, 66: 0.013593,
      67: 0.0147, 68: 0.015732, 69: 0.01734, 70: 0.018758, 71: 0.020967, 72: 0.022917,
      73: 0.024913, 74: 0.026767, 75: 0.029707, 76: 0.032412, 77: 0.035982, 78: 0.039238,
      79: 0.043595, 80: 0.048727, 81: 0.053735, 82: 0.059911, 83: 0.066618, 84: 0.074051,
      85: 0.08219, 86: 0.090754, 87: 0.103968, 88: 0.115093, 89: 0.124341, 90: 0.137872,
      91: 0.154177, 92: 0.172393, 93: 0.1941, 94: 0.212654, 95: 0.243752, 96: 0.259087,
      97: 0.287781, 98: 0.316429, 99: 0.339149, 100: 0.367247}
parameters:
  willingness to pay: 100000
  onset: gamma(30, rate=200)
  recovery: gamma(60, rate=120)
  scale: lognormal(mean=0.08, sd=0.02)
  shape: lognormal(mean=1.1, sd=0.05)
  hazard sick: {value: 3, distribution: "lognormal(log(3), 0.01)"}
  hazard sicker: {value: 10, distribution: "lognormal(log(10), 0.02)"}
  hazard B: {value: 0.6, distribution: "lognormal(log(0.6), 0.02)"}
  care healthy: gamma(100, scale=20)
  care sick: {value: 4000, distribution: "gamma(177.8, scale=22.5)"}
  care sicker: {value: 15000, distribution: "gamma(225, scale=66.7)"}
  price A: {value: 12000, distribution: "gamma(73.5, scale=163.3)"}
  price B: {value: 13000, distribution: "gamma(86.2, scale=150.8)"}
  onset cost: gamma(25, scale=40)
  death cost: gamma(100, scale=20)
  onset loss: {value: 0.01, distribution: "beta(11, 1088)"}
  utility healthy: {value: 1, distribution: "beta(200, 3)"}
  utility sick: {value: 0.75, distribution: "beta(130, 45)"}
  utility sicker: beta(230, 230)
  utility A: {value: 0.95, distribution: "beta(300, 15)"}
  # The source's own weights for its 76 time points. No move after the last of them counts.
  w: 0 if t > 75 else 1/3 if t == 0 or t == 75 else 2/3 if mod(t, 2) == 1 else 4/3
  death rate: mortality(24 + t)
  die healthy: rate_to_prob(death rate)
  die sick: rate_to_prob(death rate * hazard sick)
  die sicker: rate_to_prob(death rate * hazard sicker)
  years: time_in(health@-1)
  worsening: (years * scale)^shape - ((years - 1) * scale)^shape
  worsen: rate_to_prob(worsening * (hazard B if strategy in (B, AB) else 1))
correlations: [[scale, shape, 0.5]]
decisions:
  strategy: {options: [usual, A, B, AB], at: start}
chance:
  health:
    states: [healthy, sick, sicker, dead]
    given: [health@-1, strategy]
    first: healthy
    table:
      healthy: [rest, (1 - die healthy) * rate_to_prob(onset), 0, die healthy]
      sick: [(1 - die sick) * rate_to_prob(recovery), rest, (1 - die sick) * worsen, die sick]
      sicker: [0, 0, rest, die sicker]
      dead: dead
values:
  care: {criterion: cost, given: [health], table: [w * care healthy, w * care sick, w * care sicker, 0]}
  drugs:
    criterion: cost
    given: [strategy]
    only_if: {health: [sick, sicker]}
    table: [0, w * price A, w * price B, w * (price A + price B)]
  living:
    criterion: QALYs
    given: [health, strategy]
    table:
      healthy: w * utility healthy
      sick: [w * utility sick, w * utility A, w * utility sick, w * utility A]
      sicker: w * utility sicker
      dead: 0
  falling ill: {criterion: cost, on: {health: {from: healthy, to: sick}}, formula: w * onset cost}
  shock: {criterion: QALYs, on: {health: {from: healthy, to: sick}}, formula: -w * onset loss}
  dying: {criterion: cost, on: {health: {to: dead}}, formula: w * death cost}
