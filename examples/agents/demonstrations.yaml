# The conditions of the demonstrations: one in ten meets a time-out.
format: 1
mix:
  - weight: 9
  - faults: [{kind: timeout, nth: 1}]
