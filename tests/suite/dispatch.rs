//! The executor's commands and roles, on the adapter.

use kernelscope::base::outcome::Cancel;
use kernelscope::engine::Exec;
use kernelscope::gpu::Imports;
use kernelscope::gpu::list::{
    DispatchList, Extent, GpuCommand, Grid, ResourceRole, SectionId, Slicing, Word,
};
use kernelscope::gpu::picture::{Picture, Shading};
use kernelscope::shader::Shader;

use crate::support::gpu;

fn exec() -> Exec<'static> {
    Exec::new(Some(gpu()), &Cancel::default()).unwrap()
}

/// Workgroup `i` runs `statement`, counting from the immediate.
fn shader(statement: &str) -> Shader {
    let source = format!(
        "struct Immediates {{ first: u32 }}
         var<immediate> immediates: Immediates;
         @group(0) @binding(0) var<storage, read_write> words: array<u32>;
         @compute @workgroup_size(1)
         fn main(@builtin(workgroup_id) group: vec3u) {{
             let i = immediates.first + group.x;
             {statement}
         }}"
    );
    Shader::new("test", source)
}

#[test]
fn a_reset_treats_each_buffer_by_its_role() {
    use ResourceRole::{InPlace, Input, Intermediate, Output, Scratch};
    let (mut exec, mut list) = (exec(), DispatchList::default());
    let buffers = [Input, Output, Intermediate, Scratch, InPlace]
        .map(|role| list.buffer::<u32>("word", role, 1));
    buffers.into_iter().for_each(|buffer| list.push(GpuCommand::Fill { buffer, word: 2 }));
    let loaded = exec.load(list).unwrap();
    buffers.into_iter().for_each(|id| exec.initialise(&loaded, id, &[1_u32]).unwrap());
    exec.run(&loaded).unwrap();
    exec.reset(&loaded).unwrap();
    let words = buffers.map(|id| exec.read::<u32>(&loaded, id, 1).unwrap()[0]);
    assert_eq!(words, [2, u32::MAX, u32::MAX, 2, 1]);
}

#[test]
fn slices_cover_the_items_that_the_arguments_name_once_each() {
    let (mut exec, mut list) = (exec(), DispatchList::default());
    let words = list.output::<u32>("words", 500);
    let pass = list.pass(shader("words[i] += 1;"), &[words]);
    let dispatch =
        GpuCommand::dispatch(pass, [Word::SliceStart], Grid::new(Word::slice_len(), 1, 1));
    let items = Word::Argument(0)..Word::Argument(1);
    let slicing = Slicing { estimate: list.estimate(), items, unit: 7, max_units: 5 };
    list.push(slicing.over([dispatch]));
    let loaded = exec.load(list).unwrap();
    for arguments in [[3, 450], [400, 500], [9, 9]] {
        exec.run_section(&loaded, SectionId::MAIN, &arguments).unwrap();
    }
    let expected = (0..500).map(|i| u32::from((3..450).contains(&i)) + u32::from(i >= 400));
    assert_eq!(exec.read::<u32>(&loaded, words, 500).unwrap(), expected.collect::<Vec<_>>());
}

#[test]
fn an_indirect_dispatch_takes_its_size_from_an_earlier_command() {
    let (mut exec, mut list) = (exec(), DispatchList::default());
    let (given, size) = (list.input::<u32>("given", 3), list.scratch::<u32>("size", 3));
    let words = list.resource("words", ResourceRole::Output, Extent::Buffer { bytes: 20 });
    let pass = list.pass(shader("words[i] = arrayLength(&words);"), &[words]);
    list.push(GpuCommand::Copy { from: given, to: size });
    list.push(GpuCommand::dispatch(pass, [Word::Const(1)], Grid::Indirect(size)));
    let loaded = exec.load(list).unwrap();
    exec.initialise(&loaded, given, &[3_u32, 1, 1]).unwrap();
    exec.run(&loaded).unwrap();
    assert_eq!(exec.read::<u32>(&loaded, words, 5).unwrap(), [0, 5, 5, 5, 0]);
}

#[test]
fn other_lists_and_pictures_see_an_imported_buffer() {
    let (mut exec, mut owner) = (exec(), DispatchList::default());
    let words = owner.output::<u32>("words", 4);
    let owner = exec.load(owner).unwrap();
    let buffer = owner.buffer(words).unwrap();

    let (mut list, mut imports) = (DispatchList::default(), Imports::default());
    let imported = imports.add(&mut list, "words", ResourceRole::Output, buffer);
    let pass = list.pass(shader("words[i] = 10 * i;"), &[imported]);
    list.push(GpuCommand::dispatch(pass, [Word::Const(0)], Grid::new(4, 1, 1)));
    let loaded = exec.load_with(list, &imports).unwrap();
    exec.run(&loaded).unwrap();
    assert_eq!(exec.read::<u32>(&owner, words, 4).unwrap(), [0, 10, 20, 30]);

    let source = "@group(0) @binding(0) var<storage> words: array<u32>;
        fn pixel(x: u32, y: u32) -> vec4f { return vec4f(f32(words[2 * y + x])); }";
    let picture = Picture {
        title: "Words".to_owned(),
        size: [2, 2],
        source: source.to_owned(),
        buffers: vec![buffer.clone()],
        shading: Shading::Colour,
        stored: false,
    };
    let canvas = picture.canvas(gpu(), [1, 1]).unwrap();
    assert_eq!(canvas.value_at(gpu(), [0, 1]).unwrap(), [20.0; 4]);
}
