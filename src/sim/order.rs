//! Which workgroups to simulate first, when not all fit the budget.

use std::collections::HashSet;

use rand::RngExt;

use crate::base::random;

/// Every workgroup once: the first and the last, the corners, the middles of the edges and faces, and
/// then seeded ones. Each is followed by its neighbours, since those are what it races with.
pub(super) fn by_interest(grid: [u32; 3]) -> impl Iterator<Item = u64> {
    let sides = grid.map(u64::from);
    let (count, strides) = (sides.iter().product::<u64>(), [1, sides[0], sides[0] * sides[1]]);
    let lattice = move |places: u64| {
        (0..places.pow(3)).map(move |at| {
            let place = |axis: usize| {
                [0, sides[axis] - 1, sides[axis] / 2]
                    [(at / places.pow(axis as u32) % places) as usize]
            };
            (0..3).map(|axis| place(axis) * strides[axis]).sum()
        })
    };
    let mut generator = random::generator(0, 0);
    let seeded = (0..count).map(move |_| generator.random_range(0..count));
    let with_neighbours = move |group: u64| {
        let step = move |axis: usize| match group / strides[axis] % sides[axis] {
            at if at + 1 < sides[axis] => group + strides[axis],
            _ if sides[axis] > 1 => group - strides[axis],
            _ => group,
        };
        std::iter::once(group).chain((0..3).map(step))
    };
    let corners = [0, count - 1].into_iter().chain(lattice(2));
    let mut seen = HashSet::new();
    let rest = lattice(3).chain(seeded).flat_map(with_neighbours);
    corners.chain(rest).chain(0..count).filter(move |group| seen.insert(*group))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_corners_come_first_and_nothing_is_left_out() {
        let mut order = Vec::from_iter(by_interest([10, 7, 1]));
        assert_eq!(order[..6], [0, 69, 9, 60, 1, 10]);
        order.sort_unstable();
        assert_eq!(order, Vec::from_iter(0..70));
    }
}
