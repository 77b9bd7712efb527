// Radix-2 decimation-in-time butterfly network, a few consecutive stages at a time in registers.
// Every butterfly has its own twiddle. A lane is the points that these stages join, `half` apart.
{% include "fft/step.wgsl" %}
{%- set points = 2 ** stages %}
{%- set lanes = n // points %}

// The lowest `bits` bits of `index` in reverse order.
fn bit_reverse(index: u32, bits: u32) -> u32 {
    return reverseBits(index) >> 1 >> (31 - bits);
}

@compute @workgroup_size({{ threads }})
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let item = slice.first_lane + group_index(group, groups) * {{ threads }} + thread;
    if item >= slice.end_lane {
        return;
    }
    let row = item / {{ lanes }};
    let source_row = (slice.source_row + row) * {{ n }};
{%- if ends.first %}
    // Lanes are assigned in bit-reversed order, so that neighbours read neighbouring points.
    let lane = bit_reverse(item % {{ lanes }}, {{ bits - stages }});
{%- else %}
    let lane = item % {{ lanes }};
{%- endif %}
    let block = lane / {{ half }} * {{ half * points }};
    let offset = lane % {{ half }};
{%- for i in range(points) %}
  {%- set index = "block + offset + " ~ i * half %}
    var x{{ i }} = load(source_row + {{ "bit_reverse(" ~ index ~ ", " ~ bits ~ ")" if ends.first else index }});
{%- endfor %}
{%- for stage in range(stages) %}
  {%- set reach = 2 ** stage %}
  {%- for pair in range(points // 2) %}
    {%- set upper = pair // reach * 2 * reach + pair % reach %}
    {
        let twiddled = complex_mul(x{{ upper + reach }}, table[block / 2 + offset + {{ stage * n // 2 + pair * half }}]);
        x{{ upper + reach }} = x{{ upper }} - twiddled;
        x{{ upper }} += twiddled;
    }
  {%- endfor %}
{%- endfor %}
{%- for i in range(points) %}
    store((slice.target_row + row) * {{ n }} + block + offset + {{ i * half }}, x{{ i }});
{%- endfor %}
}
