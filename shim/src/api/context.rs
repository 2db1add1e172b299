//! Contexts and device reset. Every context is a name for the same device and shares its memory.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::ManuallyDrop;

use super::prelude::*;

pub type Context = u64;

pub const PRIMARY: Context = 0x100;

/// Called with the context, the key and the value when a context's state goes away.
pub type Destructor = extern "C" fn(Context, Address, Address);

#[derive(Default)]
pub struct Contexts {
    created: u64,
    live: BTreeSet<Context>,
    /// What the private runtimes inside NVIDIA's libraries keep in each context, by their key.
    pub storage: BTreeMap<(Context, Address), (Address, Option<Destructor>)>,
}

/// The start of `CUctxCreateParams`.
#[repr(C)]
pub struct CreateParameters {
    affinities: Address,
    affinity_count: i32,
}

// Programs call CUDA from exit handlers, by when thread-local values with destructors are gone.
thread_local! {
    static CURRENT: Cell<Context> = const { Cell::new(0) };
    static BENEATH: ManuallyDrop<RefCell<Vec<Context>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Makes the primary context current unless another is, as any runtime call does.
pub fn bind_primary() {
    if CURRENT.get() == 0 {
        CURRENT.set(PRIMARY);
    }
}

/// `context`, or the thread's current one for null.
pub fn or_current(context: Context) -> Result<Context> {
    let context = if context == 0 { CURRENT.get() } else { context };
    Code::DeviceUninitialized.unless(context != 0)?;
    Ok(context)
}

fn check(call: Call, context: Context) -> Status {
    let live = call.session()?.contexts.live.contains(&context);
    Code::DeviceUninitialized.unless(live || context == PRIMARY)
}

fn push(context: Context) {
    BENEATH.with(|stack| stack.borrow_mut().push(CURRENT.replace(context)));
}

fn pop() -> Context {
    CURRENT.replace(BENEATH.with(|stack| stack.borrow_mut().pop()).unwrap_or(0))
}

/// Drops what is stored in one context or in all. Destructors call the driver, so they run unlocked.
fn clear_storage(call: Call, only: Option<Context>) -> Status {
    let mut entries = call.session()?.contexts.storage.clone();
    entries.retain(|(context, _), _| only.is_none_or(|only| only == *context));
    for ((context, key), (value, destructor)) in entries {
        if let Some(destructor) = destructor {
            destructor(context, key, value);
        }
        call.session()?.contexts.storage.remove(&(context, key));
    }
    Ok(())
}

runtime!(
    #[doc(alias = "cudaThreadExit")]
    fn cudaDeviceReset(call: Call) -> Status {
        clear_storage(call, None)?;
        let mut session = call.session()?;
        session.device.reset();
        session.state = Default::default();
        Ok(())
    }
);

driver!(
    fn cuDevicePrimaryCtxRetain(call: Call, out: Out<Context>, ordinal: i32) -> Status {
        call.session_of(ordinal)?;
        out.set(PRIMARY)
    }

    /// The context lives on, as it does while any runtime in the process holds it.
    #[doc(alias = "cuDevicePrimaryCtxRelease")]
    fn cuDevicePrimaryCtxRelease_v2(call: Call, ordinal: i32) -> Status {
        call.session_of(ordinal).map(drop)
    }

    #[doc(alias = "cuDevicePrimaryCtxReset")]
    fn cuDevicePrimaryCtxReset_v2(call: Call, ordinal: i32) -> Status {
        call.session_of(ordinal)?;
        cudaDeviceReset(call)
    }

    fn cuDevicePrimaryCtxGetState(
        call: Call,
        ordinal: i32,
        flags: Out<u32>,
        active: Out<i32>,
    ) -> Status {
        flags.set(call.session_of(ordinal)?.state.preferences.flags)?;
        active.set(1)
    }

    fn cuCtxCreate_v2(call: Call, out: Out<Context>, _flags: u32, ordinal: i32) -> Status {
        let contexts = &mut call.session_of(ordinal)?.contexts;
        contexts.created += 1;
        let context = PRIMARY + (contexts.created << 32);
        out.set(context)?;
        contexts.live.insert(context);
        push(context);
        Ok(())
    }

    fn cuCtxCreate_v3(
        call: Call,
        out: Out<Context>,
        _affinities: Address,
        count: i32,
        flags: u32,
        ordinal: i32,
    ) -> Status {
        if count != 0 {
            return Err(unsupported("cuCtxCreate with execution affinity"));
        }
        cuCtxCreate_v2(call, out, flags, ordinal)
    }

    fn cuCtxCreate_v4(
        call: Call,
        out: Out<Context>,
        parameters: Option<&CreateParameters>,
        flags: u32,
        ordinal: i32,
    ) -> Status {
        let count = parameters.map_or(0, |parameters| parameters.affinity_count);
        cuCtxCreate_v3(call, out, 0, count, flags, ordinal)
    }

    #[doc(alias = "cuCtxDestroy")]
    fn cuCtxDestroy_v2(call: Call, context: Context) -> Status {
        check(call, context)?;
        clear_storage(call, Some(context))?;
        if CURRENT.get() == context {
            pop();
        }
        call.session()?.contexts.live.remove(&context);
        Ok(())
    }

    fn cuCtxGetCurrent(_: Call, out: Out<Context>) -> Status {
        out.set(CURRENT.get())
    }

    fn cuCtxSetCurrent(call: Call, context: Context) -> Status {
        match context {
            0 => _ = pop(),
            _ => CURRENT.set(check(call, context).map(|()| context)?),
        }
        Ok(())
    }

    #[doc(alias = "cuCtxPushCurrent")]
    fn cuCtxPushCurrent_v2(call: Call, context: Context) -> Status {
        check(call, context).map(|()| push(context))
    }

    #[doc(alias = "cuCtxPopCurrent")]
    fn cuCtxPopCurrent_v2(_: Call, out: Out<Context>) -> Status {
        or_current(0).map(|_| out.offer(pop()))
    }

    fn cuCtxGetDevice(call: Call, out: Out<i32>) -> Status {
        cuCtxGetDevice_v2(call, out, 0)
    }

    fn cuCtxGetDevice_v2(_: Call, out: Out<i32>, context: Context) -> Status {
        or_current(context)?;
        out.set(0)
    }

    fn cuCtxGetApiVersion(_: Call, context: Context, out: Out<u32>) -> Status {
        or_current(context)?;
        out.set(3020)
    }
);
