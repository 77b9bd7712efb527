//! The colour map that figures and pictures drawn on the GPU share.

pub(crate) type Rgb = [u8; 3];

/// The colour map for magnitudes, from 0 to 1.
pub(crate) fn sequential(level: f64) -> Rgb {
    colorous::VIRIDIS.eval_continuous(level.clamp(0.0, 1.0)).into_array()
}
