# The conditions of training: a third of the episodes are calm, and the rest meet passing failures.
format: 1
mix:
  - weight: 1
  - faults: [{kind: timeout, probability: 0.6, times: 1}]
  - faults: [{kind: rate_limit, probability: 0.6, times: 1}]
