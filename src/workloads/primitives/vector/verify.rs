//! Every element of a vector operation against f64.

use rayon::prelude::*;

use super::ALPHA;
use crate::engine::Verification;
use crate::workloads::primitives::{F32_ROUNDING, Op};

/// Roundings allowed to a sum, in units of its largest partial sum.
const SUM_ROUNDINGS: f64 = 32.0;

pub(crate) fn check(op: Op, [x, y]: [&[f32]; 2], output: &[f32]) -> Verification {
    let mut verification = Verification::new(output.len(), output.len(), "elements");
    let mut expect = |i: usize, expected, tolerance| {
        verification.expect_close(
            format_args!("element {i}"),
            expected,
            output[i].into(),
            tolerance,
        );
    };
    match op {
        Op::Sum => {
            let sum: f64 = x.par_iter().map(|&x| f64::from(x)).sum();
            expect(0, sum, SUM_ROUNDINGS * F32_ROUNDING * (sum.abs() + (x.len() as f64).sqrt()));
        }
        Op::Scan => {
            let (mut running, mut largest) = (0.0, 1.0_f64);
            for (i, &x) in x.iter().enumerate() {
                running += f64::from(x);
                largest = largest.max(running.abs());
                expect(i, running, SUM_ROUNDINGS * F32_ROUNDING * largest);
            }
        }
        _ => {
            let reference = |i: usize| {
                let x = f64::from(x[i]) * if op == Op::Saxpy { f64::from(ALPHA) } else { 1.0 };
                match y.get(i).map(|&y| f64::from(y)) {
                    // The product and the sum may each round.
                    Some(y) => (x + y, 2.0 * F32_ROUNDING * (x.abs() + y.abs())),
                    None => (x, 0.0),
                }
            };
            let is_close = |i: usize| {
                let (expected, tolerance) = reference(i);
                (f64::from(output[i]) - expected).abs() <= tolerance
            };
            if let Some(first) = (0..output.len()).into_par_iter().position_first(|i| !is_close(i))
            {
                for i in (first..output.len()).filter(|&i| !is_close(i)).take(8) {
                    let (expected, tolerance) = reference(i);
                    expect(i, expected, tolerance);
                }
            }
        }
    }
    verification
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_bad_element_is_noticed() {
        let x = [1.0, 2.0, 3.0];
        assert_eq!(check(Op::Scan, [&x, &[]], &[1.0, 3.0, 6.0]).wrong(), None);
        assert!(check(Op::Scan, [&x, &[]], &[0.0, 1.0, 3.0]).wrong().is_some());
        assert!(check(Op::Sum, [&x, &[]], &[6.001]).wrong().is_some());
        assert!(
            check(Op::Vadd, [&x, &x], &[2.0, f32::NAN, 6.0]).wrong().unwrap().contains("element 1")
        );
    }
}
