//! The GPU's part: f32 dot products, the filter built on them, and candidate generation.

use anyhow::{Result, ensure};
use bytemuck::{Pod, Zeroable};
use minijinja::context;

use super::index::{Index, NORMS_TO_WEIGHTS};
use super::join::BATCH_CANDIDATES;
use super::rows::{ROUNDING, SPARE_ROUNDINGS, UnitRows};
use crate::engine::Exec;
use crate::gpu::list::{
    DispatchList, EstimateId, GpuCommand, Grid, MAX_GROUPS, PassId, ResourceId, ResourceRole,
    SectionId, Slicing, Word,
};
use crate::gpu::{Capabilities, LoadedList};
use crate::shader::Shader;

const GROUP: u32 = 128;
/// Workgroups in one unit of sliced work; fewer would leave a GPU idle.
const GROUPS_PER_UNIT: u32 = 32;
/// The threads of a workgroup that looks for candidates.
const PROBE_GROUP: u32 = 128;
/// The rows whose sums one workgroup holds. They fit the least workgroup memory of any adapter.
const TILE_ROWS: u32 = 3584;

/// Mirrored by `Survivor` in `kernels/simjoin/dots.wgsl`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Survivor {
    pub rows: [u32; 2],
    pub score: f32,
}

/// Scores every pair, or with `filter` lists those that may match.
pub(crate) fn dots_shader(filter: bool) -> Result<Shader> {
    let context = context! { filter, group => GROUP, spare_roundings => SPARE_ROUNDINGS };
    let shader = Shader::render("simjoin/dots.wgsl", context)?;
    // SAFETY: a thread past the last pair returns. Pairs name rows that exist, whose spans lie inside
    // `dims` and `weights`, and each iteration of the merge advances along a row. There is room for
    // every pair to survive.
    Ok(unsafe { shader.unchecked() })
}

pub(crate) fn candidates_shader() -> Result<Shader> {
    let context =
        context! { group => PROBE_GROUP, tile => TILE_ROWS, norms_to_weights => NORMS_TO_WEIGHTS };
    let shader = Shader::render("simjoin/candidates.wgsl", context)?;
    // SAFETY: every index comes from the `Index` that sized the buffers. Binary searches confine the
    // postings to the workgroup's tile, whose sums it clears first, and a candidate is stored only
    // below the capacity.
    Ok(unsafe { shader.unchecked() })
}

/// Runs a [`dots_shader`] over its first `count` pairs. `cut_off` holds the bits of the least score
/// that passes the filter, and of the margin for each rounding.
pub(crate) fn dots_command(
    pass: PassId,
    estimate: EstimateId,
    count: Word,
    cut_off: [Word; 2],
) -> GpuCommand {
    let immediates = [Word::SliceStart, Word::SliceEnd].into_iter().chain(cut_off);
    let grid = Grid::Linear(Word::slice_len().div_ceil(GROUP));
    let dispatch = GpuCommand::dispatch(pass, immediates, grid);
    Slicing::new(estimate, count, GROUP * GROUPS_PER_UNIT).over([dispatch])
}

/// Rows on the GPU, with f32 weights.
pub(crate) struct DeviceRows {
    /// The spans, dimensions and weights, which are a [`dots_shader`]'s first bindings.
    pub buffers: [ResourceId; 3],
    rounded: Vec<f32>,
}

impl DeviceRows {
    pub(crate) fn new(rows: &UnitRows, weights: ResourceRole, list: &mut DispatchList) -> Self {
        let buffers = [
            list.input::<[u32; 2]>("spans", rows.spans.len()),
            list.input::<u32>("dims", rows.dims.len()),
            list.buffer::<f32>("weights", weights, rows.dims.len()),
        ];
        Self { buffers, rounded: Vec::new() }
    }

    pub(crate) fn upload(
        &mut self,
        rows: &UnitRows,
        loaded: &LoadedList,
        exec: &mut Exec<'_>,
    ) -> Result<()> {
        let [spans, dims, weights] = self.buffers;
        rows.round_weights(&mut self.rounded);
        exec.upload(loaded, spans, &rows.spans)?;
        exec.upload(loaded, dims, &rows.dims)?;
        exec.upload(loaded, weights, &self.rounded)
    }
}

