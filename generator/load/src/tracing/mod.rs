//! Starts a trace for a sample of the requests, and exports their spans.

mod zipkin;

use std::hash::{BuildHasher, RandomState};

use crate::results::traces::Ids;

pub use zipkin::{Delivery, Exporter, SpanSender};

pub struct Sampler {
    share: f64,
    decisions: fastrand::Rng,
    /// This ignores `--seed`, or a repeated run would add its spans to the previous run's traces.
    ids: fastrand::Rng,
}

impl Sampler {
    pub fn new(share: f64, decisions: fastrand::Rng) -> Self {
        let ids = fastrand::Rng::with_seed(RandomState::new().hash_one(0));
        Self {
            share,
            decisions,
            ids,
        }
    }

    pub fn sample(&mut self) -> Option<Ids> {
        (self.decisions.f64() < self.share).then(|| Ids {
            trace: self.ids.u128(1..),
            span: self.ids.u64(1..),
        })
    }
}
