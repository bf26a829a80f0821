# The conditions of the test: the first command fails. No training shows the last two errors.
format: 1
mix:
  - faults: [{kind: timeout, nth: 1}]
  - faults: [{kind: rate_limit, nth: 1}]
  - faults: [{kind: server_error, nth: 1}]
  - faults: [{kind: network_error, nth: 1}]
