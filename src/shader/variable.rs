//! The variables that a shader's host supplies, and what kind of resource each takes.

use wgpu::naga::{self, AddressSpace, GlobalVariable, Handle, StorageAccess};

/// A global variable that the host supplies.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub kind: VariableKind,
    /// Other names and types under which SPIR-V declares the same binding.
    pub aliases: Vec<(String, Handle<naga::Type>)>,
    pub ty: Handle<naga::Type>,
    /// Handles are in the order of declaration.
    pub handle: Handle<GlobalVariable>,
}

impl Variable {
    /// Its own name and type, then its aliases.
    pub(crate) fn names(&self) -> impl Iterator<Item = (&String, Handle<naga::Type>)> {
        let aliases = self.aliases.iter().map(|(name, ty)| (name, *ty));
        std::iter::once((&self.name, self.ty)).chain(aliases)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum VariableKind {
    Uniform,
    Storage {
        read_only: bool,
    },
    Texture {
        dimension: wgpu::TextureViewDimension,
        class: TextureClass,
    },
    Sampler {
        compares: bool,
    },
    Immediate,
    /// What no dispatch list can bind, such as an array of bindings or a multisampled texture.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TextureClass {
    Sampled(wgpu::TextureSampleType),
    /// SPIR-V may leave the format open.
    Storage {
        format: Option<wgpu::TextureFormat>,
        access: wgpu::StorageTextureAccess,
    },
}

impl TextureClass {
    pub(super) fn sampled(kind: naga::ScalarKind) -> Self {
        Self::Sampled(match kind {
            naga::ScalarKind::Sint => wgpu::TextureSampleType::Sint,
            naga::ScalarKind::Uint => wgpu::TextureSampleType::Uint,
            _ => wgpu::TextureSampleType::Float { filterable: true },
        })
    }

    pub(super) fn storage(format: Option<wgpu::TextureFormat>, access: StorageAccess) -> Self {
        use wgpu::StorageTextureAccess::{Atomic, ReadOnly, ReadWrite, WriteOnly};
        let access = match access {
            _ if access.contains(StorageAccess::ATOMIC) => Atomic,
            _ if !access.contains(StorageAccess::STORE) => ReadOnly,
            StorageAccess::STORE => WriteOnly,
            _ => ReadWrite,
        };
        Self::Storage { format, access }
    }
}

pub(super) fn view_dimension(
    dimension: naga::ImageDimension,
    is_array: bool,
) -> Option<wgpu::TextureViewDimension> {
    use naga::ImageDimension::{Cube, D1, D2, D3};
    use wgpu::TextureViewDimension as View;
    match (dimension, is_array) {
        (D1, false) => Some(View::D1),
        (D2, false) => Some(View::D2),
        (D2, true) => Some(View::D2Array),
        (D3, false) => Some(View::D3),
        (Cube, false) => Some(View::Cube),
        (Cube, true) => Some(View::CubeArray),
        (D1 | D3, true) => None,
    }
}

fn texture_class(class: naga::ImageClass) -> Option<TextureClass> {
    match class {
        naga::ImageClass::Sampled { kind, multi: false } => Some(TextureClass::sampled(kind)),
        naga::ImageClass::Depth { multi: false } => {
            Some(TextureClass::Sampled(wgpu::TextureSampleType::Depth))
        }
        naga::ImageClass::Storage { format, access } => {
            let format = wgpu_naga_bridge::map_storage_format_from_naga(format);
            Some(TextureClass::storage(Some(format), access))
        }
        _ => None,
    }
}

pub(super) fn variables(module: &naga::Module) -> Vec<Variable> {
    let mut globals: Vec<_> = module.global_variables.iter().collect();
    globals
        .retain(|(_, global)| global.binding.is_some() || global.space == AddressSpace::Immediate);
    globals.sort_by_key(|(_, global)| (global.binding.is_none(), global.binding));
    let describe = |(handle, global): (_, &GlobalVariable)| Variable {
        name: global.name.clone().unwrap_or_default(),
        kind: match (global.space, &module.types[global.ty].inner) {
            (_, naga::TypeInner::BindingArray { .. }) => VariableKind::Opaque,
            (AddressSpace::Uniform, _) => VariableKind::Uniform,
            (AddressSpace::Immediate, _) => VariableKind::Immediate,
            (AddressSpace::Storage { access }, _) => {
                VariableKind::Storage { read_only: !access.contains(StorageAccess::STORE) }
            }
            (_, &naga::TypeInner::Image { dim, arrayed, class }) => {
                let texture = view_dimension(dim, arrayed).zip(texture_class(class));
                let kind = |(dimension, class)| VariableKind::Texture { dimension, class };
                texture.map_or(VariableKind::Opaque, kind)
            }
            (_, &naga::TypeInner::Sampler { comparison }) => {
                VariableKind::Sampler { compares: comparison }
            }
            _ => VariableKind::Opaque,
        },
        aliases: Vec::new(),
        ty: global.ty,
        handle,
    };
    globals.into_iter().map(describe).collect()
}
