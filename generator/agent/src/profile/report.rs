//! Counted stacks with their functions' names.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs;
use std::io::Read;

use serde::Serialize;

use super::Sampling;
use super::objects::{Symbols, readable};
use super::stacks::{Collector, Frame};
use crate::files;
use crate::sys::Pid;

/// Functions in these libraries are named like `memcpy [libc]`, whatever the library's version.
const SYSTEM_LIBRARIES: [&str; 8] = [
    "ld",
    "libc",
    "libc++",
    "libgcc_s",
    "libm",
    "libpthread",
    "libstdc++",
    "vdso",
];

#[derive(Serialize)]
pub struct Report {
    version: u32,
    #[serde(flatten)]
    sampling: Sampling,
    names: Vec<String>,
    /// Indices into `names`, outermost first, with the number of samples.
    stacks: Vec<(Vec<usize>, u64)>,
}

impl Report {
    pub fn of(sampling: Sampling, collector: &Collector) -> Self {
        let kernel = LazyCell::new(kernel_symbols);
        let mut compiled: HashMap<Pid, Symbols> = HashMap::new();
        let mut names_of = |frame| match frame {
            Frame::Kernel(address) => vec![marked(kernel.find(address).map(readable), "kernel")],
            Frame::InObject(index, address) => {
                let object = &collector.objects[index];
                labelled(object.functions_at(address), &object.name)
            }
            Frame::Elsewhere(pid, address) => {
                let symbols = compiled.entry(pid).or_insert_with(|| jit_symbols(pid));
                vec![symbols.find(address).unwrap_or("[unknown]").to_owned()]
            }
        };

        let (mut names, mut indices) = (Vec::new(), HashMap::new());
        let mut index_of = |name: String| {
            *indices.entry(name).or_insert_with_key(|name| {
                names.push(name.clone());
                names.len() - 1
            })
        };
        let mut known: HashMap<Frame, Vec<usize>> = HashMap::new();
        let mut stacks: HashMap<Vec<usize>, u64> = HashMap::new();
        for (frames, count) in &collector.counts {
            let mut stack = Vec::new();
            for &frame in frames {
                let named = || names_of(frame).into_iter().map(&mut index_of).collect();
                stack.extend_from_slice(known.entry(frame).or_insert_with(named));
            }
            stack.reverse();
            *stacks.entry(stack).or_default() += count;
        }
        Self {
            version: 1,
            sampling,
            names,
            stacks: stacks.into_iter().collect(),
        }
    }
}

fn labelled(functions: Vec<String>, file: &str) -> Vec<String> {
    let stem = file.split(['.', '-']).next().unwrap_or(file);
    let is_system = SYSTEM_LIBRARIES.contains(&stem);
    match (functions.is_empty(), is_system) {
        (true, _) => vec![marked(None, if is_system { stem } else { file })],
        (false, true) => (functions.into_iter().map(|name| marked(Some(name), stem))).collect(),
        (false, false) => functions,
    }
}

fn marked(function: Option<String>, place: &str) -> String {
    function.map_or_else(|| format!("[{place}]"), |name| format!("{name} [{place}]"))
}

/// Lines are `ADDRESS TYPE NAME`. The addresses are zero for those who may not see them.
fn kernel_symbols() -> Symbols {
    let text = fs::read_to_string("/proc/kallsyms").unwrap_or_default();
    let symbol = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        let start = u64::from_str_radix(fields.next()?, 16).ok()?;
        let is_code = fields.next()?.eq_ignore_ascii_case("t");
        let name = fields.next().filter(|_| is_code && start != 0)?;
        Some((start..u64::MAX, name.to_owned()))
    };
    text.lines().filter_map(symbol).collect()
}

/// Runtimes that compile code list it for perf, in lines of `START SIZE NAME`.
fn jit_symbols(pid: Pid) -> Symbols {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
    let own_id = ids.and_then(|ids| ids.split_ascii_whitespace().last()?.parse().ok());
    let path = format!("/tmp/perf-{}.map", own_id.unwrap_or(pid));
    let mut text = Vec::new();
    let _ = files::open_as_seen_by(pid, path.as_ref()).and_then(|mut it| it.read_to_end(&mut text));
    let symbol = |line: &str| {
        let mut fields = line.splitn(3, ' ');
        let mut hex = || u64::from_str_radix(fields.next()?.trim_start_matches("0x"), 16).ok();
        let (start, size) = (hex()?, hex()?);
        Some((start..start.checked_add(size)?, fields.next()?.to_owned()))
    };
    let text = String::from_utf8_lossy(&text);
    text.lines().filter_map(symbol).collect()
}
