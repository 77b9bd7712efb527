// One global-memory pass of a mixed-radix Stockham autosort FFT, with Rader's or Bluestein's
// convolution fused in where the length needs it. Mirrors `fft::gpu::pass::Pass`.
//
// A workgroup takes `lanes` DFTs of `length` points. Each stage runs codelets in registers, and
// exchanges its results through workgroup memory. Names end in stage and round.
{% include "fft/step.wgsl" %}
{% include "fft/codelets.wgsl" %}

var<workgroup> tile: array<{{ "f32" if pass.split else "vec2f" }}, {{ pass.tile_length }}>;

{%- if sincos %}

// The angle stays within [-pi, pi], the only range in which WGSL promises any accuracy.
fn root_of_unity(power: u32, order: u32) -> vec2f {
    let turns = f32(i32(power) - select(0, i32(order), 2 * power > order)) / f32(order);
    return vec2f(cos(-6.283185307179586 * turns), sin(-6.283185307179586 * turns));
}
{%- endif %}

{#- A number in a `fft::gpu::tables::Grid`. Two constant rows share one load. #}
{%- macro look_up(grid, row, column) -%}
  {%- if row is number -%}
    table_pairs[{{ grid.offset + row // 2 * grid.columns }} + {{ column }}].{{ "zw" if row % 2 else "xy" }}
  {%- else -%}
    table[2 * ({{ grid.offset }} + {{ row }} / 2 * {{ grid.columns }} + {{ column }}) + {{ row }} % 2]
  {%- endif -%}
{%- endmacro %}

{%- macro twiddle(roots, row, column) -%}
  {%- if sincos -%}
    root_of_unity({{ row }} * {{ roots.step }} * {{ column }}, {{ roots.order }})
  {%- else -%}
    {{ look_up(roots, row, column) }}
  {%- endif -%}
{%- endmacro %}

{%- set columns = pass.columns %}

@compute @workgroup_size({{ pass.threads }})
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first_lane = slice.first_lane + group_index(group, groups) * {{ pass.lanes }};
{%- for stage in pass.stages %}
  {%- set s = loop.index0 %}
  {%- set points = range(stage.radix) %}
  {%- set items = pass.lanes * stage.count %}

    // Stage {{ s }}, of radix {{ stage.radix }}. Spare threads repeat the last item and store nothing.
  {%- for round in range(stage.rounds) %}
    {%- set u = s ~ "_" ~ round %}
    {%- set start = round * pass.threads %}
    {%- if start + pass.threads > items %}
    let in_range{{ u }} = thread < {{ items - start }};
    let item{{ u }} = min(thread + {{ start }}, {{ items - 1 }});
    {%- else %}
    let in_range{{ u }} = true;
    let item{{ u }} = thread + {{ start }};
    {%- endif %}
    {%- if stage.across %}
    let lane{{ u }} = item{{ u }} % {{ pass.lanes }};
    let t{{ u }} = item{{ u }} / {{ pass.lanes }};
    {%- else %}
    let lane{{ u }} = item{{ u }} / {{ stage.count }};
    let t{{ u }} = item{{ u }} % {{ stage.count }};
    {%- endif %}
    let stores{{ u }} = in_range{{ u }} & (first_lane + lane{{ u }} < slice.end_lane);
    let row{{ u }} = min(first_lane + lane{{ u }}, slice.end_lane - 1) / {{ columns }};
    let column{{ u }} = min(first_lane + lane{{ u }}, slice.end_lane - 1) % {{ columns }};
    let point{{ u }} = column{{ u }} + t{{ u }} * {{ columns }};
    let from{{ u }} = (slice.source_row + row{{ u }}) * {{ pass.source_pitch }};
    let to{{ u }} = (slice.target_row + row{{ u }}) * {{ pass.target_pitch }};
    {% for i in points %}var x{{ u }}_{{ i }}: vec2f; {% endfor %}
  {%- endfor %}
  {%- set stride = stage.count * columns %}

  {%- if loop.first %}
    {%- for round in range(stage.rounds) %}
      {%- set u = s ~ "_" ~ round %}
      {%- for i in points %}
        {%- set place = "point" ~ u ~ " + " ~ i * stride %}
        {%- if pass.orders %}
    x{{ u }}_{{ i }} = load(from{{ u }} + u32({{ look_up(pass.orders[0], i, "t" ~ u) }}.x));
        {%- elif not (ends.first and pass.chirp) %}
    x{{ u }}_{{ i }} = load(from{{ u }} + {{ place }});
        {%- elif i * stride < n %}
    if {{ "true" if (i + 1) * stride <= n else place ~ " < " ~ n }} {
        x{{ u }}_{{ i }} = complex_mul(load(from{{ u }} + {{ place }}), {{ look_up(pass.chirp, i, "point" ~ u) }});
    }
        {%- endif %}
      {%- endfor %}
      {%- if pass.entry_roots %}
        {#- The twiddles between passes, as products from two small tables. #}
        {%- set coarse, fine = pass.entry_roots %}
    let phase{{ u }} = column{{ u }} % {{ fine.columns }};
    let common{{ u }} = {{ twiddle(fine, "t" ~ u, "phase" ~ u) }};
    x{{ u }}_0 = complex_mul(x{{ u }}_0, common{{ u }});
        {%- for i in range(1, stage.radix) %}
    x{{ u }}_{{ i }} = complex_mul(x{{ u }}_{{ i }}, complex_mul(common{{ u }}, {{ twiddle(coarse, i, "phase" ~ u) }}));
        {%- endfor %}
      {%- endif %}
    {%- endfor %}
  {%- else %}
    {%- set before = pass.stages[s - 1] %}
    {%- set layout = pass.layouts[s - 1] %}
    {%- set span = before.output_span %}
    {%- set pitch = layout.block + layout.padding %}
    {%- set blocks = layout.piece_radix * stage.count // layout.block %}
    {%- set pieces = points | batch(layout.piece_radix) | list %}
    {%- for round in range(before.rounds) %}
      {%- set u = (s - 1) ~ "_" ~ round %}
    let piece{{ u }} = {{ "t" ~ u ~ " / " ~ span * blocks if pieces | length > 1 else "0u" }};
    let write{{ u }} = lane{{ u }} * {{ layout.lane_pitch }} + (t{{ u }} / {{ span }} - piece{{ u }} * {{ blocks }}) * {{ pitch }} + t{{ u }} % {{ span }};
    {%- endfor %}
    {%- for round in range(stage.rounds) %}
      {%- set u = s ~ "_" ~ round %}
      {%- if pass.orders and stage.radix == 1 %}
        {%- set row, column = [round, "thread"] if pass.lanes == 1 else ["t" ~ u ~ " / " ~ pass.threads, "t" ~ u ~ " % " ~ pass.threads] %}
    let read{{ u }} = lane{{ u }} * {{ layout.lane_pitch }} + u32({{ look_up(pass.orders[1], row, column) }}.x);
      {%- else %}
    let read{{ u }} = lane{{ u }} * {{ layout.lane_pitch }} + t{{ u }} + t{{ u }} / {{ layout.block }} * {{ layout.padding }};
      {%- endif %}
    {%- endfor %}
    {%- for part in ([".x", ".y"] if pass.split else [""]) %}
      {%- for piece in pieces %}
        {%- set turn = loop.index0 %}
        {%- if s > 1 or turn > 0 or part == ".y" %}
    workgroupBarrier();
        {%- endif %}
        {%- for round in range(before.rounds) %}
          {%- set u = (s - 1) ~ "_" ~ round %}
    if in_range{{ u }} & (piece{{ u }} == {{ turn }}) {
          {%- for i in range(before.radix) %}
        tile[write{{ u }} + {{ i * span }}] = y{{ u }}[{{ i }}]{{ part }};
          {%- endfor %}
    }
        {%- endfor %}
    workgroupBarrier();
        {%- for round in range(stage.rounds) %}
          {%- set u = s ~ "_" ~ round %}
          {%- for i in piece %}
    x{{ u }}_{{ i }}{{ part }} = tile[read{{ u }} + {{ loop.index0 * stage.count // layout.block * pitch }}];
          {%- endfor %}
        {%- endfor %}
      {%- endfor %}
    {%- endfor %}
  {%- endif %}

  {%- for round in range(stage.rounds) %}
    {%- set u = s ~ "_" ~ round %}
    {%- if stage.roots %}
    let k{{ u }} = t{{ u }} % {{ stage.roots.columns }};
      {%- for i in range(1, stage.radix) %}
    x{{ u }}_{{ i }} = complex_mul(x{{ u }}_{{ i }}, {{ twiddle(stage.roots, i, "k" ~ u) }});
      {%- endfor %}
    {%- endif %}
    {%- if stage.response %}
      {#- A convolution: multiply the spectrum in place, then start the inverse transform. #}
    let spectrum{{ u }} = dft{{ stage.radix }}({% for i in points %}x{{ u }}_{{ i }}, {% endfor %});
      {%- for i in points %}
    x{{ u }}_{{ i }} = conjugate(complex_mul(spectrum{{ u }}[{{ i }}], {{ look_up(stage.response, i, "point" ~ u) }}));
      {%- endfor %}
      {%- if pass.orders %}
    if stores{{ u }} & (t{{ u }} == 0) {
        let first_input = load(from{{ u }});
        store(to{{ u }}, first_input + spectrum{{ u }}[0]);
        x{{ u }}_0 += conjugate(first_input);
    }
      {%- endif %}
    {%- endif %}
    let y{{ u }} = dft{{ stage.radix }}({% for i in points %}x{{ u }}_{{ i }}, {% endfor %});
  {%- endfor %}

  {%- if loop.last %}
    {%- set span = pass.output_span %}
    {%- for round in range(stage.rounds) %}
      {%- set u = s ~ "_" ~ round %}
    if stores{{ u }} {
        let start = column{{ u }} / {{ span }} * {{ span * pass.length }} + column{{ u }} % {{ span }} + t{{ u }} * {{ span }};
      {%- for i in points %}
        {%- set place = "start + " ~ i * stage.count * span %}
        {%- if pass.orders %}
        store(to{{ u }} + {{ place }} + 1, conjugate(y{{ u }}[{{ i }}]));
        {%- elif not (ends.last and pass.chirp) %}
        store(to{{ u }} + {{ place }}, y{{ u }}[{{ i }}]);
        {%- elif i * stride < n %}
        if {{ "true" if (i + 1) * stride <= n else place ~ " < " ~ n }} {
            store(to{{ u }} + {{ place }}, complex_mul(conjugate(y{{ u }}[{{ i }}]), {{ look_up(pass.chirp, i, "point" ~ u) }}));
        }
        {%- endif %}
      {%- endfor %}
    }
    {%- endfor %}
  {%- endif %}
{%- endfor %}
}
