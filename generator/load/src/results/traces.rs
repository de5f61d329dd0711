//! The spans of traced requests, and a list of the slowest.

use std::cmp::Reverse;

use serde_json::{Value, json};
use tailwatch_common::clock::Nanos;
use tailwatch_common::duration;

use super::Section;

const SLOWEST_KEPT: usize = 10;

#[derive(Clone, Copy)]
pub struct Ids {
    pub trace: u128,
    pub span: u64,
}

impl Ids {
    pub fn trace(self) -> String {
        format!("{:032x}", self.trace)
    }

    pub fn span(self) -> String {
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
                duration::show(span.latency)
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
