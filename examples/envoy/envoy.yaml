admin:
  address:
    socket_address:
      address: ${{ HOST }}
      port_value: ${{ PORT_ADMIN }}
static_resources:
  listeners:
    - address:
        socket_address:
          address: ${{ HOST }}
          port_value: ${{ PORT }}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: ingress
                generate_request_id: false
                route_config:
                  virtual_hosts:
                    - name: all
                      domains: ["*"]
                      routes:
                        - match: {path: /direct}
                          direct_response: {status: 200, body: {inline_string: "0123456789"}}
                        - match: {prefix: /}
                          route: {cluster: upstream}
                http_filters:
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: upstream
      type: STATIC
      load_assignment:
        cluster_name: upstream
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address:
                      address: ${{ UPSTREAM_HOST }}
                      port_value: ${{ UPSTREAM_PORT }}
