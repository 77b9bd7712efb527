//! The resize on the CPU: `planes` threads take turns at bands of `rows` rows, block by block.

use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;

use super::geometry::Geometry;
use super::taps::ResizePlan;
use crate::base::outcome::Cancel;

/// The output pixels in one of a geometry's `cols`.
const COLUMN_PIXELS: usize = 128;

pub(crate) fn resize(
    plan: &ResizePlan,
    geometry: Geometry,
    input: &[f32],
    output: &mut [f32],
    cancel: &Cancel,
) -> Result<()> {
    let [planes, rows, cols] = [geometry.planes, geometry.rows, geometry.cols].map(|n| n as usize);
    let to = plan.problem.to;
    let mut shares: Vec<_> = (0..planes).map(|_| Vec::new()).collect();
    for (band, values) in output.chunks_mut(rows * to.row()).enumerate() {
        shares[band % planes].push((band * rows, values));
    }
    shares.into_par_iter().with_max_len(1).try_for_each(|share| {
        let mut scratch = Vec::new();
        for (first_row, band) in share {
            for left in (0..to.width).step_by(cols * COLUMN_PIXELS) {
                let pixels = left..(left + cols * COLUMN_PIXELS).min(to.width);
                OutputTile { plan, input, first_row, pixels }.fill(band, &mut scratch);
            }
            cancel.check()?;
        }
        Ok(())
    })
}

struct OutputTile<'a> {
    plan: &'a ResizePlan,
    input: &'a [f32],
    first_row: usize,
    pixels: Range<usize>,
}

impl OutputTile<'_> {
    /// Horizontal filtering costs more, so it is done on whichever side has fewer rows.
    fn fill(&self, band: &mut [f32], scratch: &mut Vec<f32>) {
        let (from, to) = (self.plan.problem.from, self.plan.problem.to);
        let values = |pixels: &Range<usize>| pixels.start * to.channels..pixels.end * to.channels;
        let (read, written) =
            (values(&self.plan.source_pixels(self.pixels.clone())), values(&self.pixels));
        let source = |row: usize| &self.input[row * from.row()..][read.clone()];
        let (taps, width) = (self.plan.down.count, written.len());
        let is_shrinking = from.height >= to.height;
        scratch.resize(if is_shrinking { read.len() } else { taps * width }, 0.0);
        let mut filtered_to = 0;
        for (row, out) in (self.first_row..).zip(band.chunks_mut(to.row())) {
            let ((start, weights), out) = (self.plan.row(row), &mut out[written.clone()]);
            if is_shrinking && weights == [1.0] {
                self.filter_x(source(start), out);
            } else if is_shrinking {
                filter_y(weights, |tap| source(start + tap), scratch);
                self.filter_x(scratch, out);
            } else {
                for row in filtered_to.max(start)..start + taps {
                    self.filter_x(source(row), &mut scratch[row % taps * width..][..width]);
                }
                filtered_to = start + taps;
                filter_y(weights, |tap| &scratch[(start + tap) % taps * width..], out);
            }
        }
    }

    /// `line` begins at the tile's first source pixel.
    fn filter_x(&self, line: &[f32], out: &mut [f32]) {
        match self.plan.problem.to.channels {
            1 => self.filter_groups::<1>(1, line, out),
            2 => self.filter_groups::<2>(1, line, out),
            3 => self.filter_groups::<3>(1, line, out),
            4 => self.filter_groups::<4>(1, line, out),
            channels if channels % 16 == 0 => self.filter_groups::<16>(channels / 16, line, out),
            channels if channels % 4 == 0 => self.filter_groups::<4>(channels / 4, line, out),
            channels => self.filter_groups::<1>(channels, line, out),
        }
    }

    /// A pixel is `groups` groups of `N` channels, each of which is summed in registers.
    #[inline(always)]
    fn filter_groups<const N: usize>(&self, groups: usize, line: &[f32], out: &mut [f32]) {
        let (line, out) = (line.as_chunks::<N>().0, out.as_chunks_mut::<N>().0);
        let taps = &self.plan.across;
        let origin = taps.starts[self.pixels.start];
        for (x, pixel) in self.pixels.clone().zip(out.chunks_exact_mut(groups)) {
            let (start, weights) = ((taps.starts[x] - origin) as usize, taps.weights(x));
            let window = &line[start * groups..][..weights.len() * groups];
            for (group, out) in pixel.iter_mut().enumerate() {
                let mut sum = window[group].map(|value| value * weights[0]);
                for (tap, weight) in weights.iter().enumerate().skip(1) {
                    let values = &window[tap * groups + group];
                    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * weight);
                }
                *out = sum;
            }
        }
    }
}

/// Two lines at a time, which halves the passes over `out`.
fn filter_y<'l>(weights: &[f32], line: impl Fn(usize) -> &'l [f32], out: &mut [f32]) {
    for (pair, weights) in weights.chunks(2).enumerate() {
        let (a, b) = (weights[0], weights.get(1).copied().unwrap_or_default());
        let values = std::iter::zip(line(2 * pair), line(2 * pair + weights.len() - 1));
        let sums = out.iter_mut().zip(values.map(|(upper, lower)| upper * a + lower * b));
        match pair {
            0 => sums.for_each(|(out, sum)| *out = sum),
            _ => sums.for_each(|(out, sum)| *out += sum),
        }
    }
}
