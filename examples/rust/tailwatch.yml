# A Rust service on axum. It needs cargo.
build:
  run:
    - cargo build --release --locked
    - cp "$CARGO_TARGET_DIR/release/greeter" .
  env:
    CARGO_TARGET_DIR: ${{ CACHE_CARGO }}
    # Frame pointers give profiles whole stacks.
    RUSTFLAGS: -C force-frame-pointers=yes
  outputs: greeter
  caches: cargo
target:
  start: exec ./greeter
  ready: /healthz
scenarios:
  steady:
    load: {rps: 5000, connections: 4, path: /greet/world}
    watch: {p50: 3%, rss: 10%}
  flat_out:
    load: {connections: 32, path: /greet/world}
    watch: {throughput: 5%}
