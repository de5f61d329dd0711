//! Histograms of times, in nanoseconds.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hdrhistogram::serialization::{Serializer, V2DeflateSerializer};
use tailwatch_common::clock::{Nanos, SECOND};

pub type Histogram = hdrhistogram::Histogram<u64>;

/// Longer times are recorded as this long.
const MAX_TIME: Nanos = 3600 * SECOND;

/// One with room for any time.
pub fn histogram(digits: u8) -> Histogram {
    Histogram::new_with_bounds(1, MAX_TIME, digits).expect("the bounds are valid")
}

/// HdrHistogram's compressed V2 encoding, in base64.
pub fn encode_histogram(times: &Histogram) -> String {
    // Some readers merge only histograms with the same bounds.
    let mut whole = histogram(3);
    whole += times;
    let mut bytes = Vec::new();
    V2DeflateSerializer::new()
        .serialize(&whole, &mut bytes)
        .expect("memory takes any write");
    BASE64_STANDARD.encode(bytes)
}

/// A histogram that grows as needed, so that the many unused ones cost almost nothing.
pub struct GrowingHistogram(pub Histogram);

impl GrowingHistogram {
    pub fn with_room(longest: Nanos) -> Self {
        let mut histogram =
            Histogram::new_with_bounds(1, longest, 3).expect("the bounds are valid");
        histogram.auto(true);
        Self(histogram)
    }

    #[inline]
    pub fn record(&mut self, time: Nanos) {
        self.0 += time.min(MAX_TIME);
    }
}

impl Default for GrowingHistogram {
    fn default() -> Self {
        Self::with_room(2)
    }
}

/// Returns None if nothing was recorded.
pub fn quantile(times: &Histogram, quantile: f64) -> Option<Nanos> {
    (!times.is_empty()).then(|| times.value_at_quantile(quantile))
}
