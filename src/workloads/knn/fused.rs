//! The tuned GPU search, in O(n(d + k)) memory.
//!
//! Columns are met in bands. A cheap filter marks the pairs of a band that could beat a row's k-th
//! nearest so far, within a proven margin; only those are scored in f32 and merged, which raises
//! the bar for the next band. The first bar comes from a survey: the filter's best cosine among
//! each 32 columns bounds the k-th nearest, with no row read. The rows are shuffled, so that a band
//! lets about as many through however the input is ordered, and a mask has no capacity to overflow.

use std::ops::Range;

use anyhow::Result;
use minijinja::context;
use rand::seq::SliceRandom;

use super::Problem;
use super::distance::{ROUNDING, cosine_error};
use super::gpu::{Buffers, SOFTWARE_LOOP_TURNS, Search, Step, TILE};
use crate::analysis::ceiling::Arithmetic;
use crate::engine::{Exec, Pace};
use crate::gpu::{Bound, Capabilities};
use crate::shader::Shader;
use crate::workloads::generate::generator;

/// The threads that work on one row.
const TEAM: usize = 32;
const MASK_BYTES: usize = 16 << 20;
/// A band's packed rows should stay in the GPU's cache.
const BAND_BYTES: usize = 24 << 20;

/// The blocks of 16 dimensions in a packed f16 row. Fewer than four to a turn of the filter's loop
/// leave the tensor cores waiting for loads, so longer rows are padded to fours.
fn depth_tiles(d: usize) -> usize {
    d.div_ceil(16).next_multiple_of(if d > 48 { 4 } else { 1 })
}

/// The arithmetic of the filter.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    F32,
    F16,
}

impl Precision {
    pub fn best(gpu: &Capabilities, d: usize) -> Self {
        // In few dimensions, neighbours are closer together than f16 can tell.
        if gpu.tensor_cores && d > 8 { Self::F16 } else { Self::F32 }
    }

    /// A bound on how far the filter's cosine can lie from the selector's.
    fn margin(self, d: usize) -> f64 {
        let filter = match self {
            Self::F32 => cosine_error(d),
            // Each factor is off by at most 2^-11 of itself, and by Cauchy-Schwarz the products'
            // sizes sum to at most 1. Tensor cores may truncate each addition.
            Self::F16 => 1.001 / 1024.0 + 4.0 * ROUNDING * d as f64 + cosine_error(d),
        };
        filter + cosine_error(d)
    }

    fn packed_row_bytes(self, d: usize) -> usize {
        match self {
            Self::F32 => 4 * d.next_multiple_of(4),
            Self::F16 => 32 * depth_tiles(d),
        }
    }
}

/// Rounding two unit rows moves them up to 2 ROUNDING apart, which changes a distance x by
/// 4 ROUNDING / sqrt(2x) of itself. Below this x, that passes half the tolerance, or 5e-6.
fn close_distance(d: usize) -> f64 {
    (8.0 * (ROUNDING / cosine_error(d)).powi(2)).max(1.0 / 1024.0)
}

/// Normalise, filter, survey and select. Runtime checks would cost the looped ones much of their speed.
pub fn shaders(precision: Precision, d: usize, k: usize) -> Result<[Shader; 4]> {
    let packing = if precision == Precision::F16 { "f16" } else { "f32" };
    let depth_tiles = depth_tiles(d);
    let margin = format!("{:e}", precision.margin(d));
    let kept = (surveyed_columns(k) / TILE as usize).next_power_of_two();
    let survey = context! { d, kept, margin => margin.clone() };
    let select = context! {
        d,
        lanes => d.div_ceil(4).next_power_of_two().min(if d <= 64 { 4 } else { 8 }),
        shares => k.div_ceil(TEAM).next_power_of_two(),
        margin,
        close => format!("{:e}", close_distance(d)),
        relative_error => format!("{:e}", 2.0 * cosine_error(d)),
        // Each row's values are rounded, and its length comes from sums of d / TEAM squares.
        root_error => format!("{:e}", ROUNDING * (20 + d / TEAM) as f64),
    };
    Ok([
        Shader::render("knn/normalise.wgsl", context! { d, packing, depth_tiles })?,
        Shader::render(&format!("knn/filter_{packing}.wgsl"), context! { d, depth_tiles })?
            .unchecked(),
        Shader::render("knn/survey.wgsl", survey)?.unchecked(),
        Shader::render("knn/select.wgsl", select)?.unchecked(),
    ])
}

/// Enough columns for twice as many tops as a bar needs.
fn surveyed_columns(k: usize) -> usize {
    (2 * (k + 1) * u32::BITS as usize).next_multiple_of(TILE as usize)
}

/// What is done with a band's columns.
#[derive(Clone, Copy)]
struct Stages {
    filter: bool,
    survey: bool,
    select: bool,
}

