//! What a SPIR-V module's entry points bind, and what they do with it.

use std::collections::HashMap;

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};
use wgpu::naga::valid::GlobalUse;
use wgpu::naga::{self, StorageAccess};

use super::Spirv;
use super::index::Index;
use super::types::Types;
use crate::shader::{Access, EntryPoint, Reflection, TextureClass, Variable, VariableKind};

/// By the variable's id.
type Uses = HashMap<u32, GlobalUse>;

impl Spirv {
    pub(crate) fn reflect(&self) -> Result<Reflection> {
        self.ensure_capabilities()?;
        let index = &Index::of(&self.0);
        let compute = |entry: &Instruction| match &entry.operands[..] {
            [
                Operand::ExecutionModel(ExecutionModel::GLCompute),
                Operand::IdRef(id),
                Operand::LiteralString(name),
                ..,
            ] => Some((*id, name.clone(), uses_of(index, *id))),
            _ => None,
        };
        let entries: Vec<_> = self.0.entry_points.iter().filter_map(compute).collect();
        let (mut types, mut module) =
            (Types { index, arena: Default::default() }, naga::Module::default());
        // Each binding, with the ids and the size of the variables that are declared at it.
        let mut bound = IndexMap::<_, (Variable, Vec<u32>, u32)>::new();
        let mut shared = Vec::new();
        for (id, class, ty) in index.variables() {
            let (converted, binding) = (types.convert(ty, (ty, None)), index.binding(id));
            if class == StorageClass::Workgroup {
                shared.extend(converted.map(|(_, bytes)| (id, bytes)));
            }
            if binding.is_none() && class != StorageClass::PushConstant {
                continue;
            }
            let used = entries.iter().filter_map(|(.., uses)| uses.get(&id).copied()).collect();
            let kind = kind_of(&types, class, ty, used, converted.is_some());
            let (handle, bytes) = converted
                .unwrap_or_else(|| types.add(naga::TypeInner::Scalar(naga::Scalar::U32), 0));
            let name = name_of(index, id, ty);
            let (variable, ids, _) =
                bound.entry((binding.is_none(), binding)).or_insert_with(|| {
                    let global = naga::GlobalVariable {
                        name: Some(name.clone()),
                        space: naga::AddressSpace::Handle,
                        binding,
                        ty: handle,
                        init: None,
                        memory_decorations: Default::default(),
                    };
                    let global = module.global_variables.append(global, naga::Span::UNDEFINED);
                    let name = name.clone();
                    (
                        Variable { name, kind, aliases: Vec::new(), ty: handle, handle: global },
                        Vec::new(),
                        bytes,
                    )
                });
            variable.aliases.extend((!ids.is_empty()).then_some((name, handle)));
            if kind == (VariableKind::Storage { read_only: false }) {
                variable.kind = kind;
            }
            ids.push(id);
        }
        bound.sort_keys();
        let describe = |(id, name, uses): &(u32, String, Uses)| {
            let access =
                |ids: &[u32]| Access(ids.iter().filter_map(|id| uses.get(id).copied()).collect());
            let immediates = bound.get(&(true, None)).filter(|(_, ids, _)| access(ids).is_used());
            let shared = shared.iter().filter(|(id, _)| uses.contains_key(id));
            Ok(EntryPoint {
                name: name.clone(),
                workgroup_size: workgroup_size(index, *id).with_context(|| {
                    format!("the workgroup size of {name} cannot be worked out")
                })?,
                workgroup_bytes: shared.map(|(_, bytes)| *bytes).fold(0, u32::saturating_add),
                immediate_bytes: immediates.map_or(0, |(.., bytes)| bytes.next_multiple_of(4)),
                access: bound.values().map(|(_, ids, _)| access(ids)).collect(),
            })
        };
        let entry_points = entries.iter().map(describe).collect::<Result<_>>()?;
        module.types = types.arena;
        let variables = bound.into_values().map(|(variable, ..)| variable).collect();
        Ok(Reflection {
            simulated: Default::default(),
            matrices: Vec::new(),
            module,
            spirv: Some(self.clone()),
            variables,
            entry_points,
        })
    }
}

fn kind_of(
    types: &Types<'_>,
    class: StorageClass,
    ty: u32,
    used: GlobalUse,
    is_data: bool,
) -> VariableKind {
    let has = |decoration| types.index.decoration((ty, None), decoration).is_some();
    let (used, read_only) = (Access(used), !Access(used).writes());
    match class {
        StorageClass::UniformConstant => {
            let mut access = StorageAccess::empty();
            access.set(StorageAccess::LOAD, used.reads());
            access.set(StorageAccess::STORE, used.writes());
            types.handle(ty, access).unwrap_or(VariableKind::Opaque)
        }
        _ if !is_data || !has(Decoration::Block) && !has(Decoration::BufferBlock) => {
            VariableKind::Opaque
        }
        StorageClass::PushConstant => VariableKind::Immediate,
        StorageClass::Uniform if has(Decoration::Block) => VariableKind::Uniform,
        _ => VariableKind::Storage { read_only },
    }
}

