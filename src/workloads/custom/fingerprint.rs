//! Fingerprints of a configuration's outputs.

use anyhow::Result;

use super::data::Numbers;
use super::lru::LruCache;
use super::setup::{OutputBinding, Setup};
use super::tolerance::{Magnitudes, SpecTolerance, Tolerance, round_up};
use super::verify::Compared;
use crate::base::files;
use crate::report::{Element, Fingerprint, Fingerprints};

/// Remembers the latest, since most configurations give the very same bytes.
#[derive(Default)]
pub(crate) struct Fingerprinter(LruCache<(Fingerprint, Magnitudes)>);

impl Fingerprinter {
    /// `is_independent` says whether the reference that the errors are from can be trusted.
    pub(crate) fn of(
        &mut self,
        setup: &Setup,
        key: u128,
        outputs: &[Compared],
        is_independent: bool,
    ) -> Result<Fingerprints> {
        let mut all = Fingerprints::new(key);
        for (OutputBinding { name, tolerance, .. }, compared) in setup.outputs.iter().zip(outputs) {
            let error = compared.relative_error;
            let numbers = setup.contents[name].numbers(&compared.actual);
            let known = format!(
                "{key} {} {} {:?}",
                files::hash(numbers.bytes),
                numbers.count,
                numbers.layout
            );
            let (fingerprint, sizes) = &*self.0.get(known, || {
                let sizes = Magnitudes::of(numbers);
                Ok((
                    Fingerprint::of(key, numbers.count, sizes.mean, |at| element(numbers, at)),
                    sizes,
                ))
            })?;
            // Only where nothing measures the error does the spec's tolerance say what is rounding.
            let given = if is_independent && error.is_some() {
                SpecTolerance::default()
            } else {
                *tolerance
            };
            let rounding = numbers.layout.coarsest_float().map_or(0.0, |number| {
                let Tolerance { rtol, atol } = Tolerance::of(number, given, sizes, setup.terms());
                // One digit, since more would give away the output's size.
                round_up(rtol + (atol / sizes.mean.max(f64::MIN_POSITIVE)).min(1e9), 1)
            });
            all.outputs.insert(name.clone(), fingerprint.clone().within(rounding, error));
        }
        self.0.keep(2 * setup.outputs.len());
        Ok(all)
    }
}

fn element(numbers: Numbers<'_>, index: usize) -> Element {
    match numbers.get(index) {
        (number, _) if !number.is_float() => {
            let bytes = numbers.raw(index).1.iter().rev();
            Element::Exact(bytes.fold(0, |bits, byte| bits << 8 | u64::from(*byte)))
        }
        (_, value) if value.is_finite() => Element::Rounded(value),
        // GPUs differ in which NaN they give.
        (_, value) => Element::Exact(if value.is_nan() { u64::MAX } else { value.to_bits() }),
    }
}
