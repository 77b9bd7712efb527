//! The resize shader for one problem and geometry, and the tables that it reads.

use anyhow::Result;
use minijinja::context;

use super::geometry::Geometry;
use super::problem::{Mode, Problem};
use super::taps::{ResizePlan, Taps};
use crate::base::units;
use crate::gpu::Capabilities;
use crate::shader::Shader;
use crate::skip;

/// With more taps than this along an axis, the kernel loops over them instead of unrolling.
const MAX_UNROLLED_TAPS: usize = 6;
/// Workgroup memory is sized in these steps, so that like geometries share a shader.
const STAGING_STEP_BYTES: usize = 2048;

/// How a row is divided among a plane's threads.
#[derive(Clone, Copy)]
pub(crate) struct Lanes {
    /// The threads in a plane.
    pub count: usize,
    /// The floats in each load and store.
    vector: usize,
    /// The vectors that a thread has in flight; together they are one of its `cols`.
    parts: usize,
    /// The vectors in a pixel.
    pixel: usize,
}

impl Lanes {
    pub(crate) fn of(problem: &Problem, subgroup_sizes: (u32, u32), software: bool) -> Self {
        let channels = problem.to.channels;
        let vector = 1 << channels.trailing_zeros().min(2);
        // Nothing depends on the real subgroup size, so take the usual one where there is a choice.
        let count = 32.min(subgroup_sizes.1).max(subgroup_sizes.0).max(4) as usize;
        // A wide filter has enough loads in flight already, and runs short of registers.
        let floats = if matches!(problem.mode, Mode::Bicubic | Mode::Lanczos3) { 2 } else { 4 };
        // A software adapter has no latency to hide, and compiles slowly.
        let parts = if software { 1 } else { (floats / vector).max(1) };
        Self { count, vector, parts, pixel: channels / vector }
    }

    /// The tiles across a row.
    pub(crate) fn tiles_across(self, problem: &Problem, cols: u32) -> usize {
        (problem.to.width * self.pixel).div_ceil(self.tile_width(cols))
    }

    /// In vectors.
    fn tile_width(self, cols: u32) -> usize {
        self.count * self.parts * cols as usize
    }

    /// The most vectors that any tile reads.
    fn footprint(self, plan: &ResizePlan, geometry: Geometry) -> usize {
        let to = plan.problem.to;
        let (width, row) = (self.tile_width(geometry.cols), to.width * self.pixel);
        let pixels = |left: usize| left / self.pixel..(left + width).min(row).div_ceil(self.pixel);
        let widest =
            (0..row).step_by(width).map(|left| plan.source_pixels(pixels(left)).len()).max();
        // A tile may begin at any row of an image, and run on into the next.
        let height = (geometry.planes * geometry.rows) as usize;
        let rows = |top: usize| plan.source_rows(top..(top + height).min(to.rows())).len();
        widest.unwrap_or(0) * self.pixel * (0..to.height).map(rows).max().unwrap_or(0)
    }
}

/// The `vec4`s that one output's start and weights fill.
pub(crate) fn record_size(taps: &Taps) -> usize {
    (1 + taps.count).div_ceil(4)
}

/// The records of outputs, from their starts and weights.
pub(crate) fn table<'w>(outputs: impl Iterator<Item = (usize, &'w [f32])>) -> Vec<u32> {
    let mut words = Vec::new();
    for (start, weights) in outputs {
        words.push(start as u32);
        words.extend(weights.iter().map(|weight| weight.to_bits()));
        words.resize(words.len().next_multiple_of(4), 0);
    }
    words
}

/// The shader, or the reason that the adapter cannot run it.
pub(crate) fn shader_within(
    plan: &ResizePlan,
    geometry: Geometry,
    gpu: &Capabilities,
) -> Result<Shader> {
    let (lanes, limits) = (Lanes::of(&plan.problem, gpu.subgroup_sizes, gpu.software), &gpu.limits);
    let threads = lanes.count as u32 * geometry.planes;
    let limit = limits.max_compute_invocations_per_workgroup;
    if threads > limit || geometry.planes > limits.max_compute_workgroup_size_y {
        skip!("needs {threads} threads in a workgroup; this adapter's limit is {limit}");
    }
    let bytes =
        if geometry.staged { 4 * lanes.vector * lanes.footprint(plan, geometry) } else { 0 };
    let limit = limits.max_compute_workgroup_storage_size as usize;
    if bytes > limit {
        let [bytes, limit] = [bytes, limit].map(units::count);
        skip!("needs {bytes} bytes of workgroup memory; this adapter's limit is {limit}");
    }
    shader(plan, lanes, geometry.planes, bytes.next_multiple_of(STAGING_STEP_BYTES).min(limit))
}

/// With no `staged_bytes`, the input is read in place.
pub(crate) fn shader(
    plan: &ResizePlan,
    lanes: Lanes,
    planes: u32,
    staged_bytes: usize,
) -> Result<Shader> {
    let ResizePlan { problem: Problem { from, to, mode, .. }, across, down } = plan;
    // The usual steps from one row's window to the next; any other refills the window.
    let mut advances = vec![from.height / to.height, from.height.div_ceil(to.height)];
    advances.dedup();
    advances.retain(|&advance| advance < down.count);
    let context = context! {
        value => ["f32", "vec2f", "vec4f"][lanes.vector / 2],
        lanes => lanes.count,
        parts => lanes.parts,
        pixel => lanes.pixel,
        planes,
        source_row => from.width * lanes.pixel,
        target_row => to.width * lanes.pixel,
        staged => staged_bytes / (4 * lanes.vector),
        taps_across => across.count,
        taps_down => down.count,
        record_across => record_size(across),
        record_down => record_size(down),
        weighted => !mode.copies(),
        looped => across.count.max(down.count) > MAX_UNROLLED_TAPS,
        advances,
    };
    let shader = Shader::render("tiles/resize.wgsl", context)?;
    // SAFETY: the kernel clamps its rows and columns to the output's, and the tables keep every tap
    // inside the source. `shader_within` sizes the staged tile for the largest footprint, and the
    // kernel fills it before reading it.
    Ok(unsafe { shader.unchecked() })
}
