//! The memory of a process on this machine, with its descendants.

use std::collections::HashMap;
use std::fs;

use tailwatch_common::os;

/// In bytes.
#[derive(Clone, Copy, Default)]
pub struct Memory {
    pub resident: u64,
    pub mapped: u64,
}

/// None if there is no such process, or it has exited.
pub fn of_tree(root: u32) -> Option<Memory> {
    let (_, mut total) = read(root)?;
    let mut children: HashMap<u32, Vec<(u32, Memory)>> = HashMap::new();
    for entry in fs::read_dir("/proc").ok()?.flatten() {
        let name = entry.file_name();
        // Skip the generator itself, since one shell may be the parent of both it and the target.
        if let Ok(pid) = name.to_string_lossy().parse()
            && pid != std::process::id()
            && let Some((parent, memory)) = read(pid)
        {
            children.entry(parent).or_default().push((pid, memory));
        }
    }
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        for (pid, memory) in children.remove(&parent).unwrap_or_default() {
            total.resident += memory.resident;
            total.mapped += memory.mapped;
            parents.push(pid);
        }
    }
    Some(total)
}

/// A process's parent, and its own memory.
fn read(pid: u32) -> Option<(u32, Memory)> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |key| os::proc_number(&status, key);
    let memory = Memory {
        resident: field("VmRSS:")?,
        mapped: field("VmSize:")?,
    };
    Some((field("PPid:")? as u32, memory))
}
