// FFT codelets: an unrolled in-register DFT for each radix, by Cooley-Tukey factorisation or, for
// an odd prime, directly. Mirrors `fft::gpu::codelet::Codelet`.
{%- for codelet in codelets %}
{%- set radix = codelet.radix %}

fn dft{{ radix }}({% for i in range(radix) %}x{{ i }}: vec2f, {% endfor %}) -> array<vec2f, {{ radix }}> {
{%- if radix == 1 %}
    return array(x0);
{%- elif radix == 2 %}
    return array(x0 + x1, x0 - x1);
{%- elif codelet.columns %}
  {%- for column in codelet.columns %}
    let column{{ loop.index0 }} = dft{{ column | length }}(x{{ column | join(", x") }});
  {%- endfor %}
  {%- for row in codelet.rows %}
    {%- set k = loop.index0 %}
    let row{{ k }} = dft{{ row | length }}(
    {%- for power in row %}
      {%- set value = "column" ~ loop.index0 ~ "[" ~ k ~ "]" %}
      {%- if power == 0 %}{{ value }}
      {%- elif 4 * power == radix %}mul_minus_i({{ value }})
      {%- elif 2 * power == radix %}-{{ value }}
      {%- else %}complex_mul({{ value }}, vec2f({{ codelet.roots[power] | join(", ") }}))
      {%- endif %}, {% endfor %});
  {%- endfor %}
    return array({% for row, at in codelet.outputs %}row{{ row }}[{{ at }}], {% endfor %});
{%- else %}
  {#- An odd prime: outputs k and radix - k share their products. #}
  {%- set half = range(1, radix // 2 + 1) %}
  {%- for i in half %}
    let sum{{ i }} = x{{ i }} + x{{ radix - i }};
    let diff{{ i }} = x{{ i }} - x{{ radix - i }};
  {%- endfor %}
  {%- for k in half %}
    let even{{ k }} = x0{% for i in half %} + sum{{ i }} * {{ codelet.roots[i * k % radix][0] }}{% endfor %};
    let odd{{ k }} = mul_minus_i({% for i in half %}{{ "" if loop.first else " + " }}diff{{ i }} * {{ codelet.roots[i * k % radix][1] }}{% endfor %});
  {%- endfor %}
    return array(x0{% for i in half %} + sum{{ i }}{% endfor %},
        {% for k in half %}even{{ k }} - odd{{ k }}, {% endfor %}
        {% for k in half | reverse %}even{{ k }} + odd{{ k }}, {% endfor %});
{%- endif %}
}
{%- endfor %}
