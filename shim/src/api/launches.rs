//! Every way to launch a kernel, from CUDA 9's argument stack to launch attributes.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use warpsim::device::{Arguments, Error, LaunchConfig};

use super::prelude::*;
use super::streams::StreamName;
use crate::ffi::host_slice;
use crate::status::Failure;

/// `dim3`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dim3([u32; 3]);

/// The start of `cudaLaunchConfig_t`, and what `<<<...>>>` holds.
#[derive(Clone, Copy)]
#[repr(C)]
struct Shape {
    grid: Dim3,
    block: Dim3,
    shared: u64,
    stream: StreamName,
}

/// `cudaLaunchConfig_t`, and `CUlaunchConfig`, whose `shared` has only its lower half.
#[repr(C)]
pub struct Extended {
    shape: Shape,
    attributes: Address,
    count: u32,
}

/// `cudaLaunchAttribute`.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

impl Extended {
    /// Applies the attributes, and says whether they ask for a cooperative launch.
    fn is_cooperative(&self) -> Result<bool> {
        // SAFETY: the program passes `count` attributes.
        let all = unsafe { host_slice::<Attribute>(self.attributes, self.count as usize) }?;
        all.iter()
            .try_fold(false, |cooperative, Attribute { id, value, .. }| match id {
                2 => Ok(value[0] != 0),
                4 if value[..3] == [1; 3] => Ok(cooperative),
                // Hints about caches, waiting, scheduling, overlap and priority.
                0 | 1 | 3 | 5 | 6 | 8..=10 | 14 => Ok(cooperative),
                4 | 11 => Err(unsupported("thread block clusters")),
                _ => Err(unsupported(format!("launch attribute {id}"))),
            })
    }
}

/// A launch that is about to be made, with the arguments that CUDA 9 has set up so far.
type Configured = (Shape, Vec<u8>);

