//! Where the other state spaces appear among generic addresses.
//!
//! Each window is 4 GiB and aligned to that, so an address's high word names the space and its low
//! word is the offset within it. All lie below device memory.

/// The high word of addresses in the block's shared memory.
pub const SHARED: u32 = 0xF01;
/// The high word of addresses in the thread's local memory.
pub const LOCAL: u32 = 0xF02;
/// The high word of addresses in the parameter bank.
pub const PARAMETER: u32 = 0xF03;
/// The high word of function pointers.
pub const CODE: u32 = 0xF04;

/// The generic address of `offset` in `window`.
pub const fn address(window: u32, offset: u32) -> u64 {
    (window as u64) << 32 | offset as u64
}
