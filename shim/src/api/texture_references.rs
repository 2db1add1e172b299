//! Texture references, as CUDA had them until 12. Their settings can change in any order, also
//! after binding, so a reference becomes a texture only when a kernel is launched.

use std::collections::{BTreeMap, BTreeSet};

use warpsim::device::{Module, TextureHandle};

use super::prelude::*;
use super::textures::{ChannelFormat, Resource, Sampler};
use crate::registry::{self, Kind};

/// The start of `textureReference`, a variable of the program's.
#[repr(C)]
struct HostReference {
    normalized_coordinates: i32,
    filter: u32,
    address_modes: [u32; 3],
    format: ChannelFormat,
    srgb: i32,
}

#[derive(Clone, Copy, Default)]
struct Reference {
    format: ChannelFormat,
    sampler: Sampler,
    resource: Option<Resource>,
    /// The program's [`HostReference`], which has the last word on the sampler.
    host: Option<Address>,
}

#[derive(Default)]
pub struct References {
    all: BTreeMap<TextureHandle, Reference>,
    bound: BTreeSet<TextureHandle>,
}

impl Session {
    /// Gives the device each bound reference as it stands now.
    pub fn capture_textures(&mut self) -> Status {
        for handle in self.state.references.bound.clone() {
            match self.capture(handle) {
                Ok(()) => {}
                // Its memory or its library is gone. That is the concern only of a kernel that
                // reads it, which faults.
                Err(failure) if failure.code != Code::NotSupported => self.bind(handle, None)?,
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    fn capture(&mut self, handle: TextureHandle) -> Status {
        let Reference {
            format,
            mut sampler,
            resource,
            host,
        } = *self.reference(handle)?;
        if let Some(host) = host {
            registry::symbol(host).ok_or(Code::InvalidTexture)?;
            // SAFETY: it is still registered, so its library is loaded.
            let host = unsafe { &*(host as *const HostReference) };
            sampler.normalized_coordinates = host.normalized_coordinates;
            sampler.address_modes = host.address_modes;
            (sampler.filter, sampler.srgb) = (host.filter, host.srgb);
        }
        let texture = self.texture(resource.ok_or(Code::InvalidTexture)?, format, sampler)?;
        Ok(self.device.bind_texture(handle, texture)?)
    }

    fn reference(&mut self, handle: TextureHandle) -> Result<&mut Reference> {
        let reference = self.state.references.all.get_mut(&handle);
        reference.ok_or(Code::InvalidResourceHandle.into())
    }

    fn named_reference(&mut self, module: Module, name: Text) -> Result<TextureHandle> {
        let handle = self.device.texture_reference(module, name.get()?)?;
        self.state.references.all.entry(handle).or_default();
        Ok(handle)
    }

    /// The reference behind a variable of the program's.
    fn host_reference(&mut self, host: Address) -> Result<TextureHandle> {
        let symbol = registry::symbol(host).ok_or(Code::InvalidTexture)?;
        let Kind::Texture { normalized_read } = symbol.kind else {
            return Err(Code::InvalidTexture.into());
        };
        let module = self.module_of(symbol)?;
        let handle = self.named_reference(module, symbol.name)?;
        let reference = self.reference(handle)?;
        reference.host = Some(host);
        reference.sampler.normalized_read = normalized_read.into();
        Ok(handle)
    }

    fn bind(&mut self, handle: TextureHandle, resource: Option<Resource>) -> Status {
        self.reference(handle)?.resource = resource;
        self.device.unbind_texture(handle);
        match resource {
            Some(_) => self.state.references.bound.insert(handle),
            None => self.state.references.bound.remove(&handle),
        };
        Ok(())
    }
}

fn bind_host(
    call: Call,
    host: Address,
    resource: Resource,
    format: Option<&ChannelFormat>,
) -> Status {
    let mut session = call.session()?;
    let handle = session.host_reference(host)?;
    session.reference(handle)?.format = *format.ok_or(Code::InvalidChannelDescriptor)?;
    session.bind(handle, Some(resource))?;
    session.capture(handle)
}

fn change(call: Call, handle: TextureHandle, edit: impl FnOnce(&mut Reference)) -> Status {
    call.session()?.reference(handle).map(edit)
}

// A texture can start at any address here, so the offset that a fetch must add is always 0.
runtime!(
    fn cudaBindTexture(
        call: Call,
        offset: Out<u64>,
        host: Address,
        address: Address,
        format: Option<&ChannelFormat>,
        len: u64,
    ) -> Status {
        offset.offer(0);
        bind_host(call, host, Resource::Linear(address, len), format)
    }

    fn cudaBindTexture2D(
        call: Call,
        offset: Out<u64>,
        host: Address,
        address: Address,
        format: Option<&ChannelFormat>,
        width: u64,
        height: u64,
        pitch: u64,
    ) -> Status {
        offset.offer(0);
        let resource = Resource::Pitched(address, width, height, pitch);
        bind_host(call, host, resource, format)
    }

    fn cudaBindTextureToArray(
        call: Call,
        host: Address,
        array: Address,
        format: Option<&ChannelFormat>,
    ) -> Status {
        bind_host(call, host, Resource::Array(array), format)
    }

    fn cudaUnbindTexture(call: Call, host: Address) -> Status {
        let mut session = call.session()?;
        let handle = session.host_reference(host)?;
        session.bind(handle, None)
    }

    fn cudaGetTextureAlignmentOffset(call: Call, out: Out<u64>, host: Address) -> Status {
        call.session()?.host_reference(host)?;
        out.set(0)
    }

    fn cudaGetTextureReference(call: Call, out: Out<Address>, host: Address) -> Status {
        call.session()?.host_reference(host)?;
        out.set(host)
    }
);

driver!(
    fn cuModuleGetTexRef(
        call: Call,
        out: Out<TextureHandle>,
        module: Module,
        name: Text,
    ) -> Status {
        out.set(call.session()?.named_reference(module, name)?)
    }

    fn cuTexRefSetAddress_v2(
        call: Call,
        offset: Out<u64>,
        handle: TextureHandle,
        address: Address,
        len: u64,
    ) -> Status {
        offset.offer(0);
        let resource = (address != 0).then_some(Resource::Linear(address, len));
        call.session()?.bind(handle, resource)
    }

    fn cuTexRefSetFormat(call: Call, handle: TextureHandle, format: u32, channels: i32) -> Status {
        let (kind, bits) = match format {
            0x01..=0x03 => (1, 8 << (format - 0x01)),
            0x08..=0x0a => (0, 8 << (format - 0x08)),
            0x10 | 0x20 => (2, format as i32),
            _ => return Err(unsupported(format!("texture format {format:#x}"))),
        };
        Code::InvalidValue.unless(matches!(channels, 1 | 2 | 4))?;
        let bits = [0, 1, 2, 3].map(|channel| if channel < channels { bits } else { 0 });
        change(call, handle, |r| r.format = ChannelFormat { bits, kind })
    }

    fn cuTexRefSetFlags(call: Call, handle: TextureHandle, flags: i32) -> Status {
        const READ_AS_INTEGER: i32 = 1;
        const NORMALIZED_COORDINATES: i32 = 2;
        const SRGB: i32 = 0x10;
        change(call, handle, |Reference { sampler, .. }| {
            sampler.normalized_read = (flags & READ_AS_INTEGER == 0).into();
            sampler.normalized_coordinates = flags & NORMALIZED_COORDINATES;
            sampler.srgb = flags & SRGB;
        })
    }

    fn cuTexRefSetFilterMode(call: Call, handle: TextureHandle, filter: u32) -> Status {
        change(call, handle, |r| r.sampler.filter = filter)
    }

    fn cuTexRefSetAddressMode(call: Call, handle: TextureHandle, axis: u32, mode: u32) -> Status {
        Code::InvalidValue.unless(axis < 3)?;
        change(call, handle, |r| {
            r.sampler.address_modes[axis as usize] = mode
        })
    }

    /// These matter only to mipmapped arrays, which cannot be created.
    #[doc(alias("cuTexRefSetMipmapFilterMode", "cuTexRefSetMipmapLevelBias"))]
    #[doc(alias = "cuTexRefSetMipmapLevelClamp")]
    fn cuTexRefSetMaxAnisotropy(call: Call, handle: TextureHandle) -> Status {
        change(call, handle, |_| ())
    }
);
