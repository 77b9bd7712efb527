// The cosine distance between two rows of `unit` and `unit_error`.

// The squared length of the gap between two rows, and its part along them, after `along` of that
// part is taken out.
fn gap_sums(a: u32, b: u32, along: f32) -> vec2f {
    var squares = vec4f();
    var products = vec4f();
    for (var quad = 0u; quad < QUADS; quad++) {
        let first = unit[a * QUADS + quad];
        let second = unit[b * QUADS + quad];
        let errors = unit_error[a * QUADS + quad] - unit_error[b * QUADS + quad];
        let middle = (first + second) / 2;
        let gap = fma(errors, vec4f(1 / ERROR_SCALE), first - second) - along * middle;
        squares += gap * gap;
        products += gap * middle;
    }
    return vec2f(dot(squares, vec4f(1)), dot(products, vec4f(1)));
}

// Accurate relative to itself, however small; neither row may be zero. The rows' lengths miss 1 by
// a few roundings, and that difference is the part of their gap that lies along them.
fn precise_distance(a: u32, b: u32) -> f32 {
    var sums = gap_sums(a, b, 0);
    if 4 * sums.y * sums.y > sums.x {
        // Subtracting the squares would cancel.
        sums = gap_sums(a, b, sums.y);
    }
    return (sums.x - sums.y * sums.y) / 2;
}

fn distance_between(a: u32, b: u32) -> f32 {
    var sums = vec4f();
    for (var quad = 0u; quad < QUADS; quad++) {
        sums += unit[a * QUADS + quad] * unit[b * QUADS + quad];
    }
    let distance = 1 - ((sums.x + sums.y) + (sums.z + sums.w));
    if distance >= FAR {
        return distance;
    }
    if a == b {
        return 0;
    }
    return precise_distance(a, b);
}
