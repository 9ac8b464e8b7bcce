//! Limits how much of one command's output a session stores: a burst, then a steady rate, up to a total.

use std::time::Instant;

use devhelp_proto::limits::MIB;

const BURST_BYTES: f64 = 2.0 * MIB as f64;
const BYTES_PER_SECOND: f64 = 0.5 * MIB as f64;
const MAX_TOTAL_BYTES: u64 = 32 * MIB as u64;
/// After a gap, storing resumes only when there is room for a stretch that is long enough to read.
const MIN_BYTES_TO_RESUME: f64 = BYTES_PER_SECOND;

/// A token bucket, with a cap on the total.
pub struct RateLimit {
    available_bytes: f64,
    refilled_at: Instant,
    spent_bytes: u64,
}

impl RateLimit {
    pub fn new(now: Instant) -> Self {
        Self {
            available_bytes: BURST_BYTES,
            refilled_at: now,
            spent_bytes: 0,
        }
    }

    pub fn refill(&mut self, now: Instant) {
        let earned_bytes = (now - self.refilled_at).as_secs_f64() * BYTES_PER_SECOND;
        self.available_bytes = (self.available_bytes + earned_bytes).min(BURST_BYTES);
        self.refilled_at = now;
    }

    pub fn allows(&self, byte_count: usize) -> bool {
        self.has_room_for(byte_count as f64)
    }

    pub fn allows_resuming(&self) -> bool {
        self.has_room_for(MIN_BYTES_TO_RESUME)
    }

    pub fn spend(&mut self, byte_count: usize) {
        self.available_bytes -= byte_count as f64;
        self.spent_bytes += byte_count as u64;
    }

    fn has_room_for(&self, byte_count: f64) -> bool {
        self.available_bytes >= byte_count && self.spent_bytes <= MAX_TOTAL_BYTES
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const BURST: usize = BURST_BYTES as usize;

    #[test]
    fn a_burst_is_allowed_and_no_more() {
        let mut limit = RateLimit::new(Instant::now());
        assert!(limit.allows(BURST));
        assert!(!limit.allows(BURST + 1));

        limit.spend(BURST);
        assert!(!limit.allows(1));
    }

    #[test]
    fn storing_resumes_a_second_after_the_burst_is_spent() {
        let start = Instant::now();
        let mut limit = RateLimit::new(start);
        limit.spend(BURST);

        limit.refill(start + Duration::from_millis(500));
        assert!(limit.allows(1));
        assert!(!limit.allows_resuming());

        limit.refill(start + Duration::from_secs(1));
        assert!(limit.allows_resuming());
    }

    #[test]
    fn a_long_pause_earns_only_one_burst() {
        let start = Instant::now();
        let mut limit = RateLimit::new(start);
        limit.refill(start + Duration::from_secs(3600));
        assert!(!limit.allows(BURST + 1));
    }

    #[test]
    fn nothing_is_allowed_once_the_total_is_exceeded() {
        let start = Instant::now();
        let mut limit = RateLimit::new(start);
        limit.spend(MAX_TOTAL_BYTES as usize);
        limit.refill(start + Duration::from_secs(3600));
        assert!(limit.allows(1));

        limit.spend(1);
        assert!(!limit.allows(1));
        assert!(!limit.allows_resuming());
    }
}
