# The conditions of the test: one command fails once. Half of the time, training never saw the error.
format: 1
mix:
  - faults: [{kind: timeout, nth: 1}]
  - faults: [{kind: rate_limit, nth: 1}]
  - faults: [{kind: server_error, nth: 1}]
  - faults: [{kind: network_error, nth: 1}]
