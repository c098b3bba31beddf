# Listen again, or open a door? The tiger problem of Kaelbling, Littman and Cassandra (1998).
name: Tiger
stages: infinite
discount: 0.95
recall: perfect

chance:
  tiger:                    # never seen; once a door is opened, it is placed afresh
    states: [left, right]
    first: [0.5, 0.5]
    given: [action@-1, tiger@-1]
    table:
      listen: {left: [1, 0], right: [0, 1]}
      else: {else: [0.5, 0.5]}
  heard:
    states: [left, right, nothing]
    first: {else: [0, 0, 1]}
    given: [action@-1, tiger]
    table:
      listen: {left: [0.85, 0.15, 0], right: [0.15, 0.85, 0]}
      else: {else: [0, 0, 1]}

decisions:
  action:
    options: [listen, open left, open right]
    given: [heard]

values:
  reward:
    given: [action, tiger]
    table:
      listen: {else: -1}
      open left: {left: -100, right: 10}
      open right: {left: 10, right: -100}
