// What the kNN kernels share.

const D = {{ d }}u;
// The vec4s in a row of `unit`, which is padded with zeros.
const QUADS = (D + 3) / 4;
// The threads that work on one row.
const TEAM = 32u;
// The rows in a tile, and the columns in one vec4u of the mask.
const TILE = 128u;
// Lifts small components out of f16's subnormal range.
const F16_SCALE = 1024.0;
// Lifts what rounding took from a unit row's values to about their own size.
const ERROR_SCALE = 0x1p24;
// Both mirror `knn::distance`.
const FAR = 0.5;
const MIN_DISTANCE = 0x1p-70;
// Beyond any cosine.
const NO_SCORE = 4.0;
// A distance's bits and then an index, so that sorting sends ties to the lower index.
alias Key = vec2u;
const NO_NEIGHBOUR = Key(0x7f000000, 0xffffffff);

// Mirrors `knn::gpu::Step`.
struct Step {
    n: u32,
    k: u32,
    first_row: u32,
    rows: u32,
    first_column: u32,
    end_column: u32,
}

// The first band has no neighbours to go by, so its filter also keeps the best cosine behind each
// word of the mask.
fn keeps_tops(step: Step) -> bool {
    return step.first_column == 0;
}

fn precedes(a: Key, b: Key) -> bool {
    return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y));
}

fn key_of(distance: f32, index: u32) -> Key {
    return Key(select(bitcast<u32>(min(distance, 2)), 0u, distance < MIN_DISTANCE), index);
}
