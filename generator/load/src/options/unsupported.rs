//! Nighthawk's flags that have no equal here, and what to use instead.

pub fn advice(flag: &str) -> Option<&'static str> {
    Some(match flag.strip_prefix("--")? {
        "tls-context" | "transport-socket" => {
            "use --sni, --tls-version, --tls-ca, --insecure, --tls-cert and --tls-key"
        }
        "request-source-plugin-config" => "use --mix, --replay or --request-source",
        "nighthawk-service" => {
            "run tailwatch-load on the host that should send the load, or call its --serve from a gRPC client"
        }
        "http3-protocol-options" => "use --protocol http3 with --max-concurrent-streams",
        "experimental-h2-use-multiple-connections" => "use --connections with --protocol http2",
        "experimental-h1-connection-reuse-strategy" => {
            "the least recently used connection is always taken; use --prefetch-connections"
        }
        "rate-limiter-plugin-config" => "use --stage, --arrival, --burst-size or --jitter-uniform",
        "stats-sinks" | "stats-flush-interval" | "stats-flush-interval-duration" => {
            "use --output-format prometheus, or tailwatch for figures by the second"
        }
        "user-defined-plugin-config" => "use --output-format tailwatch for whole histograms",
        "upstream-bind-config" => "use --source-address or --source-interface",
        flag if flag.starts_with("tunnel-") => "give the proxy's address as the URL",
        _ => return None,
    })
}
