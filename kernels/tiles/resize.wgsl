// Separable image resize with a sliding window in registers. The batch is stacked into one tall
// image, and each axis has a table of filter taps.
//
// A row is a run of `Value`s, and a plane is one subgroup-wide row of threads. Its lanes take
// neighbouring values, so loads and stores coalesce whatever the channel count. Each thread walks
// down its output rows, and keeps the horizontally filtered source rows that the next one needs.
alias Value = {{ value }};

const LANES = {{ lanes }}u;
const PLANES = {{ planes }}u;
const COLUMN = {{ lanes * parts }}u;
const PIXEL = {{ pixel }}u;
const SOURCE_ROW = {{ source_row }}u;
const TARGET_ROW = {{ target_row }}u;

// Mirrors `tiles::kernel::Launch`.
struct Launch {
    first_tile: vec2u,
    rows: u32,
    cols: u32,
    height: u32,
}

var<immediate> launch: Launch;
@group(0) @binding(0) var<storage, read> input: array<Value>;
// For each output column or row: its first source, then the bits of its weights.
@group(0) @binding(1) var<storage, read> x_taps: array<vec4u>;
@group(0) @binding(2) var<storage, read> y_taps: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> output: array<Value>;
{% if staged %}
var<workgroup> staged: array<Value, {{ staged }}>;
{% endif %}

{% set source = "staged" if staged else "input" %}

{% macro weight(record, tap) -%}
bitcast<f32>({{ record }}_{{ (tap + 1) // 4 }}[{{ (tap + 1) % 4 }}])
{%- endmacro %}

{# Filters the source row `start + tap` horizontally, into each part's window. #}
{% macro filter_row(tap) -%}
    {% for part in range(parts) %}
    {
        let at = (start + {{ tap }}) * stride + source{{ part }};
        window{{ part }}_{{ tap }} = {% for i in range(taps_across) -%}
            {{ " + " if i }}{{ source }}[at + {{ i * pixel }}]
            {%- if weighted %} * {{ weight("x_taps" ~ part, i) }}{% endif %}
        {%- endfor %};
    }
    {% endfor %}
{%- endmacro %}

@compute @workgroup_size(LANES, PLANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let tile = launch.first_tile + group.xy;
    let left = tile.x * launch.cols * COLUMN;
    let right = min(left + launch.cols * COLUMN, TARGET_ROW);
    let top = (tile.y * PLANES + thread.y) * launch.rows;
    let bottom = min(top + launch.rows, launch.height);

{% if staged %}
    let tile_top = tile.y * PLANES * launch.rows;
    let tile_last = min(tile_top + PLANES * launch.rows, launch.height) - 1;
    let first_row = y_taps[tile_top * {{ record_down }}].x;
    let row_count = y_taps[tile_last * {{ record_down }}].x + {{ taps_down }} - first_row;
    let first = x_taps[left / PIXEL * {{ record_across }}].x * PIXEL;
    let stride = (x_taps[(right - 1) / PIXEL * {{ record_across }}].x + {{ taps_across }}) * PIXEL - first;
    for (var row = thread.y; row < row_count; row += PLANES) {
        for (var i = thread.x; i < stride; i += LANES) {
            staged[row * stride + i] = input[(first_row + row) * SOURCE_ROW + first + i];
        }
    }
    workgroupBarrier();
{% else %}
    let first_row = 0u;
    let first = 0u;
    let stride = SOURCE_ROW;
{% endif %}

    if top >= bottom {
        return;
    }
    for (var x = left + thread.x; x < right; x += COLUMN) {
    {% for part in range(parts) %}
        let x{{ part }} = min(x + {{ part * lanes }}, TARGET_ROW - 1);
        let record{{ part }} = x{{ part }} / PIXEL * {{ record_across }};
        {% for quad in range(1 if looped else record_across) %}
        let x_taps{{ part }}_{{ quad }} = x_taps[record{{ part }} + {{ quad }}];
        {% endfor %}
        let source{{ part }} = x_taps{{ part }}_0.x * PIXEL + x{{ part }} % PIXEL - first;
        {% for tap in range(0 if looped else taps_down) %}
        var window{{ part }}_{{ tap }}: Value;
        {% endfor %}
    {% endfor %}

        // No row starts anywhere near this, so the first one fills the whole window.
        var previous = 0x80000000u;
        for (var y = top; y < bottom; y++) {
            {% for quad in range(1 if looped else record_down) %}
            let y_taps_{{ quad }} = y_taps[y * {{ record_down }} + {{ quad }}];
            {% endfor %}
            let start = y_taps_0.x - first_row;
        {% if looped %}
            {% for part in range(parts) %}
            var result{{ part }} = Value();
            for (var j = 1u; j <= {{ taps_down }}; j++) {
                var line = Value();
                for (var i = 1u; i <= {{ taps_across }}; i++) {
                    let value = {{ source }}[(start + j - 1) * stride + source{{ part }} + (i - 1) * PIXEL];
                    line += value * bitcast<f32>(x_taps[record{{ part }} + i / 4][i % 4]);
                }
                result{{ part }} += line * bitcast<f32>(y_taps[y * {{ record_down }} + j / 4][j % 4]);
            }
            {% endfor %}
        {% else %}
            {% for advance in advances %}
            if start - previous == {{ advance }} {
                {% for tap in range(taps_down) %}
                {% if tap + advance >= taps_down %}
                {{ filter_row(tap) }}
                {% elif advance %}
                {% for part in range(parts) %}
                window{{ part }}_{{ tap }} = window{{ part }}_{{ tap + advance }};
                {% endfor %}
                {% endif %}
                {% endfor %}
            } else
            {% endfor %}
            {
                {% for tap in range(taps_down) %}{{ filter_row(tap) }}{% endfor %}
            }
            previous = start;
            {% for part in range(parts) %}
            let result{{ part }} = {% for tap in range(taps_down) -%}
                {{ " + " if tap }}window{{ part }}_{{ tap }}
                {%- if weighted %} * {{ weight("y_taps", tap) }}{% endif %}
            {%- endfor %};
            {% endfor %}
        {% endif %}
            {% for part in range(parts) %}
            if TARGET_ROW % COLUMN == 0 || x + {{ part * lanes }} < TARGET_ROW {
                output[y * TARGET_ROW + x + {{ part * lanes }}] = result{{ part }};
            }
            {% endfor %}
        }
    }
}
