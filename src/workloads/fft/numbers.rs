//! Roots of unity and factoring.

use std::f64::consts::FRAC_PI_2;

use num_complex::{Complex32, Complex64};

/// exp(-2πi · power / order), exact on the axes.
pub(crate) fn root(power: usize, order: usize) -> Complex64 {
    let quarters = 4 * (power % order);
    let (sin, cos) = (FRAC_PI_2 * (quarters % order) as f64 / order as f64).sin_cos();
    match quarters / order {
        0 => Complex64::new(cos, -sin),
        1 => Complex64::new(-sin, -cos),
        2 => Complex64::new(-cos, sin),
        _ => Complex64::new(sin, cos),
    }
}

pub(crate) fn narrow(value: Complex64) -> Complex32 {
    Complex32::new(value.re as f32, value.im as f32)
}

pub(crate) fn widen(value: Complex32) -> Complex64 {
    Complex64::new(value.re.into(), value.im.into())
}

/// In ascending order, with repeats.
pub(crate) fn prime_factors(mut number: usize) -> Vec<usize> {
    let (mut factors, mut divisor) = (Vec::new(), 2);
    while divisor * divisor <= number {
        if number.is_multiple_of(divisor) {
            factors.push(divisor);
            number /= divisor;
        } else {
            divisor += 1;
        }
    }
    factors.extend((number > 1).then_some(number));
    factors
}

pub(crate) fn is_prime(number: usize) -> bool {
    prime_factors(number).len() == 1
}

/// The fewest factors of `number` that all pass `fits`, as even as can be and smallest first.
/// Every prime factor must pass.
pub(crate) fn even_factors(number: usize, fits: impl Fn(usize) -> bool) -> Vec<usize> {
    fn search(number: usize, parts: u32, allowed: &[usize]) -> Option<Vec<usize>> {
        if parts == 0 {
            return (number == 1).then(Vec::new);
        }
        allowed.iter().enumerate().rev().find_map(|(index, &smallest)| {
            let possible =
                number.is_multiple_of(smallest) && smallest.saturating_pow(parts) <= number;
            let rest =
                possible.then(|| search(number / smallest, parts - 1, &allowed[index..]))??;
            Some([vec![smallest], rest].concat())
        })
    }
    let small = (1..=number.isqrt()).filter(|divisor| number.is_multiple_of(*divisor));
    let divisors = small.flat_map(|divisor| [divisor, number / divisor]);
    let mut allowed: Vec<_> = divisors.filter(|&divisor| divisor > 1 && fits(divisor)).collect();
    allowed.sort_unstable();
    let found = (1..usize::BITS).find_map(|parts| search(number, parts, &allowed));
    found.expect("every prime factor fits")
}

/// The powers 0 to `prime - 2` of a number whose powers reach every non-zero residue.
pub(crate) fn generator_powers(prime: usize) -> Vec<usize> {
    let cycle = |base: usize| -> Vec<usize> {
        let next = |power: &usize| Some(power * base % prime).filter(|&power| power != 1);
        std::iter::successors(Some(1), next).collect()
    };
    (1..prime).map(cycle).find(|powers| powers.len() == prime - 1).expect("a prime has a generator")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_on_the_axes_are_exact() {
        let expected = [(1.0, 0.0), (0.0, -1.0), (-1.0, 0.0), (0.0, 1.0), (1.0, 0.0)];
        assert_eq!(
            [0, 3, 6, 9, 12].map(|power| root(power, 12)),
            expected.map(|(re, im)| Complex64::new(re, im))
        );
    }

    #[test]
    fn a_length_splits_into_the_fewest_and_most_even_radices() {
        assert_eq!(prime_factors(44_100), [2, 2, 3, 3, 5, 5, 7, 7]);
        assert_eq!(even_factors(4096, |radix| radix <= 32), [16, 16, 16]);
        assert_eq!(even_factors(360, |radix| radix <= 32), [18, 20]);
    }

    #[test]
    fn rader_s_order_visits_every_residue_once() {
        assert_eq!(generator_powers(7), [1, 3, 2, 6, 4, 5]);
    }
}