/// Whether candidates would come sooner from the GPU, whose work grows with the tiles of all pairs
/// where the CPU's grows with the hits. The costs were measured on a data-centre card.
pub(crate) fn gpu_probes_faster(gpu: &Capabilities, index: &Index) -> bool {
    const CPU_SECONDS_PER_HIT: f64 = 8e-9;
    const SECONDS_PER_TILE: f64 = 8e-9;
    const SECONDS_PER_ENTRY_SENT: f64 = 2e-9;
    const SECONDS_TO_START: f64 = 1e-3;
    let rows = index.sketches.len() as f64;
    let tiles = rows * (1.0 + rows / 2.0 / f64::from(TILE_ROWS));
    let sending = (index.prefixes.len() + index.postings.len()) as f64 * SECONDS_PER_ENTRY_SENT;
    let on_cpu = index.hits as f64 * CPU_SECONDS_PER_HIT / rayon::current_num_threads() as f64;
    let fits = size_of_val(&index.prefixes[..]) as u64 <= gpu.max_buffer_bytes();
    !gpu.software && fits && SECONDS_TO_START + sending + tiles * SECONDS_PER_TILE < on_cpu
}

/// The index on the GPU.
struct DeviceIndex {
    buffers: [ResourceId; 5],
    /// Its arguments are the first row, the end row and the index's `min_bound`.
    section: SectionId,
    /// The share of its rows' possible candidates that the last batch really had.
    yield_rate: f64,
}

