//! The warp scheduler that stays with a warp until it stalls, and then takes the oldest.

use super::{Config, WarpScheduler, Warps, members};

struct GreedyThenOldest {
    /// The slot and age of the warp that issued last.
    last: Option<(usize, u64)>,
}

pub fn new(_: &Config) -> Box<dyn WarpScheduler> {
    Box::new(GreedyThenOldest { last: None })
}

impl WarpScheduler for GreedyThenOldest {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        let can_go_on = |&(slot, age): &(usize, u64)| {
            warps.eligible >> slot & 1 != 0 && warps.ages[slot] == age
        };
        let oldest = || {
            members(warps.eligible)
                .map(|slot| (slot, warps.ages[slot]))
                .min_by_key(|(_, age)| *age)
        };
        self.last = self.last.filter(can_go_on).or_else(oldest);
        self.last.map(|(slot, _)| slot)
    }
}
