# nginx as a web server and as a proxy. It uses the nginx on PATH.
# In nginx's own repository, add `build: auto/configure && make` and start objs/nginx.
target:
  start: exec nginx -p "$SIDE_DIR" -c nginx.conf -e stderr
  templates: nginx.conf
  upstream: true
scenarios:
  direct:
    load: {rps: 2000, connections: 4, path: /}
    watch: {p50: 3%, cpu_per_request: 5%}
  proxied:
    load: {rps: 2000, connections: 4, path: /api}
    watch: {p50: 3%, cpu_per_request: 5%}
