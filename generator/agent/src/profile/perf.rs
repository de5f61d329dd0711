//! Sampling through the kernel's perf events, as described in perf_event_open(2).

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{ptr, thread};

use memmap2::{MmapOptions, MmapRaw};

use super::stacks::{Collector, Registers};
use super::{Method, STACK_BYTES, Sampling, cpus_of, time_until};
use crate::sys::{self, Pid};
use tailwatch_common::os;

/// More CPUs than this are each sampled less often, as one thread unwinds for them all.
const CPUS_AT_FULL_RATE: usize = 8;
const DRAIN_EVERY: Duration = Duration::from_millis(4);
const ALL_RINGS_BYTES: usize = 16 << 20;
/// What any user may lock for each CPU.
const MIN_RING_BYTES: usize = 512 << 10;

const TYPE_SOFTWARE: u32 = 1;
/// Virtual machines often have no hardware counters.
const CPU_CLOCK: u64 = 0;
const SAMPLE_TID: u64 = 1 << 1;
const SAMPLE_CALLCHAIN: u64 = 1 << 5;
const SAMPLE_REGS_USER: u64 = 1 << 12;
const SAMPLE_STACK_USER: u64 = 1 << 13;
const DISABLED: u64 = 1;
const INHERIT: u64 = 1 << 1;
/// From samples and from call chains. Recent kernels want privileges for either.
const EXCLUDE_KERNEL: u64 = (1 << 5) | (1 << 21);
const EXCLUDE_CALLCHAIN_USER: u64 = 1 << 22;
const FLAG_FD_CLOEXEC: libc::c_ulong = 8;
const IOC_ENABLE: libc::Ioctl = 0x2400;
const IOC_SET_OUTPUT: libc::Ioctl = 0x2405;
const RECORD_LOST: u32 = 2;
const RECORD_SAMPLE: u32 = 9;
/// Entries of a call chain from here up are markers, not addresses.
const FIRST_MARKER: u64 = -4095i64 as u64;
const HEAD_OFFSET: usize = 1024;
const TAIL_OFFSET: usize = 1032;

/// The frame pointer, on ARM the link register, the stack pointer and the instruction pointer.
const REGISTERS: u64 = if cfg!(target_arch = "aarch64") {
    0b1111 << 29
} else {
    0b111 << 6
};

#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    unused: [u64; 4],
    sample_regs_user: u64,
    sample_stack_user: u32,
    clock_id: i32,
}

pub struct Events {
    events: Vec<OwnedFd>,
    rings: Vec<Ring>,
    user_period_ns: Option<u64>,
}

impl Events {
    /// Threads that start later are sampled too. The kernel's own time is, where that is allowed.
    pub fn open(threads: &[(Pid, Pid)], period_ns: u64) -> io::Result<Self> {
        Self::open_with(threads, period_ns, 0)
            .or_else(|_| Self::open_with(threads, period_ns, EXCLUDE_KERNEL))
    }

    fn open_with(threads: &[(Pid, Pid)], period_ns: u64, exclusions: u64) -> io::Result<Self> {
        let cpus = cpus_of(threads);
        let period = period_ns * cpus.len().div_ceil(CPUS_AT_FULL_RATE) as u64;
        let attributes = Attributes {
            kind: TYPE_SOFTWARE,
            size: size_of::<Attributes>() as u32,
            config: CPU_CLOCK,
            sample_period: period,
            sample_type: SAMPLE_TID | SAMPLE_CALLCHAIN | SAMPLE_REGS_USER | SAMPLE_STACK_USER,
            flags: DISABLED | INHERIT | EXCLUDE_CALLCHAIN_USER | exclusions,
            sample_regs_user: REGISTERS,
            sample_stack_user: STACK_BYTES as u32,
            ..Attributes::default()
        };
        let ring_bytes =
            (ALL_RINGS_BYTES / cpus.len().next_power_of_two().max(2)).max(MIN_RING_BYTES);
        let (mut events, mut rings) = (Vec::new(), Vec::new());
        for cpu in cpus {
            let first = events.len();
            for &(_, tid) in threads {
                events.extend(open_event(&attributes, tid, cpu)?);
            }
            if let Some((owner, others)) = events[first..].split_first() {
                rings.push(Ring::map(owner, ring_bytes)?);
                for event in others {
                    control(event, IOC_SET_OUTPUT, owner.as_raw_fd())?;
                }
            }
        }
        Ok(Self {
            events,
            rings,
            user_period_ns: (exclusions != 0).then_some(period),
        })
    }

