//! Functional mode: runs a launch for its answers alone.
//!
//! Blocks are dealt to the SMs in turn. In each round every SM runs for a fixed number of
//! instructions, on any host thread, and then all logs are committed. An SM stays with one block
//! while that makes progress, which keeps the block in the host's cache; it starts more, as many as
//! would be resident on hardware, when they wait for atomics or for one another.

use super::registers::round_from;
use super::{
    AddressSpace, Block, Context, Executed, Fault, Grid, Launch, Log, StandardArithmetic, Status,
    Workers,
};

/// Instructions that an SM runs between two commits.
const ROUND: u64 = 1 << 16;
/// Instructions that a warp runs before the next of its block gets a turn.
const TURN: u64 = 1 << 12;
/// The log's weight at which an SM ends its round early, so that all logs stay in the host's cache.
const LOG_LIMIT: usize = 128;
/// The clock ticks once per instruction; kernels that read the time see it run this fast.
const HERTZ: u64 = 1_000_000_000;

/// As much of a GPU as answers can depend on.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Number of SMs.
    pub sms: u32,
    /// Blocks of this launch that fit on one.
    pub blocks_per_sm: u32,
}

/// Runs `launch` to its end.
pub fn run(
    launch: &Launch,
    machine: Machine,
    memory: &mut AddressSpace,
    workers: &Workers,
) -> Result<Executed, Fault> {
    let _arithmetic = StandardArithmetic::enter();
    let grid = Grid::new(launch.clone());
    let busy = launch.blocks().min(machine.sms.into()) as u32;
    let mut sms: Vec<_> = (0..busy).map(Sm::new).collect();
    let mut executed = Executed::default();
    for round in 0.. {
        let frozen = &*memory;
        workers.for_each(&mut sms, |sm| {
            sm.fault = sm.round(&grid, machine, frozen, round).err()
        });
        Log::commit(sms.iter_mut().map(|sm| &mut sm.log), memory, round);
        for sm in &mut sms {
            executed += std::mem::take(&mut sm.executed);
            if let Some(fault) = sm.fault.take() {
                return Err(*fault);
            }
        }
        sms.retain(|sm| {
            sm.next_block < launch.blocks() || sm.blocks.iter().any(|block| block.live_warps() != 0)
        });
        if sms.is_empty() {
            break;
        }
    }
    Ok(executed)
}

#[derive(Default)]
struct Sm {
    number: u32,
    next_block: u64,
    blocks: Vec<Block>,
    /// The block and warp that run next, kept between rounds so that all get their turn.
    cursor: (usize, usize),
    /// No block finished in the last round.
    stuck: bool,
    log: Log,
    executed: Executed,
    fault: Option<Box<Fault>>,
}

impl Sm {
    fn new(number: u32) -> Self {
        Sm {
            number,
            next_block: number.into(),
            ..Sm::default()
        }
    }

    fn round(
        &mut self,
        grid: &Grid,
        machine: Machine,
        memory: &AddressSpace,
        round: u64,
    ) -> Result<(), Box<Fault>> {
        Block::deliver_atomics(
            &mut self.log,
            &mut (&mut self.blocks, grid),
            |(blocks, grid), slot| (&mut blocks[slot], grid),
        );
        let Sm {
            number,
            next_block,
            blocks,
            cursor,
            stuck,
            log,
            executed,
            ..
        } = self;
        let (sm, clock) = ((*number, machine.sms), round * 2 * ROUND);
        let mut context = Context {
            grid,
            memory,
            log,
            trace: None,
            executed,
            sm,
            clock,
            hertz: HERTZ,
        };
        let mut admit = |blocks: &mut Vec<Block>, slot: usize| {
            let room =
                slot < machine.blocks_per_sm.max(1) as usize && *next_block < grid.launch.blocks();
            if room {
                if slot == blocks.len() {
                    blocks.push(Block::default());
                }
                blocks[slot].start(grid, *next_block, slot);
                *next_block += u64::from(machine.sms);
            }
            room
        };

        // A block that takes whole rounds may be waiting for one that has not started.
        if std::mem::replace(stuck, true) {
            admit(blocks, blocks.len());
        }
        let resident = blocks.len();
        for visit in 0.. {
            if visit >= resident {
                cursor.0 = blocks.len();
                if !admit(blocks, cursor.0) {
                    break;
                }
            } else {
                cursor.0 = (cursor.0 + 1) % resident;
            }
            loop {
                let in_budget = run_block(
                    &mut blocks[cursor.0],
                    &mut cursor.1,
                    &mut context,
                    clock + ROUND,
                )?;
                let finished = blocks[cursor.0].live_warps() == 0;
                *stuck &= !finished;
                let refilled = finished && admit(blocks, cursor.0);
                if !in_budget {
                    return Ok(());
                }
                if !refilled {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Runs a block's warps in turn, from `next`, until all have finished or wait for the next commit.
/// Says whether that was before the round's end.
fn run_block(
    block: &mut Block,
    next: &mut usize,
    context: &mut Context,
    end: u64,
) -> Result<bool, Box<Fault>> {
    let mut waiting = 0;
    loop {
        let mut candidates = round_from(block.live_warps() & !waiting, *next);
        let Some(warp) = candidates.find(|warp| block.next_pc(*warp).is_some()) else {
            *next = 0;
            return Ok(true);
        };
        if context.clock >= end || context.log.weight() >= LOG_LIMIT {
            return Ok(false);
        }
        *next = (warp + 1) % 32;
        if block.run(warp, context, TURN)? != Status::Running {
            waiting |= 1 << warp;
        }
    }
}