fn index_arrays(index: &Index) -> [(&'static str, &[u8]); 5] {
    use bytemuck::cast_slice as bytes;
    [
        ("prefix_spans", bytes(&index.prefix_spans)),
        ("prefixes", bytes(&index.prefixes)),
        ("sketches", bytes(&index.sketches)),
        ("list_starts", bytes(&index.list_starts)),
        ("postings", bytes(&index.postings)),
    ]
}

impl DeviceIndex {
    /// `results` are the buffers for `capacity` candidates, and for their count.
    fn new(
        index: &Index,
        results: [ResourceId; 2],
        capacity: usize,
        list: &mut DispatchList,
    ) -> Result<Self> {
        let buffers = index_arrays(index).map(|(name, bytes)| list.input::<u8>(name, bytes.len()));
        let pass = list.pass(candidates_shader()?, &[&buffers[..], &results].concat());
        let [first, end, min_bound] = [0, 1, 2].map(Word::Argument);
        let [rows, capacity] = [index.sketches.len(), capacity].map(|n| Word::Const(n as u32));
        let tiles = (rows.clone() - Word::SliceStart).div_ceil(TILE_ROWS);
        let grid = Grid::new(tiles, Word::slice_len(), 1);
        let dispatch =
            GpuCommand::dispatch(pass, [Word::SliceStart, rows, min_bound, capacity], grid);
        let slicing =
            Slicing { items: first..end, ..Slicing::new(list.estimate(), 0, GROUPS_PER_UNIT) };
        Ok(Self { buffers, section: list.section(vec![slicing.over([dispatch])]), yield_rate: 1.0 })
    }
}

pub(crate) struct DeviceJoin {
    /// Whether the filter keeps a margin, so that its survivors can be rescored in f64.
    pub exact: bool,
    rows: DeviceRows,
    capacity: usize,
    candidates: ResourceId,
    survivors: ResourceId,
    counter: ResourceId,
    /// Its main section is the filter, whose arguments are the count and the cut-off.
    loaded: LoadedList,
    device_index: Option<DeviceIndex>,
    outgoing: Vec<[u32; 2]>,
}

impl DeviceJoin {
    /// Makes buffers that fit these rows and this index. With `probe` the GPU finds the candidates.
    pub(crate) fn new(
        unit: &UnitRows,
        index: &Index,
        exact: bool,
        probe: bool,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let capacity = BATCH_CANDIDATES.max(unit.spans.len()).min(index.hits as usize);
        let mut list = DispatchList::default();
        // Each run uploads the weights, so a reset can poison them.
        let rows = DeviceRows::new(unit, ResourceRole::Intermediate, &mut list);
        let candidates = list.scratch::<[u32; 2]>("candidates", capacity);
        let survivors = list.output::<Survivor>("survivors", capacity);
        let counter = list.scratch::<u32>("counter", 1);
        let buffers = [rows.buffers, [candidates, survivors, counter]].concat();
        let filter = list.pass(dots_shader(true)?, &buffers);
        let [count, cut_off @ ..] = [0, 1, 2].map(Word::Argument);
        let filter = dots_command(filter, list.estimate(), count, cut_off);
        list.push(filter);
        let device_index = probe
            .then(|| DeviceIndex::new(index, [candidates, counter], capacity, &mut list))
            .transpose()?;
        let (loaded, outgoing) = (exec.load(list)?, Vec::new());
        Ok(Self {
            exact,
            rows,
            capacity,
            candidates,
            survivors,
            counter,
            loaded,
            device_index,
            outgoing,
        })
    }

    pub(crate) fn probes(&self) -> bool {
        self.device_index.is_some()
    }

    pub(crate) fn reset(&self, exec: &mut Exec<'_>) -> Result<()> {
        exec.reset(&self.loaded)
    }

    pub(crate) fn upload(
        &mut self,
        rows: &UnitRows,
        index: &Index,
        exec: &mut Exec<'_>,
    ) -> Result<()> {
        self.rows.upload(rows, &self.loaded, exec)?;
        if let Some(device_index) = &mut self.device_index {
            device_index.yield_rate = 1.0;
            for (buffer, (_, bytes)) in device_index.buffers.into_iter().zip(index_arrays(index)) {
                exec.upload(&self.loaded, buffer, bytes)?;
            }
        }
        Ok(())
    }

    /// Finds the candidates of a batch of rows from `first`, if that is the GPU's job. Returns the
    /// row after the batch, and the number of candidates.
    pub(crate) fn probe(
        &mut self,
        index: &Index,
        first: usize,
        exec: &mut Exec<'_>,
    ) -> Result<Option<(usize, usize)>> {
        /// Keeps the count of a batch that overflows within 32 bits.
        const MAX_POSSIBLE: f64 = 4e9;
        let Some(device_index) = &mut self.device_index else { return Ok(None) };
        let total = index.sketches.len();
        loop {
            // Few possible candidates are real, so a batch is sized by the last yield, and is
            // redone if it overflows.
            let possible_limit = (self.capacity as f64 / device_index.yield_rate).min(MAX_POSSIBLE);
            let batch = index.run_from(
                first,
                total.min(first + MAX_GROUPS as usize),
                possible_limit as usize,
            );
            exec.upload(&self.loaded, self.counter, &[0_u32])?;
            let arguments = [first as u32, batch.end as u32, index.min_bound];
            exec.run_section(&self.loaded, device_index.section, &arguments)?;
            let count = exec.read::<u32>(&self.loaded, self.counter, 1)?[0] as usize;
            let possible: usize =
                index.max_candidates[batch.clone()].iter().map(|&n| n as usize).sum();
            ensure!(count <= possible, "the GPU found more candidates than there can be");
            device_index.yield_rate = (2.0 * (count + 1) as f64 / (possible + 1) as f64).min(1.0);
            if count <= self.capacity {
                return Ok(Some((batch.end, count)));
            }
        }
    }

    /// Uploads the CPU's candidates, and returns their number.
    pub(crate) fn send<'c>(
        &mut self,
        pieces: impl Iterator<Item = &'c [[u32; 2]]>,
        exec: &mut Exec<'_>,
    ) -> Result<usize> {
        self.outgoing.clear();
        pieces.for_each(|piece| self.outgoing.extend_from_slice(piece));
        exec.upload(&self.loaded, self.candidates, &self.outgoing)?;
        Ok(self.outgoing.len())
    }

    /// Lists, in no order, those of the first `count` candidates that pass in f32.
    pub(crate) fn filter(
        &mut self,
        count: usize,
        min_score: f64,
        out: &mut Vec<Survivor>,
        exec: &mut Exec<'_>,
    ) -> Result<()> {
        let min_score = (min_score as f32).max(f32::MIN_POSITIVE);
        let margin_per_rounding = if self.exact { ROUNDING as f32 } else { 0.0 };
        let arguments = [count as u32, min_score.to_bits(), margin_per_rounding.to_bits()];
        exec.upload(&self.loaded, self.counter, &[0_u32])?;
        exec.run_section(&self.loaded, SectionId::MAIN, &arguments)?;
        let passed = exec.read::<u32>(&self.loaded, self.counter, 1)?[0] as usize;
        ensure!(passed <= count, "the GPU passed more candidates than it was given");
        out.resize(passed, Survivor::default());
        exec.read_into(&self.loaded, self.survivors, out)
    }
}
