format: 1
mix:
  - weight: 2
  - faults: [{kind: timeout, probability: 0.5, times: 1}]
    instruction: Word errors tersely.
