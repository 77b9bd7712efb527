// Register-tiled f32 GEMM with software prefetch. Each thread accumulates part_m x part_n outputs,
// and loads the next step's tiles while it multiplies those in workgroup memory. Nothing is
// repacked: reads past an edge are clamped, and A is zero past the end of k.
{% include "primitives/matmul_grid.wgsl" %}
{% set down = tile_m // part_m %}
{% set across = tile_n // part_n %}
{% set threads = down * across %}
{% set whole_vectors = n % 4 == 0 %}
{% set a_vectors = tile_m // 4 * tile_k %}
{% set b_vectors = tile_n // 4 * tile_k %}
{% set a_reads = (a_vectors + threads - 1) // threads %}
{% set b_reads = (b_vectors + threads - 1) // threads %}
{# A is transposed on its way in; an odd stride spreads those writes over the banks. #}
{% set a_stride = tile_m // 4 + 1 %}
{% set b_stride = tile_n // 4 %}

@group(0) @binding(0) var<storage, read_write> c: array<{{ "vec4f" if whole_vectors else "f32" }}>;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<{{ "vec4f" if whole_vectors else "f32" }}>;

var<workgroup> a_tile: array<vec4f, {{ stages * tile_k * a_stride }}>;
var<workgroup> b_tile: array<vec4f, {{ stages * tile_k * b_stride }}>;

// Four rows of one column.
fn read_a(row: u32, k: u32) -> vec4f {
    let rows = {{ "min(row + vec4u(0, 1, 2, 3), vec4u(M - 1))" if m % tile_m else "row + vec4u(0, 1, 2, 3)" }};
    let at = rows * K + {{ "min(k, K - 1)" if k % tile_k else "k" }};
    let values = vec4f(a[at.x], a[at.y], a[at.z], a[at.w]);
    return {{ "select(vec4f(), values, k < K)" if k % tile_k else "values" }};
}

// Four columns of one row.
fn read_b(k: u32, vector: u32) -> vec4f {
    let row = {{ "min(k, K - 1)" if k % tile_k else "k" }};
{% if whole_vectors %}
    return b[row * (N / 4) + {{ "min(vector, N / 4 - 1)" if n % tile_n else "vector" }}];
{% else %}
    let at = row * N + min(vector * 4 + vec4u(0, 1, 2, 3), vec4u(N - 1));
    return vec4f(b[at.x], b[at.y], b[at.z], b[at.w]);
{% endif %}
}

fn write_c(output: u32, row: u32, column: u32, values: vec4f) {
    if row < M && column < N {
        let at = output + row * N + column;
{% if whole_vectors %}
        c[at / 4] = values;
{% else %}
{% for lane in range(4) %}
        if column + {{ lane }} < N { c[at + {{ lane }}] = values[{{ lane }}]; }
{% endfor %}
{% endif %}
    }
}

{% macro fetch(step) %}
{% for read in range(a_reads) %}
    next_a{{ read }} = read_a(work.row + 4 * a_vector + {{ 4 * read * threads // tile_k }}, {{ step }} * {{ tile_k }} + a_k);
{%- endfor %}
{% for read in range(b_reads) %}
    next_b{{ read }} = read_b({{ step }} * {{ tile_k }} + b_k + {{ read * threads // b_stride }}, work.column / 4 + thread % {{ b_stride }});
{%- endfor %}
{% endmacro %}

@compute @workgroup_size({{ threads }})
fn main(ids: GridIds, @builtin(local_invocation_index) thread: u32) {
    let group = global_group(ids);
    if group >= launch.end_group {
        return;
    }
    let work = work_tile(group);
    // Neighbouring threads form a patch eight wide, so that they read few different vectors.
{% set patch = [across, 8] | min %}
    let x = thread % {{ patch }} + thread / {{ patch * down }} * {{ patch }};
    let y = thread / {{ patch }} % {{ down }};
    let a_k = thread % {{ tile_k }};
    let a_vector = thread / {{ tile_k }} % {{ tile_m // 4 }};
    let b_k = thread / {{ b_stride }} % {{ tile_k }};

{% for row in range(part_m) %}{% for j in range(part_n // 4) %}
    var c{{ row }}_{{ j }} = vec4f();
{%- endfor %}{% endfor %}
{% for read in range(a_reads) %}
    var next_a{{ read }}: vec4f;
{%- endfor %}
{% for read in range(b_reads) %}
    var next_b{{ read }}: vec4f;
{%- endfor %}
    {{ fetch("work.first_step") }}
    for (var step = work.first_step; step < work.end_step; step++) {
        let a_stage = step % {{ stages }} * {{ tile_k * a_stride }};
        let b_stage = step % {{ stages }} * {{ tile_k * b_stride }};
{% for read in range(a_reads) %}
        {% if a_vectors < threads %}if thread < {{ a_vectors }} {% endif %}{ a_tile[a_stage + a_k * {{ a_stride }} + a_vector + {{ read * threads // tile_k }}] = next_a{{ read }}; }
{%- endfor %}
{% for read in range(b_reads) %}
        {% if b_vectors < threads %}if thread < {{ b_vectors }} {% endif %}{ b_tile[b_stage + thread + {{ read * threads }}] = next_b{{ read }}; }
{%- endfor %}
        workgroupBarrier();
        let next_step = min(step + 1, STEPS - 1);
        {{ fetch("next_step") }}
{% for k in range(tile_k) %}
        {
{%- for j in range(part_n // 4) %}
            let b{{ j }} = b_tile[b_stage + x + {{ k * b_stride + j * across }}];
{%- endfor %}
{%- for i in range(part_m // 4) %}
            let a{{ i }} = a_tile[a_stage + y + {{ k * a_stride + i * down }}];
{%- endfor %}
{%- for row in range(part_m) %}{% for j in range(part_n // 4) %}
            c{{ row }}_{{ j }} = fma(vec4f(a{{ row // 4 }}[{{ row % 4 }}]), b{{ j }}, c{{ row }}_{{ j }});
{%- endfor %}{% endfor %}
        }
{% endfor %}
{% if stages == 1 %}
        workgroupBarrier();
{% endif %}
    }
{% for row in range(part_m) %}{% for j in range(part_n // 4) %}
    write_c(work.output, work.row + 4 * y + {{ row // 4 * down * 4 + row % 4 }}, work.column + 4 * x + {{ j * across * 4 }}, c{{ row }}_{{ j }});
{%- endfor %}{% endfor %}
}
