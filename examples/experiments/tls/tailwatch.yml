# Published experiments on a TLS server, here nginx. docs/guide/experiments.md has the results.
parameters: {size: 10KB, buffer: 512}
target:
  templates: nginx.conf
  before_start: mkdir -p files && head -c "$PARAM_SIZE" /dev/urandom >files/download
  start: exec nginx -p "$SIDE_DIR" -c nginx.conf -e stderr
  tls: true
scenarios:
  handshakes:
    sweep:
      load.tls_version: [1.2, 1.3]
    load: {handshakes: true, connections: 8, tls_group: P-256}
  alone:
    sweep: &sizes
      size: [10KB, 100KB, 1MB, 10MB]
    load: &downloads {connections: 4, path: /download}
    watch: {bandwidth: 5%}
  in_a_storm:
    sweep: *sizes
    load:
      - *downloads
      - {handshakes: true, connections: 64}
    watch: {bandwidth: 5%}
  idle:
    sweep:
      buffer: [512, 2m]
    load:
      idle: {connections: 2000, rate: 1000}
    duration: 200ms
