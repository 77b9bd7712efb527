// Powers of two that bring a row or column into f16's range, from the bits of its largest magnitude.
fn exponent_of(largest: u32) -> u32 {
    return max(largest >> 23, 15);
}

// Puts the largest magnitude between 2^14 and 2^15.
fn scale_for(largest: u32) -> f32 {
    return bitcast<f32>((268 - exponent_of(largest)) << 23);
}

fn unscale_for(largest: u32) -> f32 {
    return bitcast<f32>((exponent_of(largest) - 14) << 23);
}
