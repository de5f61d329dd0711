//! Splits a request's wait between the generator and the target. All times are own time.

use crate::clock::{MICROSECOND, Nanos};

/// A pause this long with a request ready to go is the generator being held up, not working.
const STALL: Nanos = 100 * MICROSECOND;

/// After the generator stalls, the requests that queued up meanwhile find every connection busy.
/// That is not the target's doing, so the stall is carried as a debt until the queue has cleared.
#[derive(Default)]
pub struct Backlog {
    debt: Nanos,
    last_sent: Nanos,
}

impl Backlog {
    /// The generator's share of the wait, for a request that had room to go since `free`.
    pub fn lateness(&mut self, due: Nanos, free: Nanos, sent: Nanos) -> Nanos {
        let waited = sent.saturating_sub(due);
        let could_go = due.max(free);
        let pause = sent.saturating_sub(could_go.max(self.last_sent));
        self.last_sent = sent;
        self.debt = waited.min(self.debt + if pause > STALL { pause } else { 0 });
        let direct = sent.saturating_sub(could_go);
        if self.explains(waited) {
            direct.max(self.debt)
        } else {
            direct
        }
    }

    /// Whether the generator's stalls account for most of a wait this long.
    pub fn explains(&self, waited: Nanos) -> bool {
        self.debt > 0 && waited <= 2 * self.debt
    }

    pub fn forgive(&mut self) {
        self.debt = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::MILLISECOND as MS;

    #[test]
    fn waiting_for_the_target_is_not_lateness() {
        assert_eq!(Backlog::default().lateness(MS, 9 * MS, 9 * MS + 300), 300);
    }

    #[test]
    fn a_stall_is_billed_to_the_requests_behind_it_until_they_clear() {
        let mut backlog = Backlog::default();
        assert_eq!(backlog.lateness(MS, 0, 9 * MS), 8 * MS);
        assert_eq!(backlog.lateness(3 * MS, 10 * MS, 10 * MS), 7 * MS);
        assert_eq!(backlog.lateness(11 * MS, 11 * MS, 11 * MS), 0);
        assert_eq!(backlog.lateness(12 * MS, 15 * MS, 15 * MS), 0);
    }
}
