// Cosine distance between two normalised rows: 1 - cos when they are far apart, and otherwise half
// their squared difference, compensated with the rounding errors in `unit_error`.

// The squared norm of two rows' difference, and its projection on their midpoint, after `parallel`
// times the midpoint is subtracted from it.
fn diff_sums(a: u32, b: u32, parallel: f32) -> vec2f {
    var squares = vec4f();
    var products = vec4f();
    for (var vector = 0u; vector < ROW_VECTORS; vector++) {
        let first = unit[a * ROW_VECTORS + vector];
        let second = unit[b * ROW_VECTORS + vector];
        let errors = unit_error[a * ROW_VECTORS + vector] - unit_error[b * ROW_VECTORS + vector];
        let middle = (first + second) / 2;
        let diff = fma(errors, vec4f(1 / ERROR_SCALE), first - second) - parallel * middle;
        squares += diff * diff;
        products += diff * middle;
    }
    return vec2f(dot(squares, vec4f(1)), dot(products, vec4f(1)));
}

// Accurate relative to itself, however small; neither row may be zero. The rows' lengths miss 1 by
// a few roundings, which is the component of their difference that is parallel to them.
fn precise_distance(a: u32, b: u32) -> f32 {
    var sums = diff_sums(a, b, 0);
    if 4 * sums.y * sums.y > sums.x {
        // Subtracting the squares would cancel.
        sums = diff_sums(a, b, sums.y);
    }
    return (sums.x - sums.y * sums.y) / 2;
}

fn distance_between(a: u32, b: u32) -> f32 {
    var sums = vec4f();
    for (var vector = 0u; vector < ROW_VECTORS; vector++) {
        sums += unit[a * ROW_VECTORS + vector] * unit[b * ROW_VECTORS + vector];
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
