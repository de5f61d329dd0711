# HAProxy in front of the test server, in plain HTTP and with TLS. It uses the haproxy on PATH.
# In HAProxy's own repository, add `build: make TARGET=linux-glibc USE_OPENSSL=1` and start ./haproxy.
target:
  before_start: cat "$TLS_CERT" "$TLS_KEY" >site.pem
  start: exec haproxy -db -f haproxy.cfg
  templates: haproxy.cfg
  ports: [tls]
  upstream: {body_size: 1KB}
scenarios:
  plain:
    load: {rps: 2000, connections: 4}
    watch: {p50: 3%, cpu_per_request: 5%}
  http2:
    load: {rps: 2000, connections: 4, port: tls, tls: true, protocol: http2}
    watch: {p50: 3%}
  handshakes:
    load: {handshakes: true, rps: 300, port: tls, tls: true}
    watch: {cpu_per_handshake: 5%}
