# Where to hold a party, for a host who dislikes risk (Howard).
name: Party
unit: $
risk_tolerance: 72.13475204444817   # exponential utility of the total; 50 / ln 2

chance:
  weather:
    states: [sun, rain]
    table: [0.4, 0.6]

decisions:
  place:
    options: [outdoors, porch, indoors]

values:
  enjoyment:
    given: [place, weather]
    table:
      outdoors: {sun: 100, rain: 0}
      porch: {sun: 90, rain: 20}
      indoors: {sun: 40, rain: 50}
