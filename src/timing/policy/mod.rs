//! The decisions that researchers come to change. Each kind is a trait, and each policy one file
//! and one line in the lists below.

mod first_come;
mod first_in_first_out;
mod first_ready;
mod greedy_then_oldest;
mod least_recently_used;
mod loose_round_robin;
mod two_level;

use super::memory::dram::{Banks, Transaction};
use crate::config::{Config, Policies};

/// A policy's name in the configuration, what it does, and how it is made.
pub type Choice<T> = (&'static str, &'static str, fn(&Config) -> Box<T>);

pub const WARP_SCHEDULERS: &[Choice<dyn WarpScheduler>] = &[
    (
        "greedy-then-oldest",
        "stays with a warp until it stalls, then takes the oldest",
        greedy_then_oldest::new,
    ),
    (
        "loose-round-robin",
        "takes the next warp that can issue",
        loose_round_robin::new,
    ),
    (
        "two-level",
        "goes round `sm.active_warps` warps, replacing those that begin a long wait",
        two_level::new,
    ),
];

pub const REPLACEMENTS: &[Choice<dyn Replacement>] = &[
    (
        "least-recently-used",
        "evicts the line that was used longest ago",
        least_recently_used::new,
    ),
    (
        "first-in-first-out",
        "evicts the line that came first",
        first_in_first_out::new,
    ),
];

pub const DRAM_SCHEDULERS: &[Choice<dyn DramScheduler>] = &[
    (
        "first-ready",
        "FR-FCFS: requests to open rows first, then the oldest that can start soonest",
        first_ready::new,
    ),
    (
        "first-come",
        "serves requests in order of arrival",
        first_come::new,
    ),
];

/// The keys that name a policy, and the names that each accepts.
pub fn policies() -> Vec<Policies> {
    fn of<T: ?Sized>(key: &'static str, choices: &[Choice<T>]) -> Policies {
        Policies {
            key,
            choices: choices.iter().map(|(name, doc, _)| (*name, *doc)).collect(),
        }
    }
    vec![
        of("sm.scheduler", WARP_SCHEDULERS),
        of("l1.replacement", REPLACEMENTS),
        of("l2.replacement", REPLACEMENTS),
        of("dram.scheduler", DRAM_SCHEDULERS),
    ]
}

/// Makes the policy called `name`, which loading the configuration has checked.
pub fn build<T: ?Sized>(choices: &[Choice<T>], name: &str, config: &Config) -> Box<T> {
    let choice = choices.iter().find(|(known, ..)| *known == name);
    choice
        .unwrap_or_else(|| {
            panic!("no policy is called {name}; `config::load` lists those there are")
        })
        .2(config)
}

/// A bit for each warp slot of a sub-core.
pub type WarpSet = u64;

/// The slots of `set`, lowest first.
#[inline]
pub fn members(mut set: WarpSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        slot
    })
}

/// The first slot of `set` after `last`, going round.
#[inline]
pub fn next_after(set: WarpSet, last: usize) -> Option<usize> {
    members(set & !1 << last).next().or(members(set).next())
}

/// What a warp scheduler sees in a cycle.
pub struct Warps<'a> {
    /// The warps that can issue; at least one.
    pub eligible: WarpSet,
    /// The resident warps that have not, since the scheduler was last asked, been waiting for
    /// global memory, a barrier or another thread.
    pub lively: WarpSet,
    /// For each slot, when its warp came; lower is older. A spinning warp counts as new.
    pub ages: &'a [u64],
}

/// Chooses which of a sub-core's warps issues.
pub trait WarpScheduler: Send {
    /// Gives an eligible warp, or none to leave the cycle unused. It is asked only when one is eligible.
    fn pick(&mut self, warps: &Warps) -> Option<usize>;
}

/// Chooses which line of a full set is evicted, by a word that it keeps with each line.
pub trait Replacement: Send {
    /// The line has just been brought in.
    fn inserted(&mut self, note: &mut u64);
    /// The line has been read or written.
    fn used(&mut self, note: &mut u64);
    /// The way to evict; by default that with the lowest note.
    fn victim(&mut self, notes: &[u64]) -> usize {
        (0..notes.len()).min_by_key(|&way| notes[way]).unwrap_or(0)
    }
}

/// Chooses which of a channel's requests gets the bus next.
pub trait DramScheduler: Send {
    /// Gives an index into `queue`, which is in order of arrival and not empty.
    fn pick(&mut self, queue: &[Transaction], banks: &Banks) -> usize;
}
