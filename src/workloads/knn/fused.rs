//! The tuned GPU search, in O(n(d + k)) memory.
//!
//! Columns are taken in bands. A cheap filter marks the pairs of a band that could beat a row's
//! k-th nearest so far, within a proven margin; only those are scored in f32 and merged, which
//! raises the row's threshold for the next band. The first threshold comes from the filter's largest
//! cosine among each 32 columns, which bounds the k-th nearest with no row read. The rows are
//! shuffled, so that a band lets about as many through however the input is ordered, and a mask has
//! no capacity to overflow.

use std::ops::Range;

use anyhow::Result;
use minijinja::context;
use rand::seq::SliceRandom;

use super::Problem;
use super::distance::{ROUNDING, cosine_error};
use super::gpu::{
    Buffers, SOFTWARE_LOOP_ITERATIONS, Sections, TILE, per_row, per_tile, row_slices,
};
use crate::base::random::generator;
use crate::gpu::Capabilities;
use crate::gpu::list::{DispatchList, Grid, ResourceId, Word};
use crate::shader::Shader;

/// The threads that work on one row.
const ROW_THREADS: usize = 32;
const MASK_BYTES: usize = 16 << 20;
/// A band's packed rows should stay in the GPU's cache.
const BAND_BYTES: usize = 24 << 20;

/// The blocks of 16 dimensions in a packed f16 row. Fewer than four to an iteration of the filter's loop
/// leave the tensor cores waiting for loads, so longer rows are padded to fours.
fn depth_tiles(d: usize) -> usize {
    d.div_ceil(16).next_multiple_of(if d > 48 { 4 } else { 1 })
}

/// The arithmetic of the filter.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Precision {
    F32,
    F16,
}

