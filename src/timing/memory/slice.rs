//! An L2 slice: write-back, allocating on writes without a fetch, and home to global atomics.

use std::collections::VecDeque;

use super::Shared;
use super::dram::Transaction;
use crate::config::Config;
use crate::timing::cache::{LINE, Misses, SECTOR, Sectors, Tags, count};
use crate::timing::clock::{Clock, Cycle, NEVER};
use crate::timing::crossbar::{Demand, Reply, Request};
use crate::timing::policy::{REPLACEMENTS, build};

pub struct Slice {
    /// Its place among its partition's slices, and how many those are.
    place: (u64, u64),
    clock: Clock,
    latency: u64,
    atomic_latency: u64,
    width: u64,
    miss_entries: usize,
    crossing: Cycle,
    tags: Tags,
    misses: Misses<Request>,
    /// Requests on their way or waiting, with their line's number in the slice.
    queue: VecDeque<(u64, Request)>,
    sorted: bool,
    /// The tick from which the data array is free.
    free: u64,
    /// The first request waits for a miss entry, or for room in the DRAM queue.
    blocked: bool,
}

impl Slice {
    pub fn new(config: &Config, number: u32, per_channel: u32, crossing: Cycle) -> Self {
        let l2 = &config.l2;
        let sets = l2.size.0 / LINE / u64::from(l2.slices) / u64::from(l2.ways);
        Slice {
            place: (number.into(), per_channel.into()),
            clock: Clock::new(config.clock.l2, config.clock.sm),
            latency: l2.latency.0.into(),
            atomic_latency: l2.atomic_latency.0.into(),
            width: l2.width.0,
            miss_entries: l2.miss_entries as usize,
            crossing,
            tags: Tags::new(
                sets,
                l2.ways as usize,
                build(REPLACEMENTS, &l2.replacement, config),
            ),
            misses: Misses::default(),
            queue: VecDeque::new(),
            sorted: true,
            free: 0,
            blocked: false,
        }
    }

    pub fn restart(&mut self) {
        self.free = 0;
    }

    pub fn flush(&mut self) {
        self.tags.reset(self.tags.ways());
    }

    #[inline]
    pub fn accept(&mut self, key: u64, request: Request) {
        self.sorted &= self
            .queue
            .back()
            .is_none_or(|(_, last)| last.arrival <= request.arrival);
        self.queue.push_back((key, request));
    }

    /// Requests that arrive together stay in the order in which they were accepted.
    pub fn sort_arrivals(&mut self) {
        if !std::mem::replace(&mut self.sorted, true) {
            self.queue
                .make_contiguous()
                .sort_by_key(|(_, request)| request.arrival);
        }
    }

    pub fn unblock(&mut self) {
        self.blocked = false;
    }

    #[inline]
    pub fn next_event(&self) -> Cycle {
        match self.queue.front() {
            Some((_, request)) if !self.blocked => {
                request.arrival.max(self.clock.time_of(self.free))
            }
            _ => NEVER,
        }
    }

    #[inline]
    pub fn tick(&mut self, now: Cycle, shared: &mut Shared) {
        while self.next_event() <= now {
            let (key, request) = self.queue[0];
            self.blocked = !self.serve(key, request, now, shared);
            if !self.blocked {
                self.queue.pop_front();
            }
        }
    }

    /// Says whether the request could be taken.
    fn serve(&mut self, key: u64, request: Request, now: Cycle, shared: &mut Shared) -> bool {
        let (present, place) = self.tags.look_up(key);
        let absent = if request.demand == Demand::Write {
            0
        } else {
            request.sectors & !present
        };
        let requested = if absent == 0 {
            0
        } else {
            self.misses.requested(key)
        };
        let (to_fetch, may_evict) = (
            absent & !requested,
            request.demand == Demand::Write && present == 0,
        );
        if (to_fetch != 0 || may_evict) && !shared.channel.has_room()
            || to_fetch != 0 && requested == 0 && self.misses.len() >= self.miss_entries
        {
            return false;
        }

        self.tags.mark_used(place);
        let sectors = count(request.sectors);
        let counters = &mut shared.tallies[usize::from(request.kernel)].counters.l2;
        let mut ticks = (sectors * SECTOR).div_ceil(self.width);
        match request.demand {
            Demand::Read => {
                counters.read_sectors += sectors;
                counters.read_hits += sectors - count(absent);
            }
            Demand::Write => counters.write_sectors += sectors,
            Demand::Atomic { repeats, .. } => {
                counters.atomic_sectors += sectors;
                ticks *= u64::from(repeats);
            }
        }
        self.free = self.clock.resume(self.free, now) + ticks;
        // The last of its data leaves the array in the tick before the array is free again.
        let last = (self.free - 1).max(self.clock.tick_at(now));
        shared.credits.push((
            request.sm,
            self.clock.time_of(last + self.latency) + self.crossing,
        ));
        if absent == 0 {
            self.complete(key, &request, last, shared);
            return true;
        }
        if to_fetch != 0 {
            shared
                .channel
                .push(self.line_in_channel(key), to_fetch, false, request.kernel);
        }
        self.misses.wait(key, absent, request);
        true
    }

    /// Takes sectors that have come from DRAM.
    pub fn fill(&mut self, key: u64, read: &Transaction, now: Cycle, shared: &mut Shared) {
        self.install(key, read.sectors, 0, read.kernel, shared);
        let (mut misses, tick) = (std::mem::take(&mut self.misses), self.clock.tick_at(now));
        misses.arrive(key, read.sectors, |request| {
            self.complete(key, request, tick, shared)
        });
        (self.misses, self.blocked) = (misses, false);
    }

    /// Finishes a request whose sectors are all there at `tick`.
    fn complete(&mut self, key: u64, request: &Request, tick: u64, shared: &mut Shared) {
        let (extra, answered) = match request.demand {
            Demand::Read => (0, true),
            Demand::Write => (0, false),
            Demand::Atomic { answered, .. } => (self.atomic_latency, answered),
        };
        if request.demand != Demand::Read {
            self.install(
                key,
                request.sectors,
                request.sectors,
                request.kernel,
                shared,
            );
        }
        let arrival = self.clock.time_of(tick + self.latency + extra) + self.crossing;
        let tally = &mut shared.tallies[usize::from(request.kernel)];
        tally.finished += 1;
        tally.last_acknowledged = tally.last_acknowledged.max(arrival);
        if answered {
            tally.counters.crossbar.reply_bytes += count(request.sectors) * SECTOR;
            let Request {
                line,
                sectors,
                recipient,
                ..
            } = *request;
            shared.replies.push((
                request.sm,
                Reply {
                    arrival,
                    line,
                    sectors,
                    recipient,
                },
            ));
        }
    }

    fn install(
        &mut self,
        key: u64,
        sectors: Sectors,
        dirty: Sectors,
        kernel: u16,
        shared: &mut Shared,
    ) {
        if let Some((victim, dirty)) = self.tags.fill(key, sectors, dirty) {
            shared.tallies[usize::from(kernel)]
                .counters
                .l2
                .writeback_sectors += count(dirty);
            shared
                .channel
                .push(self.line_in_channel(victim), dirty, true, kernel);
        }
    }

    fn line_in_channel(&self, key: u64) -> u64 {
        key * self.place.1 + self.place.0
    }
}
