//! One program as a dispatch list, for the GPU and the simulator alike.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::pass_stage;
use super::program::{Groups, Program, Slot};
use super::setup::Setup;
use crate::gpu::list::{
    DispatchList, Extent, GpuCommand, Grid, PassId, ResourceId, ResourceRole, SectionId, Word,
};
use crate::shader::Shader;

pub(crate) struct ProgramList {
    pub list: DispatchList,
    /// By the name of the contents.
    pub resources: IndexMap<String, ResourceId>,
    /// Which of the program's passes each of the list's is.
    pub passes: IndexMap<PassId, usize>,
    /// The main section again, with each pass as a stage.
    pub by_pass: SectionId,
    /// Each dispatch alone.
    pub each: Vec<SectionId>,
    /// The main section in parts, each up to an indirect dispatch, with the buffer that sizes it.
    pub before_indirect: Vec<(SectionId, String)>,
}

impl ProgramList {
    /// `shaders` has one for each of the program's passes.
    pub(crate) fn new(setup: &Setup, program: &Program, shaders: &[Shader]) -> Result<Self> {
        let (mut list, mut resources) = (DispatchList::default(), IndexMap::new());
        // An output that the kernel never binds must still be found unwritten.
        let outputs = setup.outputs.iter().map(|output| &output.name);
        for name in program.used.iter().chain(outputs) {
            let contents = &setup.contents[name];
            let role = match contents.initial {
                None => ResourceRole::Output,
                Some(_) if program.written.contains(name) => ResourceRole::InPlace,
                Some(_) => ResourceRole::Input,
            };
            let buffer = Extent::Buffer { bytes: contents.byte_count as u64 };
            let extent = contents.texture.map_or(buffer, Extent::Texture);
            resources.entry(name.clone()).or_insert_with(|| list.resource(name, role, extent));
        }
        let (mut passes, mut by_pass, mut part, mut before_indirect) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut each = Vec::new();
        for dispatch in &program.dispatches {
            // A pass that repeats mostly binds one of two sets.
            let mut latest = passes.iter().rev().take(2);
            let known =
                latest.find(|(pass, slots, _)| (*pass, *slots) == (dispatch.pass, &dispatch.slots));
            let pass = known.map(|(.., id)| *id).unwrap_or_else(|| {
                let bind = |slot: &Slot| match slot {
                    Slot::Contents(name) => resources[name],
                    Slot::Sampler(sampler) => {
                        list.resource("sampler", ResourceRole::Input, Extent::Sampler(*sampler))
                    }
                };
                let bound: Vec<_> = dispatch.slots.iter().map(bind).collect();
                list.pass(shaders[dispatch.pass].clone(), &bound)
            });
            passes.push((dispatch.pass, &dispatch.slots, pass));
            let immediates =
                dispatch.immediate.iter().flat_map(|name| &setup.contents[name].initial);
            let words = immediates.flat_map(|initial| initial.bytes.as_chunks::<4>().0);
            let words = words.map(|&bytes| Word::Const(u32::from_ne_bytes(bytes)));
            let grid = match &dispatch.groups {
                Groups::Direct(groups) => Grid::Axes(groups.map(Word::Const)),
                Groups::Indirect(name) => {
                    let contents = &setup.contents[name];
                    let fits = contents.texture.is_none() && contents.byte_count >= 12;
                    ensure!(
                        fits,
                        "{name} sizes an indirect dispatch, so it must be a buffer of three u32s"
                    );
                    before_indirect.push((list.section(std::mem::take(&mut part)), name.clone()));
                    Grid::Indirect(resources[name])
                }
            };
            let command = GpuCommand::dispatch(pass, words, grid);
            let is_new =
                passes.iter().nth_back(1).is_none_or(|(earlier, ..)| *earlier != dispatch.pass);
            by_pass.extend(is_new.then(|| GpuCommand::Stage(pass_stage(dispatch.pass))));
            by_pass.push(command.clone());
            part.push(command.clone());
            each.push(list.section(vec![command.clone()]));
            list.push(command);
        }
        let (by_pass, passes) =
            (list.section(by_pass), passes.into_iter().map(|(pass, _, id)| (id, pass)).collect());
        Ok(Self { list, resources, passes, by_pass, each, before_indirect })
    }
}