impl Precision {
    pub(crate) fn best(gpu: &Capabilities, d: usize) -> Self {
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

/// Normalise, filter, threshold and select. Runtime checks would cost the looped ones much of their speed.
pub(crate) fn shaders(precision: Precision, d: usize, k: usize) -> Result<[Shader; 4]> {
    let packing = if precision == Precision::F16 { "f16" } else { "f32" };
    let depth_tiles = depth_tiles(d);
    let margin = format!("{:e}", precision.margin(d));
    let buckets = (sampled_columns(k) / TILE as usize).next_power_of_two();
    let threshold = context! { d, buckets, margin => margin.clone() };
    let select = context! {
        d,
        lanes => d.div_ceil(4).next_power_of_two().min(if d <= 64 { 4 } else { 8 }),
        keys_per_thread => k.div_ceil(ROW_THREADS).next_power_of_two(),
        margin,
        close => format!("{:e}", close_distance(d)),
        relative_error => format!("{:e}", 2.0 * cosine_error(d)),
        // Each row's values are rounded, and its length comes from sums of d / ROW_THREADS squares.
        root_error => format!("{:e}", ROUNDING * (20 + d / ROW_THREADS) as f64),
    };
    let normalise = Shader::render("knn/normalise.wgsl", context! { d, packing, depth_tiles })?;
    let filter =
        Shader::render(&format!("knn/filter_{packing}.wgsl"), context! { d, depth_tiles })?;
    let threshold = Shader::render("knn/threshold.wgsl", threshold)?;
    let select = Shader::render("knn/select.wgsl", select)?;
    // SAFETY: `add_to` pads the packed rows and the thresholds to whole tiles, and gives a dispatch no
    // more tiles than the mask holds. A workgroup past the last row returns, and `select` reads rows
    // only for the band's own columns. Every loop counts dimensions, tiles or set bits of the mask.
    let [filter, threshold, select] =
        [filter, threshold, select].map(|shader| unsafe { shader.unchecked() });
    Ok([normalise, filter, threshold, select])
}

/// Enough columns for twice as many maxima as a threshold needs.
fn sampled_columns(k: usize) -> usize {
    (2 * (k + 1) * u32::BITS as usize).next_multiple_of(TILE as usize)
}

/// What is done with a band's columns.
#[derive(Clone, Copy)]
struct BandPasses {
    filter: bool,
    threshold: bool,
    select: bool,
}

fn bands(n: usize, k: usize, widest: usize) -> Vec<(Range<u32>, BandPasses)> {
    let (sampled, tile) = (sampled_columns(k), TILE as usize);
    let later = BandPasses { filter: true, threshold: false, select: true };
    let mut bands = Vec::new();
    let mut add = |columns: Range<usize>, passes| {
        bands.push((columns.start as u32..columns.end.min(n) as u32, passes));
        columns.end
    };
    let mut end = if n >= sampled {
        let width = n.div_ceil(n.div_ceil(widest)).max(sampled).next_multiple_of(tile);
        add(0..sampled, BandPasses { threshold: true, select: false, ..later });
        add(0..width, BandPasses { threshold: true, ..later })
    } else {
        add(0..(k + 1).next_multiple_of(ROW_THREADS), BandPasses { filter: false, ..later })
    };
    // A band that is g times what came before lets about g * k pairs a row through.
    let growth = (30 / k).clamp(1, 7);
    while end < n {
        let wanted = end + (end * growth).clamp(ROW_THREADS, widest);
        end = add(end..if wanted < tile { wanted } else { wanted.next_multiple_of(tile) }, later);
    }
    bands
}

fn column_tiles(columns: &Range<u32>) -> u32 {
    columns.end.div_ceil(TILE) - columns.start / TILE
}

/// The contents of the `order` buffer.
pub(crate) fn row_order(n: usize) -> Vec<u32> {
    let mut order: Vec<_> = (0..n as u32).collect();
    order.shuffle(&mut generator(0, 0));
    order
}

pub(crate) fn add_to(
    list: &mut DispatchList,
    buffers: Buffers,
    order: ResourceId,
    problem: &Problem<'_>,
    precision: Precision,
    software: bool,
) -> Result<Sections> {
    let (n, tile) = (problem.n(), TILE as usize);
    let row_bytes = precision.packed_row_bytes(problem.d);
    // One tile of rows against a band is the smallest slice, so a slow adapter gets narrow ones.
    // If all rows tie, the selector takes a few iterations of its loops for each column.
    let (band_bytes, max_columns) = match software {
        true => (BAND_BYTES / 32, SOFTWARE_LOOP_ITERATIONS.div_ceil(8) as usize),
        false => (BAND_BYTES, 1 << 15),
    };
    let bands = bands(n, problem.k, (band_bytes / row_bytes).clamp(tile, max_columns));
    let widest = bands.iter().map(|(columns, _)| column_tiles(columns)).max().unwrap_or(1) as usize;
    let tile_bytes = tile * tile / 8;
    let mask_tiles = (widest * n.div_ceil(tile)).min(MASK_BYTES / tile_bytes);

    let Buffers { points, unit, unit_error, neighbours, distances } = buffers;
    let packed = list.scratch::<u8>("packed", n.next_multiple_of(tile) * row_bytes);
    let thresholds = list.scratch::<f32>("thresholds", n.next_multiple_of(tile));
    let mask = list.scratch::<u8>("mask", mask_tiles * tile_bytes);
    let tile_max = list.scratch::<u8>("tile_max", mask_tiles * tile_bytes);
    let [normalise, filter, threshold, select] = shaders(precision, problem.d, problem.k)?;
    let normalise = list.pass(normalise, &[points, unit, unit_error, order, packed, thresholds]);
    let filter = list.pass(filter, &[packed, thresholds, mask, tile_max]);
    let threshold = list.pass(threshold, &[tile_max, thresholds]);
    let select = list.pass(
        select,
        &[unit, order, mask, thresholds, neighbours, distances, tile_max, unit_error],
    );

    let normalise = row_slices(list, problem).over([per_row(normalise, problem, 0..n as u32)]);
    let [search, dot_products] = [true, false].map(|selects| {
        let mut commands = vec![normalise.clone()];
        for (columns, passes) in &bands {
            let across = column_tiles(columns);
            let grid = Grid::new(across, Word::slice_len().div_ceil(TILE), 1);
            let body = [
                (passes.filter || !selects)
                    .then(|| per_tile(filter, problem, columns.clone(), grid)),
                passes.threshold.then(|| per_row(threshold, problem, columns.clone())),
                (passes.select && selects).then(|| per_row(select, problem, columns.clone())),
            ];
            let slicing = row_slices(list, problem).at_most(mask_tiles as u32 / across);
            commands.push(slicing.over(body.into_iter().flatten()));
        }
        list.section(commands)
    });
    Ok(Sections { search, dot_products })
}
