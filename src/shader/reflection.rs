//! What a shader declares and uses, from one parse and one validation.

use wgpu::naga::valid::{
    Capabilities, GlobalUse, ModuleInfo, ValidationError, ValidationFlags, Validator,
};
use wgpu::naga::{self, AddressSpace, GlobalVariable, Handle, StorageAccess, WithSpan};

/// A valid module, and its interface to the host.
#[derive(Clone, Debug)]
pub struct Reflection {
    module: naga::Module,
    /// Every binding in the order of its group and number, used or not, and then the immediates.
    pub(crate) variables: Vec<Variable>,
    /// The compute entry points.
    pub entry_points: Vec<EntryPoint>,
}

/// A global variable that the host supplies.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub kind: VariableKind,
    /// With one element in a runtime-sized array.
    pub min_bytes: u32,
    pub ty: Handle<naga::Type>,
    /// Handles are in the order of declaration.
    pub handle: Handle<GlobalVariable>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum VariableKind {
    Uniform,
    Storage {
        read_only: bool,
    },
    Texture {
        dimension: naga::ImageDimension,
        class: naga::ImageClass,
    },
    /// A sampler, or another handle that is not a texture.
    Opaque,
    Immediate,
}

#[derive(Clone, Debug)]
pub struct EntryPoint {
    pub name: String,
    pub workgroup_size: [u32; 3],
    pub workgroup_bytes: u32,
    pub immediate_bytes: u32,
    /// For each of the module's variables.
    access: Vec<Access>,
}

/// What an entry point does with a variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access(GlobalUse);

impl Access {
    /// Asking for an array's length is a use too.
    pub(crate) fn is_used(self) -> bool {
        !self.0.is_empty()
    }

    pub(crate) fn reads(self) -> bool {
        self.0.contains(GlobalUse::READ)
    }

    pub(crate) fn writes(self) -> bool {
        self.0.intersects(GlobalUse::WRITE | GlobalUse::ATOMIC)
    }

    pub(crate) fn is_atomic(self) -> bool {
        self.0.contains(GlobalUse::ATOMIC)
    }
}

impl Reflection {
    /// Accepts every optional feature; the device refuses those that it lacks.
    pub(crate) fn of(module: naga::Module) -> Result<Self, Box<WithSpan<ValidationError>>> {
        let info = validate(&module, Capabilities::all())?;
        let variables = variables(&module);
        let entry_points = entry_points(&module, &info, &variables);
        Ok(Self { module, variables, entry_points })
    }

    pub fn module(&self) -> &naga::Module {
        &self.module
    }

    pub(crate) fn entry_point(&self, name: &str) -> Option<&EntryPoint> {
        self.entry_points.iter().find(|entry| entry.name == name)
    }

    /// The variables that a pass binds a resource to, in order.
    pub(crate) fn bindings(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(|variable| variable.kind != VariableKind::Immediate)
    }

    /// Each variable, with what `entry` does to it.
    pub(crate) fn accesses<'r>(
        &'r self,
        entry: &'r EntryPoint,
    ) -> impl Iterator<Item = (&'r Variable, Access)> {
        self.variables.iter().zip(entry.access.iter().copied())
    }

    /// Whether the module is invalid without an optional feature.
    pub(crate) fn needs(&self, feature: Capabilities) -> bool {
        validate(&self.module, Capabilities::all() - feature).is_err()
    }

    /// The module with its bindings renumbered from zero in one group, as a pass binds them.
    pub(crate) fn into_single_group(mut self) -> naga::Module {
        for (binding, variable) in (0..).zip(&self.variables) {
            if let Some(place) = &mut self.module.global_variables[variable.handle].binding {
                *place = naga::ResourceBinding { group: 0, binding };
            }
        }
        self.module
    }
}

fn validate(
    module: &naga::Module,
    features: Capabilities,
) -> Result<ModuleInfo, Box<WithSpan<ValidationError>>> {
    Ok(Validator::new(ValidationFlags::all(), features).validate(module)?)
}

fn bytes_of(module: &naga::Module, global: &GlobalVariable) -> u32 {
    module.types[global.ty].inner.size(module.to_ctx())
}

