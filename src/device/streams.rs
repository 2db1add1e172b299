//! Streams and events: the order that CUDA promises among submitted work.

use std::collections::BTreeMap;

use super::queue::{OperationId, Work};
use super::{Device, Error, Event, Result, Stream};

/// How a stream was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamOptions {
    /// It is not ordered with [`Stream::DEFAULT`].
    pub non_blocking: bool,
    /// Kept for the program to read back; ready work starts in the order of submission.
    pub priority: i32,
}

#[derive(Default)]
struct StreamState {
    options: StreamOptions,
    /// Its place in the order of creation.
    number: u64,
    last: Option<OperationId>,
}

#[derive(Default)]
struct EventState {
    timed: bool,
    /// Its latest record.
    record: Option<OperationId>,
    /// The cycle in which that record was reached.
    cycle: Option<u64>,
}

pub(super) struct Streams {
    streams: BTreeMap<Stream, StreamState>,
    events: BTreeMap<Event, EventState>,
    /// The last work of destroyed blocking streams, which the default stream still waits for.
    orphans: Vec<OperationId>,
    created: u64,
}

impl Streams {
    pub fn new() -> Self {
        Self {
            streams: BTreeMap::from([(Stream::DEFAULT, StreamState::default())]),
            events: BTreeMap::new(),
            orphans: Vec::new(),
            created: 0,
        }
    }

    /// What the next operation of `stream` has to wait for.
    pub fn waits(&self, stream: Stream) -> Result<Vec<OperationId>> {
        let own = self.stream(stream)?;
        Ok(if stream == Stream::DEFAULT {
            let blocking = self.streams.values().filter(|s| !s.options.non_blocking);
            let orphans = self.orphans.iter().copied();
            blocking.filter_map(|s| s.last).chain(orphans).collect()
        } else {
            let default = self.streams[&Stream::DEFAULT].last;
            let default = default.filter(|_| !own.options.non_blocking);
            own.last.into_iter().chain(default).collect()
        })
    }

    /// Notes that `record` was reached, unless the event has been destroyed or recorded again.
    pub fn reach(&mut self, event: Event, record: OperationId, cycle: u64) {
        let state = self.events.get_mut(&event);
        if let Some(state) = state.filter(|state| state.record == Some(record)) {
            state.cycle = Some(cycle);
        }
    }

    fn stream(&self, stream: Stream) -> Result<&StreamState> {
        (self.streams.get(&stream)).ok_or(Error::InvalidHandle("stream"))
    }

    fn event(&mut self, event: Event) -> Result<&mut EventState> {
        (self.events.get_mut(&event)).ok_or(Error::InvalidHandle("event"))
    }
}

impl Device {
    /// Creates a stream.
    pub fn create_stream(&mut self, options: StreamOptions) -> Stream {
        let stream = Stream(self.handles.next());
        self.streams.created += 1;
        let state = self.streams.streams.entry(stream).or_default();
        (state.options, state.number) = (options, self.streams.created);
        stream
    }

    /// Destroys a stream. Its work still runs.
    pub fn destroy_stream(&mut self, stream: Stream) -> Result<()> {
        if stream == Stream::DEFAULT {
            return Err(Error::InvalidHandle("stream of the program's own"));
        }
        let StreamState { options, last, .. } = *self.streams.stream(stream)?;
        let last = last.filter(|_| !options.non_blocking);
        self.streams.orphans.extend(last);
        self.streams.streams.remove(&stream);
        Ok(())
    }

    /// How a stream was created.
    pub fn stream_options(&self, stream: Stream) -> Result<StreamOptions> {
        Ok(self.streams.stream(stream)?.options)
    }

    /// A stream's place in the order of creation; 0 for the default stream.
    pub fn stream_number(&self, stream: Stream) -> Result<u64> {
        Ok(self.streams.stream(stream)?.number)
    }

    /// Simulates until the work of `stream` is done.
    pub fn synchronize_stream(&mut self, stream: Stream) -> Result<()> {
        self.wait_for(&self.streams.waits(stream)?)
    }

    /// Simulates a little, and says whether the work of `stream` is done.
    pub fn query_stream(&mut self, stream: Stream) -> Result<bool> {
        self.poll(&self.streams.waits(stream)?)
    }

    /// Creates an event; only `timed` ones have an elapsed time.
    pub fn create_event(&mut self, timed: bool) -> Event {
        let event = Event(self.handles.next());
        self.streams.events.entry(event).or_default().timed = timed;
        event
    }

    /// Destroys an event. Streams that wait for it still do.
    pub fn destroy_event(&mut self, event: Event) -> Result<()> {
        let state = self.streams.events.remove(&event);
        state.map(drop).ok_or(Error::InvalidHandle("event"))
    }

    /// Makes `event` stand for the work submitted to `stream` so far.
    pub fn record_event(&mut self, event: Event, stream: Stream) -> Result<()> {
        self.streams.event(event)?;
        let record = self.enqueue(stream, None, Work::Record(event))?;
        let state = self.streams.event(event)?;
        (state.record, state.cycle) = (Some(record), None);
        Ok(())
    }

    /// Makes later work of `stream` wait for the latest record of `event`.
    pub fn wait_event(&mut self, stream: Stream, event: Event) -> Result<()> {
        let record = self.streams.event(event)?.record;
        self.enqueue(stream, record, Work::Wait).map(drop)
    }

    /// Simulates until `event` has happened.
    pub fn synchronize_event(&mut self, event: Event) -> Result<()> {
        let record = self.streams.event(event)?.record;
        self.wait_for(record.as_slice())
    }

    /// Simulates a little, and says whether `event` has happened.
    pub fn query_event(&mut self, event: Event) -> Result<bool> {
        let record = self.streams.event(event)?.record;
        self.poll(record.as_slice())
    }

    /// The simulated seconds from one event to another.
    pub fn elapsed_seconds(&mut self, start: Event, end: Event) -> Result<f64> {
        let mut cycle = |event| {
            let state = self.streams.event(event)?;
            if !state.timed || state.record.is_none() {
                return Err(Error::InvalidHandle("event that is timed and recorded"));
            }
            self.query_event(event)?;
            self.streams.event(event)?.cycle.ok_or(Error::NotReady)
        };
        let (start, end) = (cycle(start)?, cycle(end)?);
        Ok((end as f64 - start as f64) / self.config().clock.sm.0 as f64)
    }

    /// Appends work to a stream, after `also` if that is given.
    pub(super) fn enqueue(
        &mut self,
        stream: Stream,
        also: Option<OperationId>,
        work: Work,
    ) -> Result<OperationId> {
        self.make_room()?;
        let mut waits = self.streams.waits(stream)?;
        waits.extend(also);
        Ok(self.submit(stream, waits, work))
    }

    /// The part of [`Self::enqueue`] that cannot fail.
    pub(super) fn submit(
        &mut self,
        stream: Stream,
        waits: Vec<OperationId>,
        work: Work,
    ) -> OperationId {
        let id = self.queue.push(work, &waits);
        let Streams {
            streams, orphans, ..
        } = &mut self.streams;
        streams.entry(stream).or_default().last = Some(id);
        orphans.retain(|orphan| stream != Stream::DEFAULT && !self.queue.is_complete(*orphan));
        id
    }
}
