// The plain cosine distance between two rows of `unit`.
fn distance_between(a: u32, b: u32) -> f32 {
    var sums = vec4f();
    for (var quad = 0u; quad < QUADS; quad++) {
        sums += unit[a * QUADS + quad] * unit[b * QUADS + quad];
    }
    return 1 - ((sums.x + sums.y) + (sums.z + sums.w));
}
