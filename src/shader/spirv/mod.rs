//! SPIR-V modules, which go to a Vulkan driver with only their constants and bindings rewritten.

mod index;
mod interface;
mod rewrite;
mod simulated;
mod types;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use index::Index;
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Capability, Decoration, Op, StorageClass};
use wgpu::naga::valid::Capabilities as Features;
use wgpu::naga::{self, ResourceBinding, ScalarKind};

use super::reflection::Matrix;
use crate::report::{Params, Value};
use crate::skip;

/// The descriptor set of samplers that have been split from their textures is this much higher.
const SAMPLER_SETS: u32 = 1 << 16;

#[derive(Clone, Debug)]
pub(crate) struct Spirv(Arc<Module>);

impl Spirv {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        ensure!(bytes.len().is_multiple_of(4), "it is not SPIR-V, or is truncated");
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
        let module = rspirv::dr::load_words(words)
            .map_err(|error| anyhow!("it is not SPIR-V, or is damaged ({error})"))?;
        Ok(Self(module.into()))
    }

    /// The name and default of each specialisation constant. One with no name is `constant_ID`.
    pub(crate) fn constants(&self) -> Params {
        let index = Index::of(&self.0);
        let default = |(id, _, name): (u32, u32, String)| Some((name, index.value(id)?));
        let mut constants = index.specialisation_constants();
        // A workgroup's size can be a second constant of the same id, whose default is 1.
        constants.sort_by_key(|(id, ..)| index.name(*id).is_some());
        constants.into_iter().filter_map(default).collect()
    }

    /// The module with these names for the specialisation constants of these ids.
    pub(crate) fn with_constants_named(&self, names: &HashMap<u32, String>) -> Self {
        let (index, mut module) = (Index::of(&self.0), Module::clone(&self.0));
        for (id, number, _) in index.specialisation_constants() {
            // A workgroup's size may be a twin of the constant, which stays without a name.
            if let Some(name) = names.get(&number).filter(|_| index.name(id).is_some()) {
                module.debug_names.retain(|old| old.operands.first() != Some(&Operand::IdRef(id)));
                let operands = vec![Operand::IdRef(id), Operand::LiteralString(name.clone())];
                module.debug_names.insert(0, Instruction::new(Op::Name, None, None, operands));
            }
        }
        Self(module.into())
    }

    /// The module with each constant that `params` names set to its value.
    pub(crate) fn specialised(&self, params: &Params) -> Result<Self> {
        let (index, mut module) = (Index::of(&self.0), Module::clone(&self.0));
        for (id, number, name) in index.specialisation_constants() {
            let value = params.get(&name).or(params.get(&format!("constant_{number}")));
            let globals = &mut module.types_global_values;
            let constant = globals.iter_mut().find(|known| known.result_id == Some(id));
            let Some((value, constant)) = value.zip(constant) else { continue };
            let scalar = constant.result_type.and_then(|ty| index.scalar(ty));
            *constant =
                scalar.and_then(|scalar| with_value(constant, scalar, value)).with_context(
                    || format!("its specialisation constant {name} cannot hold {value}"),
                )?;
        }
        split_combined_samplers(&mut module)?;
        Ok(Self(module.into()))
    }

    pub(crate) fn hash(&self) -> String {
        crate::base::files::hash(bytemuck::cast_slice(&self.words()))
    }

    /// Without the marks of source lines, which a new comment would move.
    pub(super) fn words(&self) -> Vec<u32> {
        let mut words = self.0.header.iter().flat_map(Assemble::assemble).collect();
        self.0
            .all_inst_iter()
            .filter(|it| !is_line_mark(it))
            .for_each(|it| it.assemble_into(&mut words));
        words
    }

    fn capabilities(&self) -> impl Iterator<Item = Capability> {
        self.0.capabilities.iter().map(|declared| declared.operands[0].unwrap_capability())
    }

    pub(super) fn features(&self) -> Features {
        self.capabilities().filter_map(feature_for).collect()
    }

    pub(super) fn matrices(&self) -> Vec<Matrix> {
        let index = Index::of(&self.0);
        let describe = |ty: &Instruction| match (ty.class.opcode, &ty.operands[..]) {
            (Op::TypeCooperativeMatrixKHR, [scalar, _, rows, columns, role]) => Some(Matrix {
                role: index.count(role)? as usize,
                sides: [index.count(rows)?, index.count(columns)?],
                scalar: index.scalar(scalar.id_ref_any()?)?,
            }),
            _ => None,
        };
        self.0.types_global_values.iter().filter_map(describe).collect()
    }

    /// Skips a module that needs something which no wgpu device is created with.
    fn ensure_capabilities(&self) -> Result<()> {
        match self.capabilities().find(|capability| feature_for(*capability).is_none()) {
            Some(other) => {
                skip!("needs the SPIR-V capability {other:?}, which wgpu does not enable")
            }
            None => Ok(()),
        }
    }

    /// The module with the bindings at `places` numbered from zero in one set.
    pub(super) fn in_one_group(&self, places: &[ResourceBinding]) -> Self {
        let (index, mut module) = (Index::of(&self.0), Module::clone(&self.0));
        let mut unused = places.len()..;
        for annotation in &mut module.annotations {
            let [Operand::IdRef(id), Operand::Decoration(kind), number] =
                &mut annotation.operands[..]
            else {
                continue;
            };
            let new = match kind {
                Decoration::DescriptorSet => Some(0),
                Decoration::Binding => (places.iter())
                    .position(|place| Some(*place) == index.binding(*id))
                    .or_else(|| unused.next()),
                _ => None,
            };
            new.inspect(|new| *number = Operand::LiteralBit32(*new as u32));
        }
        Self(module.into())
    }
}

