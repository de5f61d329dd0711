use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use tailwatch_load::config::flags::{Flags, Format, Verbosity};
use tailwatch_load::config::settings::Settings;
use tailwatch_load::results::Results;
use tailwatch_load::{capacity, connections, engine, output, service};

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("tailwatch-load: {cause}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), String> {
    let flags = Flags::read(std::env::args_os())?;
    if flags.service.wanted() {
        return service::serve(&flags);
    }
    if flags.capacity.wanted() {
        let (settings, results) = capacity::run(flags)?;
        return print(&settings, &results);
    }
    let settings = Settings::resolve(flags)?;
    if settings.flags.verbosity <= Verbosity::Debug {
        eprintln!(
            "seed {}, {} workers on CPUs {:?}",
            settings.seed, settings.workers, settings.cpus
        );
        for endpoint in settings.targets.iter().flat_map(|target| &target.endpoints) {
            let addresses = endpoint
                .addresses
                .iter()
                .filter_map(|address| address.as_socket());
            eprintln!("addresses {:?}", addresses.collect::<Vec<_>>());
        }
    }
    let results = if settings.flags.connection_load.wanted() {
        connections::run(&settings)?
    } else {
        engine::run(&settings).map_err(|cause| cause.to_string())?
    };
    print(&settings, &results)
}

fn print(settings: &Settings, results: &Results) -> Result<(), String> {
    let Flags {
        verbosity,
        output_format,
        ..
    } = settings.flags;
    match std::io::stdout().write_all(output::render(settings, results).as_bytes()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            return Err(format!("cannot print the results: {cause}"));
        }
        _ => {}
    }
    // The other formats have no place for problems.
    if !matches!(output_format, Format::Human | Format::Tailwatch) && verbosity <= Verbosity::Warn {
        for problem in &results.problems {
            let kind = if problem.invalidates {
                "invalid"
            } else {
                "warning"
            };
            eprintln!("tailwatch-load: {kind}: {}", problem.message);
        }
    }
    match results.failure {
        Some(predicate) => Err(format!("stopped by the failure predicate {predicate}")),
        None => Ok(()),
    }
}
