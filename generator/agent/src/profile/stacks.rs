//! Unwinds copies of stacks, with or without frame pointers, and counts those that are alike.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::time::{Duration, Instant};

use framehop::{CacheNative, MayAllocateDuringUnwind, UnwindRegsNative, Unwinder, UnwinderNative};

use super::objects::{Bytes, Object};
use crate::sys::Pid;

const MAX_DEPTH: usize = 256;
/// Code outside every known file may be a library that was loaded meanwhile, or a JIT's.
const REREAD_MAPPINGS_AFTER: Duration = Duration::from_millis(200);

pub struct Registers {
    pub frame: u64,
    #[cfg(target_arch = "aarch64")]
    pub link: u64,
    pub stack: u64,
    pub instruction: u64,
}

impl Registers {
    #[cfg(target_arch = "x86_64")]
    fn for_unwinding(&self) -> UnwindRegsNative {
        UnwindRegsNative::new(self.instruction, self.stack, self.frame)
    }

    #[cfg(target_arch = "aarch64")]
    fn for_unwinding(&self) -> UnwindRegsNative {
        let mask = framehop::aarch64::PtrAuthMask(u64::MAX >> 16);
        UnwindRegsNative::new_with_ptr_auth_mask(mask, self.link, self.stack, self.frame)
    }
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub enum Frame {
    Kernel(u64),
    /// An index into the objects, and an address as that file states it.
    InObject(usize, u64),
    Elsewhere(Pid, u64),
}

struct Mapping {
    range: Range<u64>,
    object: usize,
    /// An address in the process less the same in the file.
    bias: u64,
}

struct Process {
    mappings: Vec<Mapping>,
    unwinder: UnwinderNative<Bytes, MayAllocateDuringUnwind>,
    read_at: Instant,
}

impl Process {
    fn mapping(&self, address: u64) -> Option<&Mapping> {
        let index = (self.mappings).partition_point(|each| each.range.end <= address);
        (self.mappings.get(index)).filter(|each| each.range.contains(&address))
    }
}

#[derive(Default)]
pub struct Collector {
    pub objects: Vec<Object>,
    /// Innermost frame first.
    pub counts: HashMap<Vec<Frame>, u64>,
    by_file: HashMap<String, Option<usize>>,
    processes: HashMap<Pid, Process>,
    cache: CacheNative<MayAllocateDuringUnwind>,
}

impl Collector {
    pub fn read_mappings(&mut self, pid: Pid) {
        let mut process = Process {
            mappings: Vec::new(),
            unwinder: UnwinderNative::new(),
            read_at: Instant::now(),
        };
        let text = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        for line in String::from_utf8_lossy(&text).lines() {
            if let Some(mapping) = self.mapping_in(pid, line) {
                let object = &self.objects[mapping.object];
                (process.unwinder).add_module(object.module(&mapping.range, mapping.bias));
                process.mappings.push(mapping);
            }
        }
        self.processes.insert(pid, process);
    }

    /// A line is `START-END PERMISSIONS OFFSET DEVICE INODE PATH`.
    fn mapping_in(&mut self, pid: Pid, line: &str) -> Option<Mapping> {
        let fields: Vec<&str> = line.splitn(6, ' ').collect();
        let [range, permissions, offset, device, inode, path] = fields[..] else {
            return None;
        };
        permissions.find('x')?;
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = range.split_once('-')?;
        let (range, path) = (hex(start)?..hex(end)?, path.trim_start());
        let known = self.by_file.entry(format!("{device} {inode} {path}"));
        let object = (*known.or_insert_with(|| {
            self.objects.push(Object::open(pid, path)?);
            Some(self.objects.len() - 1)
        }))?;
        let bias = self.objects[object].bias(&range, hex(offset)?)?;
        Some(Mapping {
            range,
            object,
            bias,
        })
    }

    pub fn add(&mut self, pid: Pid, kernel: &[u64], registers: &Registers, stack: &[u8]) {
        let is_stale = |process: &Process| {
            process.mapping(registers.instruction).is_none()
                && process.read_at.elapsed() > REREAD_MAPPINGS_AFTER
        };
        if self.processes.get(&pid).is_none_or(is_stale) {
            self.read_mappings(pid);
        }
        let process = &self.processes[&pid];
        let mut read = |address: u64| {
            let offset = address.checked_sub(registers.stack).ok_or(())?;
            let word = stack.get(offset as usize..).and_then(<[u8]>::first_chunk);
            word.copied().map(u64::from_ne_bytes).ok_or(())
        };
        let (first, start) = (registers.instruction, registers.for_unwinding());
        let mut callers = (process.unwinder).iter_frames(first, start, &mut self.cache, &mut read);
        let mut frames: Vec<Frame> = kernel.iter().copied().map(Frame::Kernel).collect();
        while let Ok(Some(frame)) = callers.next()
            && frames.len() < MAX_DEPTH
        {
            let address = frame.address_for_lookup();
            frames.push(match process.mapping(address) {
                Some(within) => Frame::InObject(within.object, address.wrapping_sub(within.bias)),
                None => Frame::Elsewhere(pid, address),
            });
        }
        *self.counts.entry(frames).or_default() += 1;
    }
}
