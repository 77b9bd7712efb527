//! The recipes of the small DFTs that `kernels/fft/codelets.wgsl` writes out.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::workloads::fft::numbers::{prime_factors, root};

/// A prime radix needs only its roots. Any other is DFTs down `columns`, then along `rows`.
#[derive(Serialize)]
pub(crate) struct Codelet {
    radix: usize,
    /// Each root of unity, as WGSL literals.
    roots: Vec<[String; 2]>,
    /// The inputs of each column.
    columns: Vec<Vec<usize>>,
    /// The power of the root that multiplies each input of each row.
    rows: Vec<Vec<usize>>,
    /// The row, and the place in it, of each output.
    outputs: Vec<[usize; 2]>,
}

/// The codelets of these radices, and of those that they call.
pub(crate) fn codelets(radices: impl IntoIterator<Item = usize>) -> Vec<Codelet> {
    let (mut wanted, mut made) = (Vec::from_iter(radices), BTreeMap::new());
    while let Some(radix) = wanted.pop() {
        let codelet = made.entry(radix).or_insert_with(|| Codelet::new(radix));
        wanted.extend([codelet.rows.len(), codelet.columns.len()].iter().filter(|&&side| side > 0));
    }
    made.into_values().collect()
}

impl Codelet {
    fn new(radix: usize) -> Self {
        let literals = |power| {
            let root = root(power, radix);
            [root.re, root.im].map(|part| format!("{:?}f", part as f32))
        };
        let roots = (0..radix).map(literals).collect();
        let primes = prime_factors(radix);
        if primes.len() < 2 {
            return Self {
                radix,
                roots,
                columns: Vec::new(),
                rows: Vec::new(),
                outputs: Vec::new(),
            };
        }
        let prime_power: usize = primes.iter().filter(|&&prime| prime == primes[0]).product();
        // Sides with no common factor need no twiddles between them (Good and Thomas).
        let coprime = prime_power < radix;
        let height =
            if coprime { prime_power } else { primes[..primes.len() / 2].iter().product() };
        let width = radix / height;
        let input = |column: usize, down: usize| match coprime {
            true => (down * width + column * height) % radix,
            false => down * width + column,
        };
        let power = |row: usize, column: usize| if coprime { 0 } else { row * column };
        let output = |k: usize| [k % height, if coprime { k % width } else { k / height }];
        Self {
            radix,
            roots,
            columns: (0..width).map(|x| (0..height).map(|y| input(x, y)).collect()).collect(),
            rows: (0..height).map(|y| (0..width).map(|x| power(y, x)).collect()).collect(),
            outputs: (0..radix).map(output).collect(),
        }
    }
}