fn is_line_mark(instruction: &Instruction) -> bool {
    matches!(instruction.class.opcode, Op::Line | Op::NoLine)
}

/// For an adapter that does not take SPIR-V.
pub(super) fn translate(words: &[u32]) -> Result<naga::Module> {
    let options = naga::front::spv::Options::default();
    match naga::front::spv::parse_u8_slice(bytemuck::cast_slice(words), &options) {
        Ok(module) => Ok(module),
        Err(error) => skip!("needs Vulkan, because naga cannot translate its SPIR-V: {error}"),
    }
}

/// What a device must have for a capability; nothing if wgpu cannot ask for it.
fn feature_for(capability: Capability) -> Option<Features> {
    use Capability::*;
    Some(match capability {
        Float16 | StorageBuffer16BitAccess | UniformAndStorageBuffer16BitAccess => {
            Features::SHADER_FLOAT16
        }
        Float64 => Features::FLOAT64,
        Int16 => Features::SHADER_INT16,
        Int64 => Features::SHADER_INT64,
        Int64Atomics => Features::SHADER_INT64_ATOMIC_ALL_OPS,
        AtomicFloat32AddEXT => Features::SHADER_FLOAT32_ATOMIC,
        CooperativeMatrixKHR => Features::COOPERATIVE_MATRIX,
        GroupNonUniform
        | GroupNonUniformVote
        | GroupNonUniformArithmetic
        | GroupNonUniformQuad
        | GroupNonUniformBallot
        | GroupNonUniformShuffle
        | GroupNonUniformShuffleRelative
        | GroupNonUniformClustered => Features::SUBGROUP,
        Shader
        | Matrix
        | ImageQuery
        | Sampled1D
        | Image1D
        | SampledCubeArray
        | ImageGatherExtended
        | StorageImageExtendedFormats
        | StorageImageReadWithoutFormat
        | StorageImageWriteWithoutFormat
        | Int8
        | StorageBuffer8BitAccess
        | UniformAndStorageBuffer8BitAccess
        | DotProduct
        | DotProductInputAll
        | DotProductInput4x8Bit
        | DotProductInput4x8BitPacked
        | VulkanMemoryModel
        | VulkanMemoryModelDeviceScope
        | VariablePointers
        | VariablePointersStorageBuffer
        | ShaderNonUniform
        | DenormPreserve
        | DenormFlushToZero
        | SignedZeroInfNanPreserve
        | RoundingModeRTE
        | RoundingModeRTZ => Features::empty(),
        _ => return None,
    })
}

