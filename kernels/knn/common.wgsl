// Constants, immediates and sort keys of the brute-force cosine kNN kernels.

const D = {{ d }}u;
// The vec4s in a row of `unit`, which is padded with zeros.
const ROW_VECTORS = (D + 3) / 4;
const ROW_THREADS = 32u;
// The rows in a tile, and the columns in one vec4u of the mask.
const TILE = 128u;
// Scales small components out of f16's subnormal range.
const F16_SCALE = 1024.0;
// Scales the rounding errors in `unit_error` to about the size of the values.
const ERROR_SCALE = 0x1p24;
// Both mirror `knn::distance`.
const FAR = 0.5;
const MIN_DISTANCE = 0x1p-70;
// Beyond any cosine.
const SENTINEL = 4.0;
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

// The first band of columns has no top k to take a threshold from, so its filter also writes the
// maximum cosine of each mask word's 32 columns.
fn writes_tile_max(step: Step) -> bool {
    return step.first_column == 0;
}

fn precedes(a: Key, b: Key) -> bool {
    return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y));
}

fn key_of(distance: f32, index: u32) -> Key {
    return Key(select(bitcast<u32>(min(distance, 2)), 0u, distance < MIN_DISTANCE), index);
}
