//! The GPU's part: f32 dot products, the filter built on them, and candidate generation.

use anyhow::{Result, ensure};
use bytemuck::{Pod, Zeroable};
use minijinja::context;

use super::index::{Index, NORMS_TO_WEIGHTS};
use super::join::BATCH_CANDIDATES;
use super::rows::{ROUNDING, SPARE_ROUNDINGS, UnitRows};
use crate::engine::{Exec, Pace};
use crate::gpu::{Bound, Capabilities, fold};
use crate::shader::Shader;

const GROUP: u32 = 128;
/// Workgroups in one unit of sliced work; fewer would leave a GPU idle.
const GROUPS_PER_UNIT: u32 = 32;
/// The threads of a workgroup that looks for candidates.
const PROBE_GROUP: u32 = 128;
/// The rows whose sums one workgroup holds. They fit the least workgroup memory of any adapter.
const TILE_ROWS: u32 = 3584;
const MAX_GRID_ROWS: usize = 65_535;

/// Twin of `Survivor` in `kernels/simjoin/dots.wgsl`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Survivor {
    pub rows: [u32; 2],
    pub score: f32,
}

/// Twin of `Arguments` in `kernels/simjoin/dots.wgsl`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DotArguments {
    first: u32,
    end: u32,
    least: f32,
    margin_per_rounding: f32,
}

/// Scores every pair, or with `filter` lists those that may match.
pub fn dots_shader(filter: bool) -> Result<Shader> {
    let context = context! { filter, group => GROUP, spare_roundings => SPARE_ROUNDINGS };
    Ok(Shader::render("simjoin/dots.wgsl", context)?.unchecked())
}

pub fn candidates_shader() -> Result<Shader> {
    let context =
        context! { group => PROBE_GROUP, tile => TILE_ROWS, norms_to_weights => NORMS_TO_WEIGHTS };
    Ok(Shader::render("simjoin/candidates.wgsl", context)?.unchecked())
}

/// Runs a [`dots_shader`] over its first `count` pairs.
pub fn dispatch_dots(
    bound: &Bound,
    count: usize,
    arguments: DotArguments,
    pace: &mut Pace,
    exec: &mut Exec<'_>,
) -> Result<()> {
    const UNIT: u32 = GROUP * GROUPS_PER_UNIT;
    exec.sliced(pace, (count as u32).div_ceil(UNIT), |exec, units| {
        let (first, end) = (units.start * UNIT, (units.end * UNIT).min(count as u32));
        let groups = fold((end - first).div_ceil(GROUP).into());
        exec.dispatch(bound, &DotArguments { first, end, ..arguments }, groups)
    })
}

/// Rows on the GPU, with f32 weights.
pub struct DeviceRows {
    pub spans: wgpu::Buffer,
    pub dims: wgpu::Buffer,
    pub weights: wgpu::Buffer,
    rounded: Vec<f32>,
}

impl DeviceRows {
    pub fn new(rows: &UnitRows, exec: &mut Exec<'_>) -> Result<Self> {
        Ok(Self {
            spans: exec.buffer::<[u32; 2]>(rows.spans.len())?,
            dims: exec.buffer::<u32>(rows.dims.len())?,
            weights: exec.buffer::<f32>(rows.dims.len())?,
            rounded: Vec::new(),
        })
    }

    pub fn upload(&mut self, rows: &UnitRows, exec: &mut Exec<'_>) -> Result<()> {
        rows.round_weights(&mut self.rounded);
        exec.upload(&self.spans, 0, &rows.spans)?;
        exec.upload(&self.dims, 0, &rows.dims)?;
        exec.upload(&self.weights, 0, &self.rounded)
    }
}

