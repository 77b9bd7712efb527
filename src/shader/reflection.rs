//! What a shader declares and uses, from one parse and one validation.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use wgpu::naga::valid::{
    Capabilities, GlobalUse, ModuleInfo, ValidationError, ValidationFlags, Validator,
};
use wgpu::naga::{self, AddressSpace, GlobalVariable, WithSpan};

use super::spirv::Spirv;
use super::variable::{Variable, VariableKind, variables};

/// A valid module, and its interface to the host.
#[derive(Clone, Debug)]
pub struct Reflection {
    /// Of SPIR-V, this has only the variables and their types.
    pub(super) module: naga::Module,
    pub(super) spirv: Option<Spirv>,
    /// Every binding in the order of its group and number, used or not, and then the immediates.
    pub(crate) variables: Vec<Variable>,
    /// The compute entry points.
    pub entry_points: Vec<EntryPoint>,
    pub(super) matrices: Vec<Matrix>,
    pub(super) simulated: OnceLock<Result<naga::Module, String>>,
}

#[derive(Clone, Debug)]
pub struct EntryPoint {
    pub name: String,
    pub workgroup_size: [u32; 3],
    pub workgroup_bytes: u32,
    pub immediate_bytes: u32,
    /// For each of the module's variables.
    pub(super) access: Vec<Access>,
}

/// The type of a cooperative matrix.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Matrix {
    /// 0 and 1 for the factors, and 2 for the accumulator.
    pub role: usize,
    /// Rows, then columns.
    pub sides: [u32; 2],
    pub scalar: naga::Scalar,
}

/// What an entry point does with a variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access(pub(super) GlobalUse);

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
        let matrices = matrices(&module, &info);
        Ok(Self {
            module,
            spirv: None,
            variables,
            entry_points,
            matrices,
            simulated: OnceLock::new(),
        })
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

    /// The same with one entry point, and only what that uses.
    pub(crate) fn narrowed_to(&self, entry: &EntryPoint) -> Result<Self> {
        if self.spirv.is_some() {
            let used = self.accesses(entry).filter(|(_, access)| access.is_used());
            let (variables, access) =
                used.map(|(variable, access)| (variable.clone(), access)).unzip();
            let entry_points = vec![EntryPoint { access, ..entry.clone() }];
            return Ok(Self {
                variables,
                entry_points,
                simulated: OnceLock::new(),
                ..self.clone()
            });
        }
        let mut module = self.module.clone();
        module.entry_points.retain(|known| known.name == entry.name);
        naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
        Self::of(module).map_err(|error| anyhow!(error.into_inner()))
    }

    /// The features beyond `offered` that the module cannot do without.
    pub(crate) fn missing_features(&self, offered: Capabilities) -> Capabilities {
        match &self.spirv {
            Some(spirv) => spirv.features() - offered,
            None if validate(&self.module, offered).is_ok() => Capabilities::empty(),
            None => {
                let is_needed = |feature: &Capabilities| {
                    validate(&self.module, Capabilities::all() - *feature).is_err()
                };
                (Capabilities::all() - offered).iter().filter(is_needed).collect()
            }
        }
    }

    pub(crate) fn matrices(&self) -> Vec<Matrix> {
        self.spirv.as_ref().map_or_else(|| self.matrices.clone(), Spirv::matrices)
    }

    pub(crate) fn is_spirv(&self) -> bool {
        self.spirv.is_some()
    }

    /// The words of a shader that came as SPIR-V, with the bindings as a pass binds them.
    pub(crate) fn spirv(&self) -> Option<Vec<u32>> {
        Some(self.spirv.as_ref()?.in_one_group(&self.places()).words())
    }

    fn places(&self) -> Vec<naga::ResourceBinding> {
        self.bindings()
            .filter_map(|known| self.module.global_variables[known.handle].binding)
            .collect()
    }

    /// The module that the simulator runs, with its bindings as a pass binds them.
    pub(crate) fn simulated_module(&self) -> Result<&naga::Module> {
        let translate = || match &self.spirv {
            Some(spirv) => spirv.in_one_group(&self.places()).for_simulator(),
            None => self.module_in_one_group(),
        };
        let module =
            self.simulated.get_or_init(|| translate().map_err(|error| format!("{error:#}")));
        module.as_ref().map_err(|why| anyhow!(why.clone()))
    }

    /// The module with its bindings renumbered from zero in one group, as a pass binds them.
    pub(crate) fn module_in_one_group(&self) -> Result<naga::Module> {
        if let Some(words) = self.spirv() {
            return super::spirv::translate(&words);
        }
        let mut module = self.module.clone();
        for (binding, variable) in (0..).zip(&self.variables) {
            if let Some(place) = &mut module.global_variables[variable.handle].binding {
                *place = naga::ResourceBinding { group: 0, binding };
            }
        }
        Ok(module)
    }
}

fn validate(
    module: &naga::Module,
    features: Capabilities,
) -> Result<ModuleInfo, Box<WithSpan<ValidationError>>> {
    Ok(Validator::new(ValidationFlags::all(), features).validate(module)?)
}

/// The type of a matrix that no variable holds is known only from its expression.
fn matrices(module: &naga::Module, info: &ModuleInfo) -> Vec<Matrix> {
    let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let entries = module
        .entry_points
        .iter()
        .enumerate()
        .map(|(index, entry)| (&entry.function, info.get_entry_point(index)));
    let types = functions.chain(entries).flat_map(|(function, info)| {
        function
            .expressions
            .iter()
            .map(move |(handle, _)| info[handle].ty.inner_with(&module.types))
    });
    let describe = |ty: &naga::TypeInner| match *ty {
        naga::TypeInner::CooperativeMatrix { columns, rows, scalar, role } => {
            Some(Matrix { role: role as usize, sides: [rows as u32, columns as u32], scalar })
        }
        _ => None,
    };
    let mut matrices = Vec::from_iter(types.filter_map(describe));
    matrices.dedup();
    matrices
}

fn bytes_of(module: &naga::Module, global: &GlobalVariable) -> u32 {
    module.types[global.ty].inner.size(module.to_ctx())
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
        let module = reflection().module_in_one_group().unwrap();
        let places = module.global_variables.iter().filter_map(|(_, global)| global.binding);
        let places: Vec<_> = places.map(|place| (place.group, place.binding)).collect();
        assert_eq!(places, [(0, 2), (0, 1), (0, 0)]);
    }
}
