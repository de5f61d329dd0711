//! Starts a trace for a sample of the requests, and lists the slowest of them.

mod zipkin;

use std::cmp::Reverse;
use std::hash::{BuildHasher, RandomState};

use serde_json::{Value, json};

pub use zipkin::{Collector, Delivery, Exporter, Outbox};

use crate::clock::Nanos;
use crate::config::units::show;
use crate::results::Section;

const DEFAULT_SAMPLE: f64 = 0.01;
const SLOWEST_KEPT: usize = 10;

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
pub struct Options {
    /// Export a span for each sampled request to this collector
    #[arg(long, value_name = "zipkin://HOST:PORT/PATH", help_heading = "Tracing")]
    pub trace: Option<Collector>,
    /// The share of requests that start a trace, such as 1% or 0.01 [default: 1% with --trace]
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Tracing")]
    pub trace_sample: Option<f64>,
}

impl Options {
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

#[derive(Clone, Copy)]
pub struct Ids {
    trace: u128,
    span: u64,
}

impl Ids {
    fn trace(self) -> String {
        format!("{:032x}", self.trace)
    }

    fn span(self) -> String {
        format!("{:016x}", self.span)
    }

    /// In both B3's form and W3C Trace Context's.
    pub fn headers(self) -> Vec<(String, String)> {
        let (trace, span) = (self.trace(), self.span());
        vec![
            ("traceparent".into(), format!("00-{trace}-{span}-01")),
            ("X-B3-TraceId".into(), trace),
            ("X-B3-SpanId".into(), span),
            ("X-B3-Sampled".into(), "1".into()),
        ]
    }
}

pub struct Sampler {
    share: f64,
    choices: fastrand::Rng,
    /// Never seeded, or a repeated run would add its spans to the last one's traces.
    ids: fastrand::Rng,
}

impl Sampler {
    pub fn new(share: f64, choices: fastrand::Rng) -> Self {
        let ids = fastrand::Rng::with_seed(RandomState::new().hash_one(0));
        Self {
            share,
            choices,
            ids,
        }
    }

    pub fn sample(&mut self) -> Option<Ids> {
        (self.choices.f64() < self.share).then(|| Ids {
            trace: self.ids.u128(1..),
            span: self.ids.u64(1..),
        })
    }
}

#[derive(Clone)]
pub struct Span {
    pub ids: Ids,
    pub name: Option<String>,
    pub method: String,
    /// Without its query, which may hold a credential.
    pub path: String,
    pub sent: Nanos,
    pub latency: Nanos,
    pub status: Option<u16>,
    pub error: Option<&'static str>,
}

#[derive(Default)]
pub struct Traces {
    pub sampled: u64,
    /// The slowest first.
    slowest: Vec<Span>,
}

impl Traces {
    pub fn record(&mut self, span: &Span) {
        self.sampled += 1;
        self.rank(span);
    }

    pub fn add(&mut self, other: &Self) {
        self.sampled += other.sampled;
        other.slowest.iter().for_each(|span| self.rank(span));
    }

    fn rank(&mut self, span: &Span) {
        let place = self
            .slowest
            .binary_search_by_key(&Reverse(span.latency), |kept| Reverse(kept.latency));
        let (Ok(place) | Err(place)) = place;
        if place < SLOWEST_KEPT {
            self.slowest.truncate(SLOWEST_KEPT - 1);
            self.slowest.insert(place, span.clone());
        }
    }

    /// `exported` is None without a collector.
    pub fn section(&self, exported: Option<u64>) -> Section {
        let dropped = exported.map_or(0, |exported| self.sampled - exported);
        let (sampled, exported) = (self.sampled, exported.unwrap_or(0));
        let slowest = self.slowest.iter().map(|span| {
            json!({
                "trace_id": span.ids.trace(),
                "latency_ns": span.latency,
                "name": span.name,
                "status": span.status,
            })
        });
        let title = format!("Traces: {sampled} sampled, {exported} exported, {dropped} dropped");
        let rows = self.slowest.iter().map(|span| {
            let status = span
                .status
                .map_or("none".into(), |status| status.to_string());
            let name = span.name.as_ref().unwrap_or(&span.path);
            format!(
                "  {}{:>10}{status:>6}  {name}",
                span.ids.trace(),
                show(span.latency)
            )
        });
        Section {
            name: "traces",
            json: json!({
                "sampled": sampled,
                "exported": exported,
                "dropped": dropped,
                "slowest": Value::from_iter(slowest),
            }),
            text: std::iter::once(title).chain(rows).collect(),
        }
    }
}
