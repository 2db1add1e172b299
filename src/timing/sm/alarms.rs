//! When a sub-core's warps become ready. Most waits are short, and those cost no search.

use crate::timing::clock::{Cycle, NEVER};
use crate::timing::policy::{WarpSet, members};

/// The cycles ahead that have a place on the wheel.
const WHEEL: u64 = u64::BITS as u64;

/// At most one alarm for each warp slot. It must be asked in each cycle that [`Self::next`] names.
pub struct Alarms {
    next: Cycle,
    /// The alarms of the next cycles, by cycle modulo the wheel's size, and a bit for each that has any.
    wheel: [WarpSet; WHEEL as usize],
    occupied: u64,
    /// The later alarms, and the first of them.
    distant: WarpSet,
    next_distant: Cycle,
    times: Vec<Cycle>,
}

impl Alarms {
    pub fn new(slots: usize) -> Self {
        Alarms {
            next: NEVER,
            wheel: [0; WHEEL as usize],
            occupied: 0,
            distant: 0,
            next_distant: NEVER,
            times: vec![NEVER; slots],
        }
    }

    /// When the next one rings.
    #[inline]
    pub fn next(&self) -> Cycle {
        self.next
    }

    /// Sets the alarm of `slot` for `time`, which is not before `now`.
    #[inline]
    pub fn set(&mut self, slot: usize, time: Cycle, now: Cycle) {
        self.next = self.next.min(time);
        if time - now < WHEEL {
            self.wheel[(time % WHEEL) as usize] |= 1 << slot;
            self.occupied |= 1 << (time % WHEEL);
        } else {
            self.times[slot] = time;
            self.distant |= 1 << slot;
            self.next_distant = self.next_distant.min(time);
        }
    }

    /// Takes the alarms that ring at `now`.
    #[inline]
    pub fn ring(&mut self, now: Cycle) -> WarpSet {
        if now < self.next {
            return 0;
        }
        let mut due = std::mem::take(&mut self.wheel[(now % WHEEL) as usize]);
        self.occupied &= !(1 << (now % WHEEL));
        if now >= self.next_distant {
            due |= members(self.distant)
                .filter(|&slot| self.times[slot] <= now)
                .fold(0, |due, slot| due | 1 << slot);
            self.distant &= !due;
            self.next_distant = members(self.distant)
                .map(|slot| self.times[slot])
                .min()
                .unwrap_or(NEVER);
        }
        let ahead = self
            .occupied
            .rotate_right((now % WHEEL) as u32)
            .trailing_zeros();
        self.next = self.next_distant.min(if self.occupied == 0 {
            NEVER
        } else {
            now + u64::from(ahead)
        });
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_and_distant_alarms_ring_in_order() {
        let mut alarms = Alarms::new(5);
        for (slot, time) in [163, 164, 100, 1000, 164].into_iter().enumerate() {
            alarms.set(slot, time, 100);
        }
        let next = || {
            Some(alarms.next())
                .filter(|time| *time != NEVER)
                .map(|time| (time, alarms.ring(time)))
        };
        let rung: Vec<_> = std::iter::from_fn(next).collect();
        assert_eq!(
            rung,
            [(100, 0b100), (163, 0b1), (164, 0b10010), (1000, 0b1000)]
        );
    }
}
