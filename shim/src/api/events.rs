//! Events, which measure simulated time.

use warpsim::device::Event;

use super::prelude::*;
use super::streams::StreamName;

const DISABLE_TIMING: u32 = 2;

runtime!(
    fn cudaEventCreate(call: Call, out: Out<Event>) -> Status {
        cudaEventCreateWithFlags(call, out, 0)
    }

    #[doc(alias = "cuEventCreate")]
    fn cudaEventCreateWithFlags(call: Call, out: Out<Event>, flags: u32) -> Status {
        Code::InvalidValue.unless(flags < 8)?;
        out.check()?;
        out.set(
            call.session()?
                .device
                .create_event(flags & DISABLE_TIMING == 0),
        )
    }

    #[doc(alias("cuEventDestroy", "cuEventDestroy_v2"))]
    fn cudaEventDestroy(call: Call, event: Event) -> Status {
        Ok(call.session()?.device.destroy_event(event)?)
    }

    /// The flags of the longer form concern stream capture alone.
    #[doc(alias = "cuEventRecord")]
    #[doc(alias("cudaEventRecordWithFlags", "cuEventRecordWithFlags"))]
    fn cudaEventRecord(call: Call, event: Event, stream: StreamName) -> Status {
        let mut session = call.session()?;
        let stream = session.stream(call, stream);
        Ok(session.device.record_event(event, stream)?)
    }

    #[doc(alias = "cuStreamWaitEvent")]
    fn cudaStreamWaitEvent(call: Call, stream: StreamName, event: Event) -> Status {
        let mut session = call.session()?;
        let stream = session.stream(call, stream);
        Ok(session.device.wait_event(stream, event)?)
    }

    #[doc(alias = "cuEventSynchronize")]
    fn cudaEventSynchronize(call: Call, event: Event) -> Status {
        Ok(call.session()?.device.synchronize_event(event)?)
    }

    #[doc(alias = "cuEventQuery")]
    fn cudaEventQuery(call: Call, event: Event) -> Status {
        Code::NotReady.unless(call.session()?.device.query_event(event)?)
    }

    #[doc(alias = "cudaEventElapsedTime_v2")]
    #[doc(alias("cuEventElapsedTime", "cuEventElapsedTime_v2"))]
    fn cudaEventElapsedTime(call: Call, out: Out<f32>, start: Event, end: Event) -> Status {
        out.set((call.session()?.device.elapsed_seconds(start, end)? * 1e3) as f32)
    }
);
