# Two uncertain parameters, whose values of information are known in closed form.
name: Two unknown means

parameters:
  benefit: {distribution: "normal(1, 1)"}
  harm: {distribution: "normal(0, 2)"}

decisions:
  choice:
    options: [keep, switch]

values:
  net benefit:
    given: [choice]
    table: {keep: 0, switch: benefit - harm}
