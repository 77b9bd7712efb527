//! Seeded data that is the same on every machine and thread count.

use rand::RngExt;
use rayon::prelude::*;

use crate::base::random::generator;

const BLOCK: usize = 1 << 16;

/// Values uniform in [-1, 1). A shorter run under the same seed is a prefix of a longer one.
pub fn uniform(count: usize, seed: u64) -> Vec<f32> {
    let mut values = vec![0.0; count];
    values.par_chunks_mut(BLOCK).enumerate().for_each(|(index, block)| {
        let mut random = generator(seed, index as u64);
        block.fill_with(|| random.random::<f32>() * 2.0 - 1.0);
    });
    values
}
