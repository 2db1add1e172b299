//! What a run leaves behind: a record of each launch, `stats.json`, and the summary.
//!
//! A process appends each finished launch to its [`Journal`] through a [`Recorder`]. [`Stats`] is
//! built from the journals in a [`Folder`], so it outlives the program however that ends.

pub mod counters;
mod file;
mod folder;
mod journal;
mod record;
mod recorder;
mod reference;
mod summary;
pub mod text;

pub use counters::*;
pub use file::{Ending, Run, Stats};
pub use folder::Folder;
pub use journal::{Entry, Journal, JournalReader};
pub use record::{FailedLaunch, Isa, KernelRecord, LaunchInfo, OccupancyRecord};
pub use recorder::Recorder;
pub use reference::reference;
pub use summary::{print_summary, summary};
