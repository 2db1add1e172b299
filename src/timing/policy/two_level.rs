//! The warp scheduler that goes round a small active set, and replaces a warp that begins a long wait.

use super::{Config, WarpScheduler, WarpSet, Warps, next_after};

struct TwoLevel {
    size: u32,
    active: WarpSet,
    last_issued: usize,
    last_admitted: usize,
}

pub fn new(config: &Config) -> Box<dyn WarpScheduler> {
    Box::new(TwoLevel {
        size: config.sm.active_warps,
        active: 0,
        last_issued: 63,
        last_admitted: 63,
    })
}

impl WarpScheduler for TwoLevel {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        self.active &= warps.lively;
        while self.active.count_ones() < self.size
            && let Some(slot) = next_after(warps.lively & !self.active, self.last_admitted)
        {
            self.active |= 1 << slot;
            self.last_admitted = slot;
        }
        self.last_issued = next_after(warps.eligible & self.active, self.last_issued)?;
        Some(self.last_issued)
    }
}
