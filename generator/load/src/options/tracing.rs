//! Flags for distributed tracing.

use std::str::FromStr;

use http::Uri;

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
#[command(next_help_heading = "Tracing")]
pub struct TracingFlags {
    /// Export a span for each sampled request to this collector
    #[arg(long, value_name = "zipkin://HOST:PORT/PATH")]
    pub trace: Option<Collector>,
    /// The share of requests that start a trace, such as 1% or 0.01 [default: 1% with --trace]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub trace_sample: Option<f64>,
}

const DEFAULT_SAMPLE: f64 = 0.01;

impl TracingFlags {
    /// None without tracing.
    pub fn share(&self) -> Option<f64> {
        self.trace_sample
            .or(self.trace.as_ref().map(|_| DEFAULT_SAMPLE))
    }
}

pub fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text
        .strip_suffix('%')
        .map_or((text, 1.0), |number| (number, 100.0));
    match number.trim().parse::<f64>().map(|number| number / whole) {
        Ok(share) if share > 0.0 && share <= 1.0 => Ok(share),
        _ => Err("expected a share such as 1% or 0.01, above 0 and at most 100%"),
    }
}

#[derive(Clone, Debug)]
pub struct Collector {
    pub host: String,
    pub port: u16,
    pub path: String,
}

impl FromStr for Collector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected zipkin://HOST:PORT/api/v2/spans";
        let uri: Uri = text.parse().map_err(|_| EXPECTED)?;
        let (Some("zipkin"), Some(host), Some(port @ 1..)) =
            (uri.scheme_str(), uri.host(), uri.port_u16())
        else {
            return Err(EXPECTED);
        };
        if host.is_empty()
            || uri
                .authority()
                .is_some_and(|all| all.as_str().contains('@'))
        {
            return Err(EXPECTED);
        }
        let path = match uri.path_and_query().map(|path| path.as_str()) {
            None | Some("" | "/") => "/api/v2/spans",
            Some(path) => path,
        };
        Ok(Self {
            host: host.into(),
            port,
            path: path.into(),
        })
    }
}
