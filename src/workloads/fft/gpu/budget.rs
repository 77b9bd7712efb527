//! What a kernel may use, and the factors of a length that follow from it.

use crate::gpu::Capabilities;
use crate::workloads::fft::numbers::{even_factors, is_prime, prime_factors};

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub workgroup_bytes: usize,
    pub threads: usize,
    /// The largest radix that is not a prime.
    pub radix: usize,
    /// The same in large workgroups, where a barrier costs more than registers do.
    pub wide_radix: usize,
    pub largest_prime: usize,
    /// The points that a thread and a workgroup should hold.
    pub thread_points: usize,
    pub tile_points: usize,
    /// The longest transform done in one pass, and the longest pass of several.
    pub single_pass: usize,
    pub strided_pass: usize,
    /// The most points in a workgroup whose lanes lie side by side in memory.
    pub strided_tile_points: usize,
}

impl Budget {
    /// Within the least that WebGPU promises, and quick to compile.
    pub(crate) const PORTABLE: Self = Self {
        workgroup_bytes: 16 << 10,
        threads: 256,
        radix: 8,
        wide_radix: 8,
        largest_prime: 13,
        thread_points: 8,
        tile_points: 128,
        single_pass: 2048,
        strided_pass: 256,
        strided_tile_points: 1024,
    };

    pub fn of(gpu: &Capabilities) -> Self {
        if gpu.software {
            return Self::PORTABLE;
        }
        let limits = &gpu.limits;
        let workgroup_bytes = limits.max_compute_workgroup_storage_size as usize;
        let threads = limits.max_compute_invocations_per_workgroup;
        let threads = threads.min(limits.max_compute_workgroup_size_x) as usize;
        // A pass can always make do with two bytes of workgroup memory for each point.
        let single_pass = (workgroup_bytes / 3).min(16 * threads);
        let strided_tile_points = 1 << single_pass.min(8192).ilog2();
        Self {
            workgroup_bytes,
            threads,
            radix: 20,
            wide_radix: 32,
            largest_prime: 31,
            thread_points: 12,
            tile_points: 512,
            single_pass,
            strided_pass: strided_tile_points / 8,
            strided_tile_points,
        }
    }

    pub(super) fn is_smooth(&self, length: usize) -> bool {
        prime_factors(length).iter().all(|&prime| prime <= self.largest_prime)
    }

    /// Whether Rader's algorithm can do this length in one kernel.
    pub(super) fn suits_rader(&self, n: usize) -> bool {
        let most = self.single_pass.min(self.workgroup_bytes / size_of::<f32>());
        n <= most && is_prime(n) && self.is_smooth(n - 1)
    }

    /// The stages of a pass over rows of `size` points, smallest first.
    pub(super) fn radices(&self, length: usize, size: usize) -> Vec<usize> {
        let most = if size > 8 * self.tile_points { self.wide_radix } else { self.radix };
        even_factors(length, |radix| radix <= most || is_prime(radix))
    }

    /// Smallest first.
    pub(super) fn pass_lengths(&self, size: usize) -> Vec<usize> {
        match size <= self.single_pass {
            true => vec![size],
            false => even_factors(size, |length| length <= self.strided_pass),
        }
    }

    /// The cheapest size for a convolution that holds a chirp of `n` points.
    pub(super) fn padded_size(&self, n: usize) -> usize {
        let least = 2 * n - 1;
        let odd_parts = [1, 3, 5, 7, 9, 15, 21, 25, 27, 35, 45, 63, 75, 135];
        let sizes = odd_parts.map(|odd: usize| odd * least.div_ceil(odd).next_power_of_two());
        let cost = |&size: &usize| {
            let lengths = self.pass_lengths(size);
            let stages: usize =
                lengths.iter().map(|&length| self.radices(length, size).len()).sum();
            // Powers of two waste no threads and meet no bank conflicts.
            size * (2 * lengths.len() + stages) * if size.is_power_of_two() { 7 } else { 8 }
        };
        sizes.into_iter().min_by_key(cost).unwrap_or(least)
    }
}
