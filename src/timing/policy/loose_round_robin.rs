//! The warp scheduler that goes round all warps, passing over those that cannot issue.

use super::{Config, WarpScheduler, Warps, next_after};

struct LooseRoundRobin {
    last: usize,
}

pub fn new(_: &Config) -> Box<dyn WarpScheduler> {
    Box::new(LooseRoundRobin { last: 63 })
}

impl WarpScheduler for LooseRoundRobin {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        self.last = next_after(warps.eligible, self.last)?;
        Some(self.last)
    }
}
