//! HdrHistogram's log format, with the whole window as one interval.

use tailwatch_common::clock::{self, MILLISECOND};

use super::nighthawk::timestamp;
use super::tailwatch::HISTOGRAMS;
use crate::results::Results;
use crate::results::histogram::encode_histogram;
use crate::settings::Settings;

/// Readers take untagged lines by default, so the first side's request_to_response has no tag.
pub fn lines(settings: &Settings, results: &Results) -> Vec<String> {
    let start = clock::seconds(results.started);
    let offset = clock::seconds(settings.timeline.warmup) * results.sides.len() as f64;
    let mut lines = vec![
        "#[Histogram log format version 1.2]".into(),
        format!(
            "#[StartTime: {start:.3} (seconds since epoch), {}]",
            timestamp(results.started)
        ),
        r#""StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram""#
            .into(),
    ];
    for (side, prefix) in results.sides.iter().zip(["", "versus."]) {
        let length = clock::seconds(side.total.duration);
        for (index, (name, timing)) in HISTOGRAMS.into_iter().enumerate() {
            let histogram = &side.total[timing];
            let untagged = index == 0 && prefix.is_empty();
            if untagged || !histogram.is_empty() {
                let tag = if untagged {
                    String::new()
                } else {
                    format!("Tag={prefix}{name},")
                };
                let max = histogram.max() as f64 / MILLISECOND as f64;
                lines.push(format!(
                    "{tag}{offset:.3},{length:.3},{max:.3},{}",
                    encode_histogram(histogram)
                ));
            }
        }
    }
    lines
}
