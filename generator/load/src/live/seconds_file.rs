//! `--seconds-file`: a line of JSON for each second, for whoever watches a long run.

use std::fs::File;
use std::io::Write;
use std::thread::Scope;

use super::{REPORT_INTERVAL, Reporter, follow_seconds};
use crate::results::seconds::Series;
use crate::settings::Settings;

/// Appends to the file, because each step of a capacity search opens it again.
pub fn start<'scope>(
    scope: &'scope Scope<'scope, '_>,
    settings: &Settings,
    sides: &'scope [Series],
) -> Result<Option<Reporter>, String> {
    let Some(path) = &settings.flags.load.seconds_file else {
        return Ok(None);
    };
    let file = File::options().create(true).append(true).open(path);
    let mut file =
        file.map_err(|cause| format!("cannot open --seconds-file {}: {cause}", path.display()))?;
    let reporter = follow_seconds(scope, REPORT_INTERVAL, sides, move |side, mut line| {
        line["side"] = side.into();
        // A full disk is no reason to stop measuring.
        let _ = file.write_all(format!("{line}\n").as_bytes());
    });
    Ok(Some(reporter))
}
