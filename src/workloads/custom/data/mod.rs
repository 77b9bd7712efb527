//! What bindings hold: types, layouts, and the numbers that a spec or a file gives them.

mod contents;
mod export;
mod fill;
mod layout;
mod pack;
mod texture;

pub(crate) use contents::{Contents, InputCache, Request, Storage};
pub(crate) use layout::{BufferLayout, Field, Numbers};
pub(crate) use texture::{TextureUse, channels_of, sides_of};

pub(crate) use crate::gpu::number::Number;