fn variables(module: &naga::Module) -> Vec<Variable> {
    let mut globals: Vec<_> = module.global_variables.iter().collect();
    globals
        .retain(|(_, global)| global.binding.is_some() || global.space == AddressSpace::Immediate);
    globals.sort_by_key(|(_, global)| (global.binding.is_none(), global.binding));
    let describe = |(handle, global): (_, &GlobalVariable)| Variable {
        name: global.name.clone().unwrap_or_default(),
        kind: match (global.space, &module.types[global.ty].inner) {
            (AddressSpace::Uniform, _) => VariableKind::Uniform,
            (AddressSpace::Immediate, _) => VariableKind::Immediate,
            (AddressSpace::Storage { access }, _) => {
                VariableKind::Storage { read_only: !access.contains(StorageAccess::STORE) }
            }
            (_, &naga::TypeInner::Image { dim, class, .. }) => {
                VariableKind::Texture { dimension: dim, class }
            }
            _ => VariableKind::Opaque,
        },
        min_bytes: bytes_of(module, global),
        ty: global.ty,
        handle,
    };
    globals.into_iter().map(describe).collect()
}

fn entry_points(
    module: &naga::Module,
    info: &ModuleInfo,
    variables: &[Variable],
) -> Vec<EntryPoint> {
    let describe = |(index, entry): (usize, &naga::EntryPoint)| {
        let usage = info.get_entry_point(index);
        let bytes_in = |space| {
            let globals = module.global_variables.iter();
            globals
                .filter(|(handle, global)| global.space == space && !usage[*handle].is_empty())
                .map(|(_, global)| bytes_of(module, global))
                .fold(0, u32::saturating_add)
        };
        EntryPoint {
            name: entry.name.clone(),
            workgroup_size: entry.workgroup_size,
            workgroup_bytes: bytes_in(AddressSpace::WorkGroup),
            immediate_bytes: bytes_in(AddressSpace::Immediate),
            access: variables.iter().map(|variable| Access(usage[variable.handle])).collect(),
        }
    };
    let all = module.entry_points.iter().enumerate();
    all.filter(|(_, entry)| entry.stage == naga::ShaderStage::Compute).map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reflection() -> Reflection {
        let source = "
            var<immediate> scale: vec2f;
            @group(1) @binding(0) var<storage, read_write> sums: array<atomic<u32>>;
            @group(0) @binding(7) var<storage> values: array<f32>;
            @group(0) @binding(2) var<uniform> spare: vec4f;
            var<workgroup> tile: array<f32, 64>;
            @compute @workgroup_size(8, 4) fn main() {
                tile[0] = values[0] * scale.x;
                atomicAdd(&sums[0], u32(tile[1]));
            }
            @compute @workgroup_size(1) fn idle() {}
            @fragment fn paint() {}";
        Reflection::of(naga::front::wgsl::parse_str(source).unwrap()).unwrap()
    }

    #[test]
    fn variables_come_in_binding_order_with_their_access() {
        let reflection = reflection();
        let accesses = reflection.accesses(reflection.entry_point("main").unwrap());
        let found: Vec<_> = accesses
            .map(|(variable, access)| (&*variable.name, access.is_used(), access.writes()))
            .collect();
        let expected = [
            ("spare", false, false),
            ("values", true, false),
            ("sums", true, true),
            ("scale", true, false),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn an_entry_point_counts_only_the_memory_that_it_uses() {
        let sizes = |entry: EntryPoint| {
            (entry.workgroup_size, entry.workgroup_bytes, entry.immediate_bytes)
        };
        let found: Vec<_> = reflection().entry_points.into_iter().map(sizes).collect();
        assert_eq!(found, [([8, 4, 1], 256, 8), ([1, 1, 1], 0, 0)]);
    }

    #[test]
    fn bindings_are_renumbered_into_one_group() {
        let module = reflection().into_single_group();
        let places = module.global_variables.iter().filter_map(|(_, global)| global.binding);
        let places: Vec<_> = places.map(|place| (place.group, place.binding)).collect();
        assert_eq!(places, [(0, 2), (0, 1), (0, 0)]);
    }
}
