//! What each texture handle reads. A launch keeps the table as it was when it was submitted.

use std::sync::Arc;

use super::{Device, Result, TextureHandle};
use crate::exec::Texture;

impl Device {
    /// Creates a texture object, which a kernel receives as an argument.
    pub fn create_texture(&mut self, texture: Texture) -> Result<TextureHandle> {
        let handle = TextureHandle(self.handles.next());
        self.bind_texture(handle, texture).map(|()| handle)
    }

    /// Makes `handle` read `texture` in later launches.
    pub fn bind_texture(&mut self, handle: TextureHandle, texture: Texture) -> Result<()> {
        self.keep_promise(texture.address)?;
        Arc::make_mut(&mut self.textures).insert(handle.0, texture);
        Ok(())
    }

    /// Unbinds a reference or destroys an object, and says whether there was one.
    pub fn unbind_texture(&mut self, handle: TextureHandle) -> bool {
        self.textures.contains_key(&handle.0)
            && Arc::make_mut(&mut self.textures)
                .remove(&handle.0)
                .is_some()
    }
}