fn bands(n: usize, k: usize, widest: usize) -> Vec<(Range<u32>, Stages)> {
    let (surveyed, tile) = (surveyed_columns(k), TILE as usize);
    let later = Stages { filter: true, survey: false, select: true };
    let mut bands = Vec::new();
    let mut add = |columns: Range<usize>, stages| {
        bands.push((columns.start as u32..columns.end.min(n) as u32, stages));
        columns.end
    };
    let mut end = if n >= surveyed {
        let width = n.div_ceil(n.div_ceil(widest)).max(surveyed).next_multiple_of(tile);
        add(0..surveyed, Stages { survey: true, select: false, ..later });
        add(0..width, Stages { survey: true, ..later })
    } else {
        add(0..(k + 1).next_multiple_of(TEAM), Stages { filter: false, ..later })
    };
    // A band that is g times what came before lets about g * k pairs a row through.
    let growth = (30 / k).clamp(1, 7);
    while end < n {
        let wanted = end + (end * growth).clamp(TEAM, widest);
        end = add(end..if wanted < tile { wanted } else { wanted.next_multiple_of(tile) }, later);
    }
    bands
}

pub struct Fused {
    precision: Precision,
    step: Step,
    normalise: (Bound, Pace),
    filter: Bound,
    survey: Bound,
    select: Bound,
    /// Each with its pace without and with selection.
    bands: Vec<(Range<u32>, Stages, [Pace; 2])>,
    /// How many tiles the mask holds.
    mask_tiles: u32,
}

fn column_tiles(columns: &Range<u32>) -> u32 {
    columns.end.div_ceil(TILE) - columns.start / TILE
}

impl Fused {
    pub fn new(
        precision: Precision,
        problem: &Problem<'_>,
        buffers: &Buffers,
        exec: &mut Exec<'_>,
    ) -> Result<Self> {
        let (n, tile) = (problem.n(), TILE as usize);
        let row_bytes = precision.packed_row_bytes(problem.d);
        // One tile of rows against a band is the smallest slice, so a slow adapter gets narrow ones.
        // If all rows tie, the selector takes a few turns of its loops for each column.
        let (band_bytes, most_columns) = match exec.gpu()?.capabilities.software {
            true => (BAND_BYTES / 32, SOFTWARE_LOOP_TURNS.div_ceil(8) as usize),
            false => (BAND_BYTES, 1 << 15),
        };
        let bands = bands(n, problem.k, (band_bytes / row_bytes).clamp(tile, most_columns));
        let widest =
            bands.iter().map(|(columns, _)| column_tiles(columns)).max().unwrap_or(1) as usize;
        let tile_bytes = tile * tile / 8;
        let mask_tiles = (widest * n.div_ceil(tile)).min(MASK_BYTES / tile_bytes);

        let mut order: Vec<_> = (0..n as u32).collect();
        order.shuffle(&mut generator(0, 0));
        let order = exec.buffer_from(&order)?;
        let packed = exec.buffer::<u8>(n.next_multiple_of(tile) * row_bytes)?;
        let bars = exec.buffer::<f32>(n.next_multiple_of(tile))?;
        let mask = exec.buffer::<u8>(mask_tiles * tile_bytes)?;
        let tops = exec.buffer::<u8>(mask_tiles * tile_bytes)?;
        let [normalise, filter, survey, select] = shaders(precision, problem.d, problem.k)?;
        let Buffers { points, unit, unit_error, neighbours, distances } = buffers;
        Ok(Self {
            precision,
            step: Step::whole(problem),
            normalise: (
                exec.bind(&normalise, &[points, unit, unit_error, &order, &packed, &bars])?,
                Pace::default(),
            ),
            filter: exec.bind(&filter, &[&packed, &bars, &mask, &tops])?,
            survey: exec.bind(&survey, &[&tops, &bars])?,
            select: exec.bind(
                &select,
                &[unit, &order, &mask, &bars, neighbours, distances, &tops, unit_error],
            )?,
            bands: bands
                .into_iter()
                .map(|(columns, stages)| (columns, stages, Default::default()))
                .collect(),
            mask_tiles: mask_tiles as u32,
        })
    }
}

impl Search for Fused {
    fn arithmetic(&self) -> Arithmetic {
        if self.precision == Precision::F16 { Arithmetic::Tensor } else { Arithmetic::F32 }
    }

    fn record(&mut self, select: bool, exec: &mut Exec<'_>) -> Result<()> {
        let (normalise, pace) = &mut self.normalise;
        self.step.in_slices(exec, pace, |exec, step| step.for_each_row(exec, normalise))?;
        for (columns, stages, paces) in &mut self.bands {
            let across = column_tiles(columns);
            let band = Step { first_column: columns.start, end_column: columns.end, ..self.step };
            band.in_slices(exec, &mut paces[usize::from(select)], |exec, slice| {
                let tiles = slice.rows / TILE;
                let down = tiles.div_ceil(tiles.div_ceil(self.mask_tiles / across));
                for first in (0..tiles).step_by(down as usize) {
                    let down = down.min(tiles - first);
                    let step = Step {
                        first_row: slice.first_row + first * TILE,
                        rows: down * TILE,
                        ..slice
                    };
                    if stages.filter || !select {
                        exec.dispatch(&self.filter, &step, [across, down, 1])?;
                    }
                    for (wanted, kernel) in
                        [(stages.survey, &self.survey), (stages.select && select, &self.select)]
                    {
                        if wanted {
                            step.for_each_row(exec, kernel)?;
                        }
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