/// Nothing if the type cannot hold the value.
fn with_value(constant: &Instruction, scalar: naga::Scalar, value: &Value) -> Option<Instruction> {
    let rebuilt =
        |op, operands| Instruction::new(op, constant.result_type, constant.result_id, operands);
    let number = if let Value::Bool(flag) = value { f64::from(*flag) } else { value.as_f64()? };
    let range = 2f64.powi(8 * i32::from(scalar.width));
    let whole = |low: f64| {
        (number.fract() == 0.0 && (low..low + range).contains(&number))
            .then_some(number as i128 as u64)
    };
    let bits = match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => {
            let op = if number == 0.0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
            return Some(rebuilt(op, Vec::new()));
        }
        (ScalarKind::Float, 2) => half::f16::from_f64(number).to_bits().into(),
        (ScalarKind::Float, 4) => (number as f32).to_bits().into(),
        (ScalarKind::Float, _) => number.to_bits(),
        (ScalarKind::Sint, _) => whole(-range / 2.0)?,
        _ => whole(0.0)?,
    };
    let is_wide = scalar.width == 8;
    let literal =
        if is_wide { Operand::LiteralBit64(bits) } else { Operand::LiteralBit32(bits as u32) };
    Some(rebuilt(Op::SpecConstant, vec![literal]))
}

/// wgpu has no descriptor for GLSL's `sampler2D`, so each becomes a texture and a sampler.
fn split_combined_samplers(module: &mut Module) -> Result<()> {
    use Operand::IdRef;
    let original = module.clone();
    let index = Index::of(&original);
    let header = module.header.as_mut().context("it has no header")?;
    let mut new_id = || {
        header.bound += 1;
        header.bound - 1
    };
    let space = || Operand::StorageClass(StorageClass::UniformConstant);
    let define = |op, ty, id, operands| Instruction::new(op, ty, Some(id), operands);
    for (texture, _, ty) in index.variables() {
        let Some(combined) = index.get(ty).filter(|ty| ty.class.opcode == Op::TypeSampledImage)
        else {
            continue;
        };
        let globals = &mut module.types_global_values;
        let known = globals.iter().find(|known| known.class.opcode == Op::TypeSampler);
        let sampler_type = known.and_then(|known| known.result_id).unwrap_or_else(|| {
            let id = new_id();
            globals.push(define(Op::TypeSampler, None, id, Vec::new()));
            id
        });
        let (texture_type, sampler) = (combined.operands[0].unwrap_id_ref(), new_id());
        globals.retain(|known| known.result_id != Some(texture));
        for (id, ty) in [(texture, texture_type), (sampler, sampler_type)] {
            let pointer = new_id();
            globals.push(define(Op::TypePointer, None, pointer, vec![space(), IdRef(ty)]));
            globals.push(define(Op::Variable, Some(pointer), id, vec![space()]));
        }
        let name = index.name(texture).map_or_else(|| index.place_name(texture), String::from);
        let place = index.binding(texture).with_context(|| format!("{name} has no binding"))?;
        for (kind, number) in [
            (Decoration::DescriptorSet, place.group + SAMPLER_SETS),
            (Decoration::Binding, place.binding),
        ] {
            let operands = vec![IdRef(sampler), kind.into(), Operand::LiteralBit32(number)];
            module.annotations.push(Instruction::new(Op::Decorate, None, None, operands));
        }
        let naming = vec![IdRef(sampler), Operand::LiteralString(name.clone())];
        module.debug_names.push(Instruction::new(Op::Name, None, None, naming));
        for entry in &mut module.entry_points {
            let is_listed = entry.operands.contains(&IdRef(texture));
            entry.operands.extend(is_listed.then_some(IdRef(sampler)));
        }
        for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
            for mut instruction in std::mem::take(&mut block.instructions) {
                if instruction.operands.contains(&IdRef(texture)) {
                    ensure!(
                        instruction.class.opcode == Op::Load,
                        "{name} is passed to a function, so it cannot be split into the texture \
                         and the sampler that wgpu needs"
                    );
                    let loaded =
                        [(texture, texture_type), (sampler, sampler_type)].map(|(id, ty)| {
                            let value = new_id();
                            block.instructions.push(define(
                                Op::Load,
                                Some(ty),
                                value,
                                vec![IdRef(id)],
                            ));
                            IdRef(value)
                        });
                    let Instruction { result_type, result_id, .. } = instruction;
                    instruction =
                        Instruction::new(Op::SampledImage, result_type, result_id, loaded.into());
                }
                block.instructions.push(instruction);
            }
        }
    }
    Ok(())
}
