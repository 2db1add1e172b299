//! The 32 addresses of a warp's access, and moving data by them.

use crate::exec::registers::{LANES, LaneMask, Registers, Row, Slot, row_of};
use crate::exec::simd::Isa;

/// One address per lane. Lanes that take no part repeat the first that does, so that the whole warp
/// can be checked and loaded without looking at the mask.
#[derive(Clone, Debug)]
pub struct Addresses {
    /// The low words.
    pub low: Row,
    /// The high words; zero in the spaces that have none.
    pub high: Row,
    /// The lanes that take part; never none.
    pub lanes: LaneMask,
}

/// How the low words of the addresses lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pattern {
    /// Each lane's bytes follow those of the lane before.
    Consecutive,
    /// All are the same.
    Uniform,
    Scattered,
}

/// What one pass over the low words finds.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub pattern: Pattern,
    pub lowest: u32,
    pub highest: u32,
    pub aligned: bool,
}

/// Whether `word` is zero for all lanes, in a form that vectorises.
#[inline(always)]
fn all_zero(word: impl Fn(usize) -> u32) -> bool {
    let mut any = 0;
    for lane in 0..LANES {
        any |= word(lane);
    }
    any == 0
}

impl Addresses {
    /// The addresses in a pair of registers, plus `offset`.
    #[inline(always)]
    pub(super) fn wide<I: Isa>(
        registers: Registers,
        slots: &[Slot],
        offset: i32,
        lanes: LaneMask,
    ) -> Self {
        let (base, upper) = (registers.row(slots[0]), registers.row(slots[1]));
        let low = row_of(|lane| base[lane].wrapping_add_signed(offset));
        let carry = |lane: usize| (offset >> 31) + i32::from(low[lane] < base[lane]);
        let high = row_of(|lane| upper[lane].wrapping_add_signed(carry(lane)));
        Addresses {
            low,
            high,
            lanes: LaneMask::MAX,
        }
        .only::<I>(lanes)
    }

    /// The addresses in one register, plus `offset`.
    #[inline(always)]
    pub(super) fn narrow<I: Isa>(
        registers: Registers,
        slot: Slot,
        offset: i32,
        lanes: LaneMask,
    ) -> Self {
        let base = registers.row(slot);
        let low = row_of(|lane| base[lane].wrapping_add_signed(offset));
        Addresses {
            low,
            high: [0; LANES],
            lanes: LaneMask::MAX,
        }
        .only::<I>(lanes)
    }

    /// The part of the access that `lanes` make.
    #[inline(always)]
    pub(super) fn only<I: Isa>(mut self, lanes: LaneMask) -> Self {
        if lanes != self.lanes {
            let first = lanes.trailing_zeros() as usize % LANES;
            let (low, high) = (self.low[first], self.high[first]);
            I::blend(&mut self.low, &[low; LANES], !lanes);
            I::blend(&mut self.high, &[high; LANES], !lanes);
            self.lanes = lanes;
        }
        self
    }

    /// The addresses that `address` gives for `lanes`.
    pub(in crate::exec) fn from_fn(lanes: LaneMask, address: impl Fn(usize) -> u64) -> Self {
        let first = lanes.trailing_zeros() as usize;
        let address = |lane| address(if lanes >> lane & 1 != 0 { lane } else { first });
        Addresses {
            low: row_of(|lane| address(lane) as u32),
            high: row_of(|lane| (address(lane) >> 32) as u32),
            lanes,
        }
    }

    /// The address of one lane.
    #[inline(always)]
    pub fn get(&self, lane: usize) -> u64 {
        u64::from(self.low[lane]) | u64::from(self.high[lane]) << 32
    }

    /// Whether all lanes are within the same 4 GiB.
    #[inline(always)]
    pub fn share_high_word(&self) -> bool {
        all_zero(|lane| self.high[lane] ^ self.high[0])
    }

    /// Whether each lane's low word is `stride` above that of the lane before.
    #[inline(always)]
    pub fn have_stride(&self, stride: u32) -> bool {
        let first = self.low[0];
        first.checked_add(31 * stride).is_some()
            && all_zero(|lane| self.low[lane] ^ first.wrapping_add(lane as u32 * stride))
    }

    /// The lanes whose high word is `window`.
    #[inline(always)]
    pub(super) fn within<I: Isa>(&self, window: u32) -> LaneMask {
        I::signs(&row_of(|lane| {
            u32::from(self.high[lane] == window).wrapping_neg()
        })) & self.lanes
    }

    #[inline(always)]
    pub(super) fn extent(&self, width: u32) -> Extent {
        let (mut lowest, mut highest, mut bits) = (self.low[0], self.low[0], self.low[0]);
        let pattern = if self.have_stride(width) {
            highest += 31 * width;
            Pattern::Consecutive
        } else if self.have_stride(0) {
            Pattern::Uniform
        } else {
            for low in self.low {
                (lowest, highest, bits) = (lowest.min(low), highest.max(low), bits | low);
            }
            Pattern::Scattered
        };
        Extent {
            pattern,
            lowest,
            highest,
            aligned: bits & (width - 1) == 0,
        }
    }
}

/// What an access of `W` bytes per lane moves: `N` rows, with a narrow value in the low bits.
pub(super) type Data<const N: usize> = [Row; N];

/// Reads one lane's bytes.
///
/// # Safety
///
/// `W` bytes at `from` must be readable.
#[inline(always)]
pub(super) unsafe fn read_lane<const W: usize, const N: usize>(
    from: *const u8,
    data: &mut Data<N>,
    lane: usize,
) {
    for (word, row) in data.iter_mut().enumerate() {
        // SAFETY: `N` words, or for a narrow value `W` bytes, are the `W` bytes at `from`.
        row[lane] = unsafe {
            match W {
                1 => from.read().into(),
                2 => from.cast::<u16>().read_unaligned().into(),
                _ => from.cast::<u32>().add(word).read_unaligned(),
            }
        };
    }
}

/// Writes one lane's bytes.
///
/// # Safety
///
/// `W` bytes at `to` must be writable.
#[inline(always)]
pub(super) unsafe fn write_lane<const W: usize, const N: usize>(
    to: *mut u8,
    data: &Data<N>,
    lane: usize,
) {
    for (word, row) in data.iter().enumerate() {
        // SAFETY: as in `read_lane`.
        unsafe {
            match W {
                1 => to.write(row[lane] as u8),
                2 => to.cast::<u16>().write_unaligned(row[lane] as u16),
                _ => to.cast::<u32>().add(word).write_unaligned(row[lane]),
            }
        }
    }
}

/// Reads all lanes from `base` plus their low words.
///
/// # Safety
///
/// From `base + extent.lowest` to `base + extent.highest + W` must be readable.
#[inline(always)]
pub(super) unsafe fn gather<const W: usize, const N: usize>(
    base: *const u8,
    low: &Row,
    extent: Extent,
    data: &mut Data<N>,
) {
    let first = base.wrapping_add(extent.lowest as usize);
    // SAFETY: every lane's bytes lie within the extent.
    unsafe {
        match extent.pattern {
            Pattern::Consecutive => {
                for lane in 0..LANES {
                    read_lane::<W, N>(first.add(lane * W), data, lane)
                }
            }
            Pattern::Uniform => {
                read_lane::<W, N>(first, data, 0);
                for row in data {
                    *row = [row[0]; LANES]
                }
            }
            Pattern::Scattered => {
                for (lane, &low) in low.iter().enumerate() {
                    read_lane::<W, N>(base.wrapping_add(low as usize), data, lane);
                }
            }
        }
    }
}