// The arguments of one launch may hold another, so these form a stack. It has no destructor, so
// that exit handlers can launch.
thread_local! {
    static CONFIGURED: ManuallyDrop<RefCell<Vec<Configured>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn pop() -> Result<Configured> {
    let top = CONFIGURED.with(|stack| stack.borrow_mut().pop());
    top.ok_or(Code::MissingConfiguration.into())
}

fn launch(
    call: Call,
    kernel: Address,
    shape: Shape,
    cooperative: bool,
    arguments: Arguments,
) -> Status {
    let mut session = call.session()?;
    let function = session.function(kernel)?;
    session.capture_textures()?;
    let config = LaunchConfig {
        grid: shape.grid.0,
        block: shape.block.0,
        dynamic_shared: shape.shared.try_into().unwrap_or(u32::MAX),
        stream: session.stream(call, shape.stream),
        cooperative,
    };
    (session.device.launch(function, config, arguments)).map_err(Failure::quiet)
}

/// Launches with an array of pointers, one to each argument.
fn launch_each(
    call: Call,
    kernel: Address,
    shape: Shape,
    cooperative: bool,
    pointers: Address,
) -> Status {
    let fetch = |index: usize, slot: &mut [u8]| {
        // SAFETY: the array has a pointer for each parameter, to a value of that parameter's size.
        let bytes = unsafe {
            host_slice(pointers, index + 1).and_then(|all| host_slice(all[index], slot.len()))
        };
        let missing = |_| Error::InvalidValue(format!("its argument {index} is missing"));
        slot.copy_from_slice(bytes.map_err(missing)?);
        Ok(())
    };
    launch(call, kernel, shape, cooperative, Arguments::Fetch(&fetch))
}

/// Launches with the driver's two ways to pass arguments: `pointers`, or one buffer in `extra`.
fn launch_either(
    call: Call,
    kernel: Address,
    shape: Shape,
    cooperative: bool,
    pointers: Address,
    extra: Address,
) -> Status {
    if extra == 0 {
        return launch_each(call, kernel, shape, cooperative, pointers);
    }
    let (mut buffer, mut len, mut pair) = (0, 0, extra as *const Address);
    // SAFETY: `extra` is pairs of a key and a value, up to a null key. The value of key 1 is the
    // buffer, and that of key 2 points to its size.
    let packed = unsafe {
        while *pair != 0 {
            match *pair {
                1 => buffer = *pair.add(1),
                2 => len = host_slice::<usize>(*pair.add(1), 1)?[0],
                _ => return Err(Code::InvalidValue.into()),
            }
            pair = pair.add(2);
        }
        host_slice(buffer, len)?
    };
    launch(call, kernel, shape, cooperative, Arguments::Packed(packed))
}

runtime!(
    #[doc(alias = "cudaConfigureCall")]
    fn __cudaPushCallConfiguration(
        _: Call,
        grid: Dim3,
        block: Dim3,
        shared: u64,
        stream: StreamName,
    ) -> Status {
        let shape = Shape {
            grid,
            block,
            shared,
            stream,
        };
        CONFIGURED.with(|stack| stack.borrow_mut().push((shape, Vec::new())));
        Ok(())
    }

    fn __cudaPopCallConfiguration(
        _: Call,
        grid: Out<Dim3>,
        block: Out<Dim3>,
        shared: Out<u64>,
        stream: Out<StreamName>,
    ) -> Status {
        let (shape, _) = pop()?;
        grid.set(shape.grid)?;
        block.set(shape.block)?;
        shared.set(shape.shared)?;
        stream.set(shape.stream)
    }

    fn cudaSetupArgument(_: Call, argument: Address, len: usize, offset: usize) -> Status {
        const MOST_BYTES: usize = 4096;
        Code::InvalidValue.unless(offset.saturating_add(len) <= MOST_BYTES)?;
        // SAFETY: the program passes `len` bytes.
        let argument = unsafe { host_slice(argument, len) }?;
        CONFIGURED.with(|stack| {
            let mut stack = stack.borrow_mut();
            let (_, packed) = stack.last_mut().ok_or(Code::MissingConfiguration)?;
            packed.resize(packed.len().max(offset + len), 0);
            packed[offset..offset + len].copy_from_slice(argument);
            Ok(())
        })
    }

    fn cudaLaunch(call: Call, kernel: Address) -> Status {
        let (shape, packed) = pop()?;
        launch(call, kernel, shape, false, Arguments::Packed(&packed))
    }

    #[doc(alias = "__cudaLaunchKernel")]
    fn cudaLaunchKernel(
        call: Call,
        kernel: Address,
        grid: Dim3,
        block: Dim3,
        pointers: Address,
        shared: u64,
        stream: StreamName,
    ) -> Status {
        launch_each(
            call,
            kernel,
            Shape {
                grid,
                block,
                shared,
                stream,
            },
            false,
            pointers,
        )
    }

    fn cudaLaunchCooperativeKernel(
        call: Call,
        kernel: Address,
        grid: Dim3,
        block: Dim3,
        pointers: Address,
        shared: u64,
        stream: StreamName,
    ) -> Status {
        launch_each(
            call,
            kernel,
            Shape {
                grid,
                block,
                shared,
                stream,
            },
            true,
            pointers,
        )
    }

    fn cudaLaunchKernelExC(
        call: Call,
        config: Option<&Extended>,
        kernel: Address,
        pointers: Address,
    ) -> Status {
        let config = config.ok_or(Code::InvalidValue)?;
        launch_each(
            call,
            kernel,
            config.shape,
            config.is_cooperative()?,
            pointers,
        )
    }
);

driver!(
    fn cuLaunchKernel(
        call: Call,
        kernel: Address,
        gx: u32,
        gy: u32,
        gz: u32,
        bx: u32,
        by: u32,
        bz: u32,
        shared: u32,
        stream: StreamName,
        pointers: Address,
        extra: Address,
    ) -> Status {
        let (grid, block, shared) = (Dim3([gx, gy, gz]), Dim3([bx, by, bz]), shared.into());
        launch_either(
            call,
            kernel,
            Shape {
                grid,
                block,
                shared,
                stream,
            },
            false,
            pointers,
            extra,
        )
    }

    fn cuLaunchCooperativeKernel(
        call: Call,
        kernel: Address,
        gx: u32,
        gy: u32,
        gz: u32,
        bx: u32,
        by: u32,
        bz: u32,
        shared: u32,
        stream: StreamName,
        pointers: Address,
    ) -> Status {
        let (grid, block, shared) = (Dim3([gx, gy, gz]), Dim3([bx, by, bz]), shared.into());
        launch_each(
            call,
            kernel,
            Shape {
                grid,
                block,
                shared,
                stream,
            },
            true,
            pointers,
        )
    }

    fn cuLaunchKernelEx(
        call: Call,
        config: Option<&Extended>,
        kernel: Address,
        pointers: Address,
        extra: Address,
    ) -> Status {
        let config = config.ok_or(Code::InvalidValue)?;
        let mut shape = config.shape;
        shape.shared &= u64::from(u32::MAX);
        launch_either(
            call,
            kernel,
            shape,
            config.is_cooperative()?,
            pointers,
            extra,
        )
    }
);