/// A block with no instance name goes by its only member's, or else by its own.
fn name_of(index: &Index<'_>, id: u32, ty: u32) -> String {
    let only_member = index.member_name(ty, 0).filter(|_| index.member_name(ty, 1).is_none());
    let name = index.name(id).or(only_member).or(index.name(ty));
    name.map_or_else(|| index.place_name(id), String::from)
}

fn workgroup_size(index: &Index<'_>, entry: u32) -> Option<[u32; 3]> {
    let built_in = Operand::BuiltIn(BuiltIn::WorkgroupSize);
    let constant = index.module.types_global_values.iter().find(|global| {
        let decoration = |id| index.decoration((id, None), Decoration::BuiltIn)?;
        global.result_id.and_then(decoration) == Some(&built_in)
    });
    let mode = index.module.execution_modes.iter().find_map(|mode| match &mode.operands[..] {
        [
            Operand::IdRef(id),
            Operand::ExecutionMode(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId),
            sides @ ..,
        ] if *id == entry => Some(sides),
        _ => None,
    });
    let [x, y, z] = constant.map(|constant| &constant.operands[..]).or(mode)? else { return None };
    Some([index.count(x)?, index.count(y)?, index.count(z)?])
}

/// What a function, and those that it calls, do with each global variable.
fn uses_of(index: &Index<'_>, entry: u32) -> Uses {
    let types = Types { index, arena: Default::default() };
    let is_writable = |class, ty| match kind_of(&types, class, ty, GlobalUse::WRITE, true) {
        VariableKind::Texture { class, .. } => matches!(class, TextureClass::Storage { .. }),
        kind => matches!(kind, VariableKind::Storage { .. }),
    };
    // The variable that each pointer or loaded handle comes from.
    let mut roots: HashMap<_, _> = (index.variables())
        .map(|(id, class, ty)| {
            (id, (id, class == StorageClass::UniformConstant, is_writable(class, ty)))
        })
        .collect();
    let (mut uses, mut functions, mut next) = (Uses::new(), IndexSet::from([entry]), 0);
    while let Some(&id) = functions.get_index(next) {
        next += 1;
        let bodies = index.module.functions.iter().filter(|function| function.def_id() == Some(id));
        for instruction in bodies.flat_map(|function| function.all_inst_iter()) {
            let op = instruction.class.opcode;
            let mut ids = instruction.operands.iter().filter_map(Operand::id_ref_any).peekable();
            functions.extend(ids.peek().filter(|_| op == Op::FunctionCall));
            for (at, id) in ids.enumerate() {
                let Some(&root @ (variable, is_handle, is_writable)) = roots.get(&id) else {
                    continue;
                };
                let mut usage = usage(op, at, is_handle);
                if usage == GlobalUse::QUERY && at == 0 && derives_reference(op) {
                    roots.extend(instruction.result_id.map(|result| (result, root)));
                }
                if !is_writable {
                    usage -= GlobalUse::WRITE | GlobalUse::ATOMIC;
                }
                *uses.entry(variable).or_insert(GlobalUse::empty()) |= usage;
            }
        }
    }
    uses
}

fn derives_reference(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        AccessChain
            | InBoundsAccessChain
            | PtrAccessChain
            | CopyObject
            | ImageTexelPointer
            | Load
            | SampledImage
            | Image
    )
}

/// What an instruction does with its `at`-th id. In doubt, it reads and writes.
fn usage(op: Op, at: usize, is_handle: bool) -> GlobalUse {
    let name = format!("{op:?}");
    match op {
        Op::Load if is_handle => GlobalUse::QUERY,
        Op::Store | Op::AtomicStore | Op::ImageWrite | Op::CooperativeMatrixStoreKHR => {
            GlobalUse::WRITE
        }
        Op::CopyMemory if at == 0 => GlobalUse::WRITE,
        Op::Load | Op::AtomicLoad | Op::CopyMemory | Op::CooperativeMatrixLoadKHR => {
            GlobalUse::READ
        }
        _ if derives_reference(op) || op == Op::ArrayLength || name.starts_with("ImageQuery") => {
            GlobalUse::QUERY
        }
        _ if name.starts_with("Image") => GlobalUse::READ,
        _ if name.starts_with("Atomic") => GlobalUse::READ | GlobalUse::WRITE | GlobalUse::ATOMIC,
        _ => GlobalUse::READ | GlobalUse::WRITE,
    }
}
