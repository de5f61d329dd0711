# Published experiments on Envoy. docs/guide/experiments.md has the results.
build:
  run: sh get-envoy.sh
  outputs: envoy
parameters: {workers: 1, clusters: 1, cores: pinned}
target:
  templates: envoy.yaml
  before_start: sh add-clusters.sh "$PARAM_CLUSTERS" >whole.yaml
  start:
    # Tailwatch pins every target, so this one has to free itself.
    - if [ "$PARAM_CORES" = any ]; then taskset -cp "$(cat /sys/devices/system/cpu/online)" $$; fi
    - exec ./envoy -c whole.yaml --concurrency "$PARAM_WORKERS" --disable-hot-restart -l warn
  ports: [admin]
  ready_port: admin
  ready: /ready
  ready_timeout: 15m
  upstream: true
scenarios:
  direct:
    sweep:
      load.loop: [closed, open]
      load.rps: [5k, 15k]
    load: {rps: 15k, connections: 1, path: /direct}
    watch: {p50: 5%, p99: 10%}
  proxied:
    sweep:
      workers: [1, 2]
      cores: [pinned, any]
    load: {rps: 4k, connections: 4}
    watch: {p50: 5%, p99: 10%}
  flat_out:
    sweep:
      over:
        http1:
        http2: {load.protocol: http2, load.streams: 1}
        http2_multiplexed: {load.protocol: http2, load.streams: 100}
    load: {connections: 16, path: /direct}
    watch: {throughput: 5%}
  startup:
    sweep:
      clusters: [100, 1000, 10000]
    load: {rps: 500, path: /direct}
    duration: 100ms
    watch: {startup.growth: {max: linear}}
  limited:
    sweep:
      target.cpu_limit: [0.125, 0.25, 0.5]
    load: {connections: 16}
    watch: {throughput.growth: {min: 0.8}}
