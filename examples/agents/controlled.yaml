# The conditions of controlled training: two episodes in three may meet a passing failure.
format: 1
mix:
  - weight: 1
  - faults: [{kind: timeout, probability: 0.6, times: 1}]
  - faults: [{kind: rate_limit, probability: 0.6, times: 1}]
