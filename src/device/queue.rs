//! The work that has been submitted and has not finished, with what each piece waits for.

use std::collections::{BTreeMap, BTreeSet};

use super::Event;
use super::reports::Ticket;
use super::transfers::Transfer;
use crate::exec::Launch;

/// Operations are numbered in the order of submission. One that is not in the queue is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OperationId(pub u64);

pub(super) enum Work {
    Kernel(Box<(Launch, Ticket)>),
    Transfer(Transfer),
    Record(Event),
    /// Only orders what comes after it.
    Wait,
}

struct Operation {
    work: Work,
    /// How many operations it still waits for.
    blockers: usize,
    dependents: Vec<OperationId>,
}

#[derive(Default)]
pub(super) struct Queue {
    operations: BTreeMap<OperationId, Operation>,
    /// Those that wait for nothing and have not started.
    ready: BTreeSet<OperationId>,
    submitted: u64,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.operations.len()
    }

    pub fn is_complete(&self, id: OperationId) -> bool {
        !self.operations.contains_key(&id)
    }

    pub fn push(&mut self, work: Work, waits: &[OperationId]) -> OperationId {
        self.submitted += 1;
        let id = OperationId(self.submitted);
        let mut blockers = 0;
        for earlier in waits {
            if let Some(earlier) = self.operations.get_mut(earlier) {
                earlier.dependents.push(id);
                blockers += 1;
            }
        }
        if blockers == 0 {
            self.ready.insert(id);
        }
        let operation = Operation {
            work,
            blockers,
            dependents: Vec::new(),
        };
        self.operations.insert(id, operation);
        id
    }

    /// Starts the oldest ready operation, passing over kernels unless there is room for one.
    pub fn start_next(&mut self, room_for_kernel: bool) -> Option<(OperationId, &Work)> {
        let is_kernel = |id| matches!(self.operations[id].work, Work::Kernel(_));
        let id = *(self.ready.iter()).find(|id| room_for_kernel || !is_kernel(id))?;
        self.ready.remove(&id);
        Some((id, &self.operations[&id].work))
    }

    /// Takes the work of a started operation, which from then on only keeps its place in the order.
    pub fn take_work(&mut self, id: OperationId) -> Work {
        let operation = (self.operations.get_mut(&id)).expect("it has not completed");
        std::mem::replace(&mut operation.work, Work::Wait)
    }

    /// Removes a started operation and releases those that waited for it.
    pub fn complete(&mut self, id: OperationId) -> Work {
        let done = (self.operations.remove(&id)).expect("an operation completes once");
        for id in done.dependents {
            let dependent = (self.operations.get_mut(&id)).expect("it could not start yet");
            dependent.blockers -= 1;
            if dependent.blockers == 0 {
                self.ready.insert(id);
            }
        }
        done.work
    }

    /// Empties the queue, oldest first.
    pub fn abandon(&mut self) -> impl Iterator<Item = (OperationId, Work)> + use<> {
        self.ready.clear();
        let operations = std::mem::take(&mut self.operations).into_iter();
        operations.map(|(id, operation)| (id, operation.work))
    }
}