    pub fn sample(mut self, until: u64, collector: &mut Collector) -> Sampling {
        for event in &self.events {
            // It fails only for a thread that has ended.
            let _ = control(event, IOC_ENABLE, 0);
        }
        let mut lost = 0;
        while !time_until(until).is_zero() {
            thread::sleep(DRAIN_EVERY.min(time_until(until)));
            for ring in &mut self.rings {
                ring.drain(|kind, mut fields| match kind {
                    RECORD_SAMPLE => lost += u64::from(add_sample(fields, collector).is_none()),
                    RECORD_LOST => lost += fields.word().and_then(|_| fields.word()).unwrap_or(0),
                    _ => {}
                });
            }
        }
        Sampling {
            method: Method::Perf,
            user_period_ns: self.user_period_ns,
            lost,
            why_not_perf: None,
        }
    }
}

/// `None` if the thread has ended.
fn open_event(attributes: &Attributes, tid: Pid, cpu: usize) -> io::Result<Option<OwnedFd>> {
    let (attributes, cpu, no_group) = (ptr::from_ref(attributes), cpu as libc::c_int, -1);
    let call = libc::SYS_perf_event_open;
    // SAFETY: the attributes are live and state their own size.
    let result = unsafe { libc::syscall(call, attributes, tid, cpu, no_group, FLAG_FD_CLOEXEC) };
    match os::check(result as _) {
        // SAFETY: nothing else owns the new descriptor.
        Ok(fd) => Ok(Some(unsafe { OwnedFd::from_raw_fd(fd) })),
        Err(error) if error.raw_os_error() == Some(libc::ESRCH) => Ok(None),
        Err(error) => Err(error),
    }
}

fn control(event: &OwnedFd, request: libc::Ioctl, argument: libc::c_int) -> io::Result<()> {
    // SAFETY: neither request takes a pointer.
    os::check(unsafe { libc::ioctl(event.as_raw_fd(), request, argument as libc::c_long) })
        .map(drop)
}

fn add_sample(mut fields: Fields, collector: &mut Collector) -> Option<()> {
    let pid = Pid::from_ne_bytes(*fields.bytes(8)?.first_chunk()?);
    let depth = fields.word()?;
    let mut kernel: Vec<u64> = (0..depth).map_while(|_| fields.word()).collect();
    kernel.retain(|&address| address < FIRST_MARKER);
    fields.word().filter(|&abi| abi != 0)?;
    let registers = Registers {
        frame: fields.word()?,
        #[cfg(target_arch = "aarch64")]
        link: fields.word()?,
        stack: fields.word()?,
        instruction: fields.word()?,
    };
    let reserved = fields.word()?;
    let stack = fields.bytes(reserved as usize)?;
    let stack = stack.get(..fields.word()? as usize)?;
    collector.add(pid, &kernel, &registers, stack);
    Some(())
}

/// What is left of a record.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn word(&mut self) -> Option<u64> {
        Some(u64::from_ne_bytes(*self.bytes(8)?.first_chunk()?))
    }
}

/// One CPU's records, after a page that says how far the kernel and we have got.
struct Ring {
    memory: MmapRaw,
    size: usize,
    record: Vec<u8>,
}

impl Ring {
    /// It is smaller than `size` if the limit on locked memory says so.
    fn map(event: &OwnedFd, size: usize) -> io::Result<Self> {
        let map = |size| {
            let length = sys::page_bytes() as usize + size;
            let memory = MmapOptions::new().len(length).map_raw(event.as_raw_fd())?;
            let record = Vec::new();
            Ok(Self {
                memory,
                size,
                record,
            })
        };
        map(size).or_else(|_: io::Error| map(MIN_RING_BYTES))
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both offsets are aligned and within the first page, which lives as long as self.
        unsafe { AtomicU64::from_ptr(self.memory.as_mut_ptr().add(offset).cast()) }
    }

    fn drain(&mut self, mut take: impl FnMut(u32, Fields)) {
        let head = self.position(HEAD_OFFSET).load(Ordering::Acquire);
        let mut tail = self.position(TAIL_OFFSET).load(Ordering::Relaxed);
        while tail < head {
            let header = self.copy(tail, 8);
            let kind = u32::from_ne_bytes([header[0], header[1], header[2], header[3]]);
            let length = usize::from(u16::from_ne_bytes([header[6], header[7]])).max(8);
            take(kind, Fields(self.copy(tail + 8, length - 8)));
            tail += length as u64;
            self.position(TAIL_OFFSET).store(tail, Ordering::Release);
        }
    }

    fn copy(&mut self, from: u64, length: usize) -> &[u8] {
        let start = from as usize % self.size;
        let before_wrap = length.min(self.size - start);
        self.record.clear();
        for (offset, length) in [(start, before_wrap), (0, length - before_wrap)] {
            // SAFETY: a record is shorter than the ring, and the kernel leaves it alone until the
            // tail has passed it.
            self.record.extend_from_slice(unsafe {
                let first = self.memory.as_ptr().add(self.memory.len() - self.size);
                std::slice::from_raw_parts(first.add(offset), length)
            });
        }
        &self.record
    }
}
