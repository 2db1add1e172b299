//! Clock domains. Events are ordered in SM cycles; each part counts its own delays in its own.

use crate::config::Hertz;

/// A time in SM cycles, counted from when the GPU last stopped being idle.
pub type Cycle = u64;

/// The time of what is not known to happen.
pub const NEVER: Cycle = Cycle::MAX;

/// A clock, relative to the SMs'.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    own: u64,
    sm: u64,
}

impl Clock {
    pub fn new(own: Hertz, sm: Hertz) -> Self {
        let (mut divisor, mut rest) = (own.0, sm.0);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Clock {
            own: own.0 / divisor,
            sm: sm.0 / divisor,
        }
    }

    /// Its first tick at or after `time`.
    #[inline]
    pub fn tick_at(self, time: Cycle) -> u64 {
        scale_up(time, self.own, self.sm)
    }

    /// The first SM cycle at or after `tick`.
    #[inline]
    pub fn time_of(self, tick: u64) -> Cycle {
        scale_up(tick, self.sm, self.own)
    }

    /// The tick at which to go on with work that has waited until `time`, on a resource that is free
    /// from tick `free`. It is `free` itself if that fell in this SM cycle, so no ticks are lost.
    #[inline]
    pub fn resume(self, free: u64, time: Cycle) -> u64 {
        if self.time_of(free) >= time {
            free
        } else {
            self.tick_at(time)
        }
    }

    /// The whole SM cycles in `ticks`.
    pub fn whole_cycles(self, ticks: u64) -> u64 {
        (u128::from(ticks) * u128::from(self.sm) / u128::from(self.own)) as u64
    }
}

#[inline]
fn scale_up(value: u64, numerator: u64, denominator: u64) -> u64 {
    match value.checked_mul(numerator) {
        Some(product) if denominator == 1 => product,
        Some(product) => product.div_ceil(denominator),
        None => (u128::from(value) * u128::from(numerator)).div_ceil(denominator.into()) as u64,
    }
}
