// Power-of-two scaling of a row or column into f16's range, from the bits of its absolute maximum.
fn exponent_of(amax: u32) -> u32 {
    return max(amax >> 23, 15);
}

// Puts the largest magnitude between 2^14 and 2^15.
fn scale_for(amax: u32) -> f32 {
    return bitcast<f32>((268 - exponent_of(amax)) << 23);
}

fn unscale_for(amax: u32) -> f32 {
    return bitcast<f32>((exponent_of(amax) - 14) << 23);
}
