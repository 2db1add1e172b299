//! CUDA arrays of one to three dimensions, kept as pitched device memory, and copies of boxes.

use warpsim::device::{MemoryKind, Region};

use super::memory::pitched;
use super::prelude::*;
use super::streams::StreamName;
use super::textures::ChannelFormat;
use super::transfer::{Direction, Extent, PitchedPointer, copy};

/// An array, whose handle is the address of its memory.
#[derive(Clone, Copy)]
pub struct Array {
    pub memory: PitchedPointer,
    pub format: ChannelFormat,
    /// In elements, with 0 for a dimension that it lacks.
    pub extent: [u64; 3],
    flags: u32,
}

impl Array {
    /// The box of `extent` at `origin`, both with their first element in bytes.
    fn region(&self, origin: [u64; 3], extent: [u64; 3]) -> Result<Region> {
        let whole = [self.memory.width, self.memory.height, self.extent[2].max(1)];
        let inside = (0..3).all(|i| origin[i].saturating_add(extent[i]) <= whole[i]);
        Code::InvalidValue.unless(inside)?;
        Ok(self.memory.region(origin, extent))
    }

    /// The rows that `len` bytes from `x`, `y` on take up, if they make a box.
    fn run(&self, x: u64, y: u64, len: u64) -> Result<Region> {
        match self.memory.width {
            width if x.saturating_add(len) <= width => self.region([x, y, 0], [len, 1, 1]),
            width if x == 0 && len.is_multiple_of(width) => {
                self.region([0, y, 0], [width, len / width, 1])
            }
            _ => Err(unsupported("an array copy that wraps within a row")),
        }
    }
}

impl Session {
    pub fn array(&self, handle: Address) -> Result<Array> {
        let array = self.state.arrays.get(&handle).copied();
        array.ok_or(Code::InvalidResourceHandle.into())
    }
}

/// One end of a `cudaMemcpy3DParms`.
#[repr(C)]
struct End {
    array: Address,
    origin: Extent,
    pointer: PitchedPointer,
}

/// `cudaMemcpy3DParms`.
#[repr(C)]
pub struct BoxCopy {
    from: End,
    to: End,
    extent: Extent,
    direction: Direction,
}

impl BoxCopy {
    fn run(&self, call: Call, stream: Option<StreamName>) -> Status {
        let array = |end: &End| (end.array != 0).then(|| call.session()?.array(end.array));
        let (to, from) = (array(&self.to).transpose()?, array(&self.from).transpose()?);
        // Where an array takes part, widths are counted in its elements.
        let element = to.or(from).map_or(Ok(1), |array| array.format.size())?;
        let bytes = |[x, y, z]: [u64; 3]| [x.saturating_mul(element), y, z];
        let extent = bytes(self.extent.0);
        let region = |end: &End, array: Option<Array>| match array {
            Some(array) => array.region(bytes(end.origin.0), extent),
            None => Ok(end.pointer.region(end.origin.0, extent)),
        };
        copy(
            call,
            region(&self.to, to)?,
            region(&self.from, from)?,
            self.direction,
            stream,
        )
    }
}

/// Packed rows at `address`, in the shape of `other`.
fn shaped_like(other: Region, address: Address) -> Region {
    let [width, height, _] = other.extent;
    Region::pitched(address, width, width, height)
}

runtime!(
    fn cudaMallocArray(
        call: Call,
        out: Out<Address>,
        format: Option<&ChannelFormat>,
        width: u64,
        height: u64,
        flags: u32,
    ) -> Status {
        cudaMalloc3DArray(call, out, format, Extent([width, height, 0]), flags)
    }

    fn cudaMalloc3DArray(
        call: Call,
        out: Out<Address>,
        format: Option<&ChannelFormat>,
        extent: Extent,
        flags: u32,
    ) -> Status {
        const SURFACE_OR_GATHER: u32 = 2 | 8;
        if flags & !SURFACE_OR_GATHER != 0 {
            return Err(unsupported("layered, cubemap and sparse arrays"));
        }
        let (format, extent) = (*format.ok_or(Code::InvalidValue)?, extent.0);
        Code::InvalidValue.unless(extent[0] > 0 && extent.iter().all(|n| *n <= 1 << 17))?;
        out.check()?;
        let (width, height) = (extent[0] * format.size()?, extent[1].max(1));
        let (pitch, size) = pitched(width, height * extent[2].max(1))?;
        let mut session = call.session()?;
        let address = session.device.allocate(size, MemoryKind::Device)?;
        let memory = PitchedPointer {
            address,
            pitch,
            width,
            height,
        };
        let array = Array {
            memory,
            format,
            extent,
            flags,
        };
        session.state.arrays.insert(address, array);
        out.set(address)
    }

    fn cudaFreeArray(call: Call, array: Address) -> Status {
        let mut session = call.session()?;
        match session.state.arrays.remove(&array) {
            Some(_) => Ok(session.device.free(array)?),
            None => Code::InvalidResourceHandle.unless(array == 0),
        }
    }

    fn cudaArrayGetInfo(
        call: Call,
        format: Out<ChannelFormat>,
        extent: Out<Extent>,
        flags: Out<u32>,
        array: Address,
    ) -> Status {
        let array = call.session()?.array(array)?;
        format.offer(array.format);
        extent.offer(Extent(array.extent));
        flags.offer(array.flags);
        Ok(())
    }

    fn cudaGetChannelDesc(call: Call, out: Out<ChannelFormat>, array: Address) -> Status {
        out.set(call.session()?.array(array)?.format)
    }

    fn cudaMemcpy3D(call: Call, copy: Option<&BoxCopy>) -> Status {
        copy.ok_or(Code::InvalidValue)?.run(call, None)
    }

    fn cudaMemcpy3DAsync(call: Call, copy: Option<&BoxCopy>, stream: StreamName) -> Status {
        copy.ok_or(Code::InvalidValue)?.run(call, Some(stream))
    }

    fn cudaMemcpyToArray(
        call: Call,
        array: Address,
        x: u64,
        y: u64,
        from: Address,
        len: u64,
        direction: Direction,
    ) -> Status {
        let to = call.session()?.array(array)?.run(x, y, len)?;
        copy(call, to, shaped_like(to, from), direction, None)
    }

    fn cudaMemcpyFromArray(
        call: Call,
        to: Address,
        array: Address,
        x: u64,
        y: u64,
        len: u64,
        direction: Direction,
    ) -> Status {
        let from = call.session()?.array(array)?.run(x, y, len)?;
        copy(call, shaped_like(from, to), from, direction, None)
    }

    fn cudaMemcpy2DToArray(
        call: Call,
        array: Address,
        x: u64,
        y: u64,
        from: Address,
        pitch: u64,
        width: u64,
        height: u64,
        direction: Direction,
    ) -> Status {
        let to = call
            .session()?
            .array(array)?
            .region([x, y, 0], [width, height, 1])?;
        copy(
            call,
            to,
            Region::pitched(from, pitch, width, height),
            direction,
            None,
        )
    }

    fn cudaMemcpy2DFromArray(
        call: Call,
        to: Address,
        pitch: u64,
        array: Address,
        x: u64,
        y: u64,
        width: u64,
        height: u64,
        direction: Direction,
    ) -> Status {
        let from = call
            .session()?
            .array(array)?
            .region([x, y, 0], [width, height, 1])?;
        copy(
            call,
            Region::pitched(to, pitch, width, height),
            from,
            direction,
            None,
        )
    }
);