/// Whether candidates would come sooner from the GPU, whose work grows with the tiles of all pairs
/// where the CPU's grows with the hits. The costs were measured on a data-centre card.
pub fn probing_pays(gpu: &Capabilities, index: &Index) -> bool {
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
struct Prober {
    buffers: [wgpu::Buffer; 5],
    bound: Bound,
    pace: Pace,
    /// The share of its rows' possible candidates that the last batch really had.
    yield_rate: f64,
}

fn index_bytes(index: &Index) -> [&[u8]; 5] {
    use bytemuck::cast_slice as bytes;
    [
        bytes(&index.prefix_spans),
        bytes(&index.prefixes),
        bytes(&index.sketches),
        bytes(&index.list_starts),
        bytes(&index.postings),
    ]
}

pub struct DeviceJoin {
    /// Whether the filter keeps a margin, so that its survivors can be rescored in f64.
    pub exact: bool,
    rows: DeviceRows,
    capacity: usize,
    candidates: wgpu::Buffer,
    survivors: wgpu::Buffer,
    counter: wgpu::Buffer,
    filter: Bound,
    pace: Pace,
    prober: Option<Prober>,
    outgoing: Vec<[u32; 2]>,
}

impl DeviceJoin {
    /// Makes buffers that fit these rows and this index. With `probe` the GPU finds the candidates.
    pub fn new(
        unit: &UnitRows,
        index: &Index,
        exact: bool,
        probe: bool,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let capacity = BATCH_CANDIDATES.max(unit.spans.len()).min(index.hits as usize);
        let rows = DeviceRows::new(unit, exec)?;
        let candidates = exec.buffer::<[u32; 2]>(capacity)?;
        let (survivors, counter) = (exec.buffer::<Survivor>(capacity)?, exec.buffer::<u32>(1)?);
        let buffers = [&rows.spans, &rows.dims, &rows.weights, &candidates, &survivors, &counter];
        let filter = exec.bind(&dots_shader(true)?, &buffers)?;
        let mut prober = None;
        if probe {
            let [a, b, c, d, e] = index_bytes(index).map(|bytes| exec.buffer::<u8>(bytes.len()));
            let buffers = [a?, b?, c?, d?, e?];
            let all: Vec<_> = buffers.iter().chain([&candidates, &counter]).collect();
            let bound = exec.bind(&candidates_shader()?, &all)?;
            prober = Some(Prober { buffers, bound, pace: Pace::default(), yield_rate: 1.0 });
        }
        let (pace, outgoing) = Default::default();
        Ok(Self {
            exact,
            rows,
            capacity,
            candidates,
            survivors,
            counter,
            filter,
            pace,
            prober,
            outgoing,
        })
    }

    pub fn probes(&self) -> bool {
        self.prober.is_some()
    }

    pub fn poison(&self, exec: &mut Exec<'_>) -> Result<()> {
        exec.poison(&self.rows.weights)?;
        exec.poison(&self.survivors)
    }

    pub fn upload(&mut self, rows: &UnitRows, index: &Index, exec: &mut Exec<'_>) -> Result<()> {
        self.rows.upload(rows, exec)?;
        if let Some(prober) = &mut self.prober {
            prober.yield_rate = 1.0;
            for (buffer, bytes) in prober.buffers.iter().zip(index_bytes(index)) {
                exec.upload(buffer, 0, bytes)?;
            }
        }
        Ok(())
    }

    /// Finds the candidates of a batch of rows from `first`, if that is the GPU's job. Returns the
    /// row after the batch, and the number of candidates.
    pub fn probe(
        &mut self,
        index: &Index,
        first: usize,
        exec: &mut Exec<'_>,
    ) -> Result<Option<(usize, usize)>> {
        /// Keeps the count of a batch that overflows within 32 bits.
        const MOST_POSSIBLE: f64 = 4e9;
        let Some(prober) = &mut self.prober else { return Ok(None) };
        let total = index.sketches.len();
        loop {
            // Few possible candidates are real, so a batch is sized by hope and redone if too full.
            let hoped = (self.capacity as f64 / prober.yield_rate).min(MOST_POSSIBLE);
            let batch = index.run_from(first, total.min(first + MAX_GRID_ROWS), hoped as usize);
            exec.upload(&self.counter, 0, &[0_u32])?;
            let units = (batch.len() as u32).div_ceil(GROUPS_PER_UNIT);
            exec.sliced(&mut prober.pace, units, |exec, units| {
                let row = |unit: u32| (first as u32 + unit * GROUPS_PER_UNIT).min(batch.end as u32);
                let rows = row(units.start)..row(units.end);
                let tiles = (total as u32 - rows.start).div_ceil(TILE_ROWS);
                let arguments = [rows.start, total as u32, index.min_bound, self.capacity as u32];
                exec.dispatch(&prober.bound, &arguments, [tiles, rows.len() as u32, 1])
            })?;
            let count = exec.read::<u32>(&self.counter, 1)?[0] as usize;
            let possible: usize =
                index.max_candidates[batch.clone()].iter().map(|&n| n as usize).sum();
            ensure!(count <= possible, "the GPU found more candidates than there can be");
            prober.yield_rate = (2.0 * (count + 1) as f64 / (possible + 1) as f64).min(1.0);
            if count <= self.capacity {
                return Ok(Some((batch.end, count)));
            }
        }
    }

    /// Uploads the CPU's candidates, and returns their number.
    pub fn send<'c>(
        &mut self,
        pieces: impl Iterator<Item = &'c [[u32; 2]]>,
        exec: &mut Exec<'_>,
    ) -> Result<usize> {
        self.outgoing.clear();
        pieces.for_each(|piece| self.outgoing.extend_from_slice(piece));
        exec.upload(&self.candidates, 0, &self.outgoing)?;
        Ok(self.outgoing.len())
    }

    /// Lists, in no order, those of the first `count` candidates that pass in f32.
    pub fn filter(
        &mut self,
        count: usize,
        least: f64,
        out: &mut Vec<Survivor>,
        exec: &mut Exec<'_>,
    ) -> Result<()> {
        let arguments = DotArguments {
            least: (least as f32).max(f32::MIN_POSITIVE),
            margin_per_rounding: if self.exact { ROUNDING as f32 } else { 0.0 },
            ..DotArguments::default()
        };
        exec.upload(&self.counter, 0, &[0_u32])?;
        dispatch_dots(&self.filter, count, arguments, &mut self.pace, exec)?;
        let passed = exec.read::<u32>(&self.counter, 1)?[0] as usize;
        ensure!(passed <= count, "the GPU passed more candidates than it was given");
        out.resize(passed, Survivor::default());
        exec.read_into(&self.survivors, 0, out)
    }
}
