//! What an instruction computes: warps, memory spaces and barriers.

mod address_space;

pub use address_space::{AddressSpace, Unmapped};
