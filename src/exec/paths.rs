//! Divergence: which lanes of a warp run, and where the others wait.
//!
//! Of the lanes that can run, those in the deepest call go first, and of those the ones earliest in
//! [`Graph::order`](crate::ir::flow::Graph::order). Lanes that reach the same place merge. Lanes
//! that spin on memory give way now and then, so that a lock held in the same warp is released.

use super::kernel::Op;
use super::registers::LaneMask;

/// Turns of a polling loop, with no lane leaving it, after which it counts as a wait.
const SPINS: u32 = 16;

/// One call's registers, named by their index in the warp, and how deep that call is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameId {
    pub depth: u32,
    pub index: u32,
}

/// Lanes that are at the same place.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    pub lanes: LaneMask,
    pub pc: u32,
    pub frame: FrameId,
    pub rank: u32,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// Has given way, and goes on once all other lanes have had a turn.
    Yielded,
    /// At a shuffle, vote or the like, for these lanes.
    Gathering(LaneMask),
    AtBarrier,
}

#[derive(Default)]
pub struct Paths {
    /// The lanes that run; none if all wait or have exited.
    pub active: LaneMask,
    pub pc: u32,
    pub frame: FrameId,
    /// At this rank or beyond, other lanes come first or are met.
    pub limit: u32,
    /// The lanes that have not exited.
    pub live: LaneMask,
    pub parked: Vec<Path>,
    /// Memory that other threads write has been read since the last backward branch.
    pub polled: bool,
    /// The lanes that last took a polling loop's branch, and how often they have.
    spinning: (LaneMask, u32),
}

impl Paths {
    pub fn start(&mut self, lanes: LaneMask) {
        self.parked.clear();
        let parked = std::mem::take(&mut self.parked);
        *self = Paths {
            active: lanes,
            live: lanes,
            limit: u32::MAX,
            parked,
            ..Paths::default()
        };
    }

    /// Takes `lanes` out of the running ones, to wait at `pc` of `frame`.
    pub fn park_in(&mut self, frame: FrameId, lanes: LaneMask, pc: u32, rank: u32, state: State) {
        if lanes != 0 {
            self.active &= !lanes;
            self.parked.push(Path {
                lanes,
                pc,
                frame,
                rank,
                state,
            });
        }
    }

    /// Has `lanes` wait at the current instruction.
    pub fn block(&mut self, lanes: LaneMask, state: State) {
        self.park_in(self.frame, lanes, self.pc, 0, state);
    }

    /// Moves the running lanes on to the next instruction.
    #[inline(always)]
    pub fn advance(&mut self, ops: &[Op]) {
        self.pc += 1;
        if self.limit != u32::MAX && ops[self.pc as usize].rank >= self.limit {
            self.reschedule(ops);
        }
    }

    /// Moves on those of the running lanes that a control instruction has left, and picks again.
    pub fn advance_rest(&mut self, ops: &[Op]) {
        self.pc += 1;
        self.reschedule(ops);
    }

    /// Sends `lanes`, at least one, to `target`. Says whether they turn out to be waiting in a loop.
    #[inline(always)]
    pub fn branch(&mut self, lanes: LaneMask, target: u32, ops: &[Op]) -> bool {
        let (from, to) = (&ops[self.pc as usize], &ops[target as usize]);
        let backward = to.rank <= from.rank;
        let rank = if backward { to.loop_rank } else { to.rank };
        let spinning = backward && std::mem::take(&mut self.polled) && self.spin(lanes);
        let taking_turns = backward && self.parked.iter().any(|path| path.state == State::Yielded);
        if lanes == self.active && rank < self.limit && !spinning && !taking_turns {
            self.pc = target;
            return false;
        }
        let state = if spinning || taking_turns {
            State::Yielded
        } else {
            State::Ready
        };
        self.park_in(self.frame, lanes, target, rank, state);
        self.advance_rest(ops);
        spinning
    }

    fn spin(&mut self, lanes: LaneMask) -> bool {
        let turns = if self.spinning.0 == lanes {
            self.spinning.1 + 1
        } else {
            1
        };
        self.spinning = (lanes, turns % SPINS);
        turns == SPINS
    }

    /// Lets the waiting paths that `chosen` picks go on after their instruction.
    pub fn release(&mut self, ops: &[Op], chosen: impl Fn(&Path) -> bool) {
        for path in self.parked.iter_mut().filter(|path| chosen(path)) {
            path.pc += 1;
            (path.rank, path.state) = (ops[path.pc as usize].rank, State::Ready);
        }
        self.reschedule(ops);
    }

    /// Picks the lanes that run next.
    #[inline(never)]
    pub fn reschedule(&mut self, ops: &[Op]) {
        if self.active != 0 {
            self.park_in(
                self.frame,
                self.active,
                self.pc,
                ops[self.pc as usize].rank,
                State::Ready,
            );
        }
        if self.parked.iter().all(|path| path.state != State::Ready) {
            for path in self
                .parked
                .iter_mut()
                .filter(|path| path.state == State::Yielded)
            {
                path.state = State::Ready;
            }
        }
        let ready = self.parked.iter().filter(|path| path.state == State::Ready);
        let Some(&first) =
            ready.min_by_key(|path| (!path.frame.depth, path.frame.index, path.rank))
        else {
            return;
        };
        (self.pc, self.frame, self.limit) = (first.pc, first.frame, u32::MAX);
        self.parked.retain(|path| {
            if path.state != State::Ready || path.frame != first.frame {
                return true;
            }
            if path.pc == first.pc {
                self.active |= path.lanes;
            } else {
                self.limit = self.limit.min(path.rank);
            }
            path.pc != first.pc
        });
    }
}
