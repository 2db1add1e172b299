//! The DRAM scheduler known as FR-FCFS: first ready, then first come.

use super::{Banks, Config, DramScheduler, Transaction};

struct FirstReady {
    /// How often in a row the oldest request has been passed over, and how often it may be.
    passed_over: u32,
    patience: u32,
}

pub fn new(config: &Config) -> Box<dyn DramScheduler> {
    Box::new(FirstReady {
        passed_over: 0,
        patience: 2 * config.dram.queue,
    })
}

impl DramScheduler for FirstReady {
    fn pick(&mut self, queue: &[Transaction], banks: &Banks) -> usize {
        let ready = || {
            queue
                .iter()
                .position(|request| banks.is_open(request) && !banks.turns_bus(request))
        };
        let soonest = || {
            (0..queue.len())
                .min_by_key(|&at| (banks.data_start(&queue[at]), !banks.is_open(&queue[at])))
        };
        let chosen = if self.passed_over < self.patience {
            ready().or_else(soonest).unwrap_or(0)
        } else {
            0
        };
        self.passed_over = if chosen == 0 { 0 } else { self.passed_over + 1 };
        chosen
    }
}
