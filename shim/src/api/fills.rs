//! Filling memory with a value.

use warpsim::device::Region;

use super::prelude::*;
use super::streams::StreamName;
use super::transfer::{Extent, PitchedPointer};

/// Fills in `stream`, or else in the default stream and waits.
fn fill(call: Call, region: Region, pattern: &[u8], stream: Option<StreamName>) -> Status {
    let mut session = call.session()?;
    if region.bytes() == 0 {
        return Ok(session.device.check()?);
    }
    let region = session.on_device(region, true)?.ok_or(Code::InvalidValue)?;
    let target = session.stream(call, stream.unwrap_or_default());
    session.device.fill(target, region, pattern)?;
    if stream.is_none() {
        session.device.synchronize_stream(target)?;
    }
    Ok(())
}

fn elements(
    call: Call,
    to: Address,
    value: &[u8],
    count: u64,
    stream: Option<StreamName>,
) -> Status {
    let len = count.saturating_mul(value.len() as u64);
    fill(call, Region::linear(to, len), value, stream)
}

runtime!(
    #[doc(alias = "cuMemsetD8_v2")]
    fn cudaMemset(call: Call, to: Address, value: i32, len: u64) -> Status {
        elements(call, to, &[value as u8], len, None)
    }

    #[doc(alias = "cuMemsetD8Async")]
    fn cudaMemsetAsync(
        call: Call,
        to: Address,
        value: i32,
        len: u64,
        stream: StreamName,
    ) -> Status {
        elements(call, to, &[value as u8], len, Some(stream))
    }

    #[doc(alias = "cuMemsetD2D8_v2")]
    fn cudaMemset2D(
        call: Call,
        to: Address,
        pitch: u64,
        value: i32,
        width: u64,
        height: u64,
    ) -> Status {
        let region = Region::pitched(to, pitch, width, height);
        fill(call, region, &[value as u8], None)
    }

    #[doc(alias = "cuMemsetD2D8Async")]
    fn cudaMemset2DAsync(
        call: Call,
        to: Address,
        pitch: u64,
        value: i32,
        width: u64,
        height: u64,
        stream: StreamName,
    ) -> Status {
        let region = Region::pitched(to, pitch, width, height);
        fill(call, region, &[value as u8], Some(stream))
    }

    fn cudaMemset3D(call: Call, to: PitchedPointer, value: i32, extent: Extent) -> Status {
        fill(call, to.region([0; 3], extent.0), &[value as u8], None)
    }

    fn cudaMemset3DAsync(
        call: Call,
        to: PitchedPointer,
        value: i32,
        extent: Extent,
        stream: StreamName,
    ) -> Status {
        fill(
            call,
            to.region([0; 3], extent.0),
            &[value as u8],
            Some(stream),
        )
    }
);

driver!(
    fn cuMemsetD16_v2(call: Call, to: Address, value: u16, count: u64) -> Status {
        elements(call, to, &value.to_le_bytes(), count, None)
    }

    fn cuMemsetD16Async(
        call: Call,
        to: Address,
        value: u16,
        count: u64,
        stream: StreamName,
    ) -> Status {
        elements(call, to, &value.to_le_bytes(), count, Some(stream))
    }

    fn cuMemsetD32_v2(call: Call, to: Address, value: u32, count: u64) -> Status {
        elements(call, to, &value.to_le_bytes(), count, None)
    }

    fn cuMemsetD32Async(
        call: Call,
        to: Address,
        value: u32,
        count: u64,
        stream: StreamName,
    ) -> Status {
        elements(call, to, &value.to_le_bytes(), count, Some(stream))
    }
);
