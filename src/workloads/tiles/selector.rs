//! Chooses a geometry from the problem and the adapter, with no timing.

use super::geometry::{Geometry, Goal};
use super::kernel::Lanes;
use super::taps::ResizePlan;
use crate::gpu::Capabilities;

/// Planes that keep a large GPU busy.
const SATURATING_PLANES: usize = 6000;

pub(crate) fn on_gpu(plan: &ResizePlan, goal: Goal, gpu: &Capabilities) -> Geometry {
    let problem = &plan.problem;
    let lanes = Lanes::of(problem, gpu.subgroup_sizes, gpu.software);
    let planes = 4.min(gpu.limits.max_compute_invocations_per_workgroup / lanes.count as u32);
    let one_row_each = lanes.tiles_across(problem, 1) * problem.to.rows();
    let (taps, step) = (plan.down.count, problem.from.height as f64 / problem.to.height as f64);
    // More rows spread the cost of filling the window, but scatter the traffic to memory.
    let max_rows = match taps {
        _ if goal == Goal::Latency => 1,
        1 => 4,
        _ if step >= taps as f64 - 0.5 => 1,
        4.. if step <= 1.0 => 8,
        _ => 4,
    };
    let rows = (one_row_each / SATURATING_PLANES).clamp(1, max_rows);
    Geometry::in_place(planes, 1 << rows.ilog2(), 1)
}

/// The least output that repays waking another thread.
const MIN_VALUES_PER_THREAD: usize = 16_384;

pub(crate) fn on_cpu(plan: &ResizePlan, threads: usize) -> Geometry {
    let to = plan.problem.to;
    let planes = threads.min(to.values() / MIN_VALUES_PER_THREAD).next_power_of_two().min(32);
    // Tall bands reuse more filtered rows, while every thread still gets a few.
    let rows = 1 << (to.rows() / (2 * planes)).clamp(1, (256 / planes).min(32)).ilog2();
    Geometry::in_place(planes as u32, rows, (512 / (planes as u32 * rows)).min(8))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Side;
    use crate::workloads::tiles::{Mode, Problem, Tier};

    fn chosen(side: usize, threads: usize) -> Geometry {
        let problem = Problem::new([1, 8, 8, 1], [side, side], Mode::Bilinear, true).unwrap();
        on_cpu(&ResizePlan::new(problem), threads)
    }

    #[test]
    fn the_cpu_takes_one_thread_for_a_small_output_and_all_for_a_large_one() {
        assert_eq!([chosen(64, 16).planes, chosen(2048, 16).planes], [1, 16]);
    }

    #[test]
    fn the_cpu_s_choice_is_always_in_the_full_tier() {
        for side in [1, 100, 700, 5000] {
            for threads in [1, 3, 12, 200] {
                assert!(Tier::Full.holds(Side::Cpu, chosen(side, threads)), "{side}, {threads}");
            }
        }
    }
}
