//! Keeps the host program's rounding and flush-to-zero settings away from simulated arithmetic.

/// While it lives, this thread rounds to nearest and keeps subnormals, whatever the program has set.
pub struct StandardArithmetic {
    saved: u64,
}

impl StandardArithmetic {
    /// Saves the thread's floating-point settings, and sets the standard ones.
    pub fn enter() -> Self {
        let standard = if cfg!(target_arch = "x86_64") {
            0x1f80
        } else {
            0
        };
        StandardArithmetic {
            saved: swap_control_register(standard),
        }
    }
}

impl Drop for StandardArithmetic {
    fn drop(&mut self) {
        swap_control_register(self.saved);
    }
}

fn swap_control_register(new: u64) -> u64 {
    let mut old = 0_u64;
    // SAFETY: this sets what Rust assumes, or restores what the program had when it called us.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new, options(nostack));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) new, options(nostack));
    }
    old
}
