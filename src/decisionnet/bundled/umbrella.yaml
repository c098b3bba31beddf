# Take an umbrella, having heard the forecast? The numbers are those of Netica's manual.
name: Umbrella

chance:
  weather:
    states: [dry, rain]
    table: [0.7, 0.3]
  forecast:
    states: [sunny, cloudy, rainy]
    given: [weather]
    table:
      dry: [0.7, 0.2, 0.1]
      rain: [0.15, 0.25, 0.6]

decisions:
  umbrella:
    options: [take, leave]
    given: [forecast]

values:
  satisfaction:
    given: [umbrella, weather]
    table:
      take: {dry: 20, rain: 70}
      leave: {dry: 100, rain: 0}
