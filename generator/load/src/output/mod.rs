//! Results as text, in each format.

mod flat;
mod fortio;
mod hlog;
mod human;
mod nighthawk;
mod statistic;
pub mod tailwatch;
mod yaml;

use crate::options::results::Format;
use crate::results::Results;
use crate::settings::Settings;

pub fn render(settings: &Settings, results: &Results) -> String {
    let first = &results.sides[0];
    let lines = match settings.flags.results.output_format {
        Format::Human => human::lines(settings, results),
        Format::Json => vec![format!("{:#}", nighthawk::report(settings, results))],
        Format::Yaml => yaml::lines(&nighthawk::report(settings, results)),
        Format::Dotted => flat::dotted(first),
        Format::Fortio => vec![format!("{:#}", fortio::report(settings, results))],
        Format::Csv => flat::csv(first),
        Format::Prometheus => flat::prometheus(first),
        Format::Hlog => hlog::lines(settings, results),
        Format::Tailwatch => vec![tailwatch::report(settings, results).to_string()],
    };
    lines.join("\n") + "\n"
}
