//! How CUDA describes a texture, and texture objects.

use warpsim::device::{Region, TextureHandle};
use warpsim::exec::{AddressMode, Filter, TexelFormat, Texture};

use super::prelude::*;

/// `cudaChannelFormatDesc`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ChannelFormat {
    pub bits: [i32; 4],
    /// 0 for signed, 1 for unsigned and 2 for floating point.
    pub kind: i32,
}

impl ChannelFormat {
    fn decode(self) -> Result<(TexelFormat, u8)> {
        let channels = self.bits.iter().take_while(|b| **b == self.bits[0]).count();
        let regular = channels != 3 && self.bits[channels..].iter().all(|bits| *bits == 0);
        Code::InvalidChannelDescriptor.unless(regular)?;
        let format = match (self.kind, self.bits[0]) {
            (0, 8) => TexelFormat::S8,
            (0, 16) => TexelFormat::S16,
            (0, 32) => TexelFormat::S32,
            (1, 8) => TexelFormat::U8,
            (1, 16) => TexelFormat::U16,
            (1, 32) => TexelFormat::U32,
            (2, 16) => TexelFormat::F16,
            (2, 32) => TexelFormat::F32,
            (4.., _) => return Err(unsupported("packed and compressed channel formats")),
            _ => return Err(Code::InvalidChannelDescriptor.into()),
        };
        Ok((format, channels as u8))
    }

    /// The bytes of one texel.
    pub fn size(self) -> Result<u64> {
        Ok(u64::from(self.decode()?.1) * self.bits[0] as u64 / 8)
    }
}

/// The memory that a texture reads.
#[derive(Clone, Copy)]
pub enum Resource {
    /// A buffer and its size, which may go past the end of its allocation.
    Linear(Address, u64),
    /// Rows of texels: the address, width, height and pitch.
    Pitched(Address, u64, u64, u64),
    Array(Address),
}

/// How a texture is read: the start of `cudaTextureDesc`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Sampler {
    pub address_modes: [u32; 3],
    pub filter: u32,
    pub normalized_read: u32,
    pub srgb: i32,
    pub border: [f32; 4],
    pub normalized_coordinates: i32,
}

/// `cudaResourceDesc`, with its union laid out as its longest member.
#[repr(C)]
pub struct ResourceDescription {
    kind: u32,
    address: Address,
    format: ChannelFormat,
    width: u64,
    height: u64,
    pitch: u64,
}

impl Session {
    pub fn texture(
        &mut self,
        resource: Resource,
        format: ChannelFormat,
        sampler: Sampler,
    ) -> Result<Texture> {
        if sampler.srgb != 0 {
            return Err(unsupported("sRGB textures"));
        }
        let (address, size, pitch, format) = match resource {
            Resource::Linear(address, len) => {
                let address = self.device.device_address(address).unwrap_or(address);
                let whole = self.device.allocation(address).ok_or(Code::InvalidValue)?;
                let len = len.min(whole.address + whole.size - address);
                (address, [len / format.size()?, 1, 1], len, format)
            }
            Resource::Pitched(address, width, height, pitch) => {
                let bytes = width.saturating_mul(format.size()?);
                let rows = self.on_device(Region::pitched(address, pitch, bytes, height), true)?;
                let rows = rows
                    .filter(|rows| rows.bytes() > 0)
                    .ok_or(Code::InvalidValue)?;
                (rows.address, [width, height, 1], pitch, format)
            }
            Resource::Array(handle) => {
                let array = self.array(handle)?;
                (
                    handle,
                    array.extent.map(|n| n.max(1)),
                    array.memory.pitch,
                    array.format,
                )
            }
        };
        let is_small_integer = format.kind != 2 && format.bits[0] < 32;
        let (format, channels) = format.decode()?;
        let normalized_coordinates = sampler.normalized_coordinates != 0;
        let address_mode = sampler.address_modes.map(|mode| match mode {
            // Wrapping and mirroring exist only for normalized coordinates.
            0 if normalized_coordinates => AddressMode::Wrap,
            2 if normalized_coordinates => AddressMode::Mirror,
            3 => AddressMode::Border,
            _ => AddressMode::Clamp,
        });
        Ok(Texture {
            address,
            size: size.map(|texels| texels.try_into().unwrap_or(u32::MAX)),
            pitch,
            channels,
            format,
            linear_memory: matches!(resource, Resource::Linear(..)),
            normalized_read: sampler.normalized_read != 0 && is_small_integer,
            normalized_coordinates,
            filter: if sampler.filter == 0 {
                Filter::Point
            } else {
                Filter::Linear
            },
            address_mode,
            border: sampler.border,
        })
    }
}

runtime!(
    fn cudaCreateChannelDesc(
        _: Call,
        x: i32,
        y: i32,
        z: i32,
        w: i32,
        kind: i32,
    ) -> Plain<ChannelFormat> {
        let bits = [x, y, z, w];
        Plain(ChannelFormat { bits, kind })
    }

    #[doc(alias = "cudaCreateTextureObject_v2")]
    fn cudaCreateTextureObject(
        call: Call,
        out: Out<TextureHandle>,
        description: Option<&ResourceDescription>,
        sampler: Option<&Sampler>,
        view: Address,
    ) -> Status {
        let (described, sampler) = description.zip(sampler).ok_or(Code::InvalidValue)?;
        let ResourceDescription { address, width, .. } = *described;
        let resource = match described.kind {
            _ if view != 0 => return Err(unsupported("resource views of textures")),
            0 => Resource::Array(address),
            2 => Resource::Linear(address, width),
            3 => Resource::Pitched(address, width, described.height, described.pitch),
            _ => return Err(unsupported("mipmapped textures")),
        };
        out.check()?;
        let mut session = call.session()?;
        let texture = session.texture(resource, described.format, *sampler)?;
        out.set(session.device.create_texture(texture)?)
    }

    fn cudaDestroyTextureObject(call: Call, handle: TextureHandle) -> Status {
        let existed = call.session()?.device.unbind_texture(handle);
        Code::InvalidValue.unless(existed || handle.0 == 0)
    }
);
