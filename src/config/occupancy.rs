//! How many blocks of a kernel fit on one SM, by the rules of CUDA's occupancy calculator.

use serde::{Deserialize, Serialize};

use super::Config;

const WARP_SIZE: u32 = 32;

/// What one block takes of an SM, rounded up as the hardware allocates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// Warp slots.
    pub warps: u32,
    /// 32-bit registers.
    pub registers: u32,
    /// Bytes of shared memory, with what the system reserves.
    pub shared: u32,
}

/// How many blocks are resident at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// Zero if not even one block fits.
    pub blocks_per_sm: u32,
    /// What runs out first.
    pub limiter: Limiter,
}

/// The resource of an SM that bounds occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limiter {
    /// `sm.max_warps`.
    Warps,
    /// `sm.max_blocks`.
    Blocks,
    /// `sm.registers`.
    Registers,
    /// `shared.size`.
    SharedMemory,
}

impl std::fmt::Display for Limiter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Warps => "warps",
            Self::Blocks => "blocks",
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
        })
    }
}

impl Config {
    /// What one block takes of an SM. Absurd requests saturate, and so never fit.
    pub fn block_footprint(
        &self,
        threads_per_block: u32,
        registers_per_thread: u32,
        shared_bytes: u32,
    ) -> Footprint {
        let warps = threads_per_block.div_ceil(WARP_SIZE).max(1);
        let per_warp = (u64::from(registers_per_thread) * u64::from(WARP_SIZE))
            .next_multiple_of(self.sm.register_granularity.into());
        let shared = (u64::from(shared_bytes) + self.shared.reserved_per_block.0)
            .next_multiple_of(self.shared.granularity.0);
        let saturate = |amount: u64| u32::try_from(amount).unwrap_or(u32::MAX);
        Footprint {
            warps,
            registers: saturate(per_warp).saturating_mul(warps),
            shared: saturate(shared),
        }
    }

    /// How many such blocks fit on one SM. Of resources that run out together, the first in
    /// [`Limiter`] is named.
    pub fn occupancy(
        &self,
        threads_per_block: u32,
        registers_per_thread: u32,
        shared_bytes: u32,
    ) -> Occupancy {
        let sm = &self.sm;
        let block = self.block_footprint(threads_per_block, registers_per_thread, shared_bytes);
        // Each sub-core has its own register file, so a warp cannot use what several have left.
        let by_registers = (sm.registers / sm.sub_cores)
            .checked_div(block.registers / block.warps)
            .map(|warps| warps * sm.sub_cores / block.warps);
        let others = [
            (Some(sm.max_blocks), Limiter::Blocks),
            (by_registers, Limiter::Registers),
            (
                (self.shared.size.0 as u32).checked_div(block.shared),
                Limiter::SharedMemory,
            ),
        ];
        let by_warps = Occupancy {
            blocks_per_sm: sm.max_warps / block.warps,
            limiter: Limiter::Warps,
        };
        others
            .into_iter()
            .fold(by_warps, |least, (blocks, limiter)| match blocks {
                Some(blocks_per_sm) if blocks_per_sm < least.blocks_per_sm => Occupancy {
                    blocks_per_sm,
                    limiter,
                },
                _ => least,
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn titan_v(threads: u32, registers: u32, shared: u32) -> (u32, Limiter) {
        let fit = crate::config::preset("titan-v")
            .unwrap()
            .occupancy(threads, registers, shared);
        (fit.blocks_per_sm, fit.limiter)
    }

    #[test]
    fn each_resource_can_be_the_limit() {
        assert_eq!(titan_v(256, 32, 0), (8, Limiter::Warps));
        assert_eq!(titan_v(32, 16, 0), (32, Limiter::Blocks));
        assert_eq!(titan_v(256, 33, 0), (6, Limiter::Registers));
        assert_eq!(titan_v(128, 32, (32 << 10) + 1), (2, Limiter::SharedMemory));
    }

    #[test]
    fn registers_are_counted_per_sub_core() {
        // One file of 65,536 would hold 21 warps of 3,072; four files of 16,384 hold 5 each.
        assert_eq!(titan_v(32, 96, 0), (20, Limiter::Registers));
    }

    #[test]
    fn a_block_that_is_too_large_does_not_fit() {
        assert_eq!(titan_v(1024, 65, 0), (0, Limiter::Registers));
        assert_eq!(titan_v(32, u32::MAX, 0), (0, Limiter::Registers));
        assert_eq!(titan_v(32, 8, u32::MAX), (0, Limiter::SharedMemory));
    }
}
