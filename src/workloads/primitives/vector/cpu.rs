//! The vector operations on all cores.

use rayon::prelude::*;

use super::ALPHA;
use crate::workloads::primitives::Op;

/// Elements for each task. A vector no longer than this stays on the calling thread.
const BLOCK: usize = 1 << 16;
const LANES: usize = 32;

pub(crate) fn run(op: Op, [x, y]: [&[f32]; 2], output: &mut [f32]) {
    match op {
        Op::Vadd => combine(x, y, output, |x, y| x + y),
        Op::Saxpy => combine(x, y, output, |x, y| ALPHA * x + y),
        Op::Sum => output[0] = x.par_chunks(BLOCK).map(sum).sum::<f64>() as f32,
        Op::Scan => scan(x, output),
        _ => output
            .par_chunks_mut(BLOCK)
            .zip(x.par_chunks(BLOCK))
            .for_each(|(to, x)| to.copy_from_slice(x)),
    }
}

fn combine(x: &[f32], y: &[f32], output: &mut [f32], of: impl Fn(f32, f32) -> f32 + Sync) {
    let blocks = (output.par_chunks_mut(BLOCK), x.par_chunks(BLOCK), y.par_chunks(BLOCK));
    blocks.into_par_iter().for_each(|(output, x, y)| {
        pulp::Arch::new().dispatch(|| {
            for ((output, &x), &y) in output.iter_mut().zip(x).zip(y) {
                *output = of(x, y);
            }
        });
    });
}

/// Short runs in f32 lanes, which vectorise; their totals in f64, which keeps the error small.
fn sum(values: &[f32]) -> f64 {
    let of_run = |run: &[f32]| {
        let (rows, rest) = run.as_chunks::<LANES>();
        let mut lanes = [0.0; LANES];
        for row in rows {
            lanes = std::array::from_fn(|lane| lanes[lane] + row[lane]);
        }
        lanes.iter().chain(rest).map(|&value| f64::from(value)).sum::<f64>()
    };
    pulp::Arch::new().dispatch(|| values.chunks(128 * LANES).map(of_run).sum())
}

fn scan(x: &[f32], output: &mut [f32]) {
    let all_but_last = &x[..(x.len() - 1) / BLOCK * BLOCK];
    let mut carries = vec![0.0];
    for total in all_but_last.par_chunks(BLOCK).map(sum).collect::<Vec<_>>() {
        carries.push(carries[carries.len() - 1] + total);
    }
    let blocks = (output.par_chunks_mut(BLOCK), x.par_chunks(BLOCK), carries);
    blocks.into_par_iter().for_each(|(output, x, mut running)| {
        for (output, &x) in output.iter_mut().zip(x) {
            running += f64::from(x);
            *output = running as f32;
        }
    });
}
