//! The simulator against the adapter, on generated expressions and control flow.

use kernelscope::base::random::generator;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

use crate::simulator_support::{THREADS, buffer, kernel, run_both, words};

/// Writes random WGSL whose result is defined to the bit.
struct Writer {
    random: Xoshiro256PlusPlus,
    loops: usize,
}

impl Writer {
    /// In the forms, `$u`, `$i`, `$f`, `$b` and `$v` stand for expressions, and `$s` for statements.
    fn fill(&mut self, kind: char, depth: u32) -> String {
        let forms: &[&str] = match (kind, depth) {
            ('u', 0) => &["a", "b", "v.y", "list[a % 5]", "item.count", "v[b & 3]"],
            ('i', 0) => &["c", "i32(b)", "item.pair[a & 1]"],
            // Floats stay small whole numbers, which no rounding changes.
            ('f', 0) => &["f32(a & 15)", "f32(c % 9)"],
            ('b', 0) => &["(a & 1) == 0", "c < 0"],
            ('v', 0) => &["v", "v.wzxy"],
            ('u', _) => &[
                "$u + $u",
                "$u - $u",
                "$u * $u",
                "$u / $u",
                "$u % $u",
                "$u & $u",
                "$u | $u",
                "$u ^ $u",
                "~$u",
                "$u << ($u & 31)",
                "$u >> ($u & 31)",
                "min($u, $u)",
                "select($u, $u, $b)",
                "u32($i)",
                "u32($b)",
                "u32(abs($f))",
                "countOneBits($u)",
                "reverseBits($u)",
                "firstLeadingBit($u)",
                "firstTrailingBit($u)",
                "countLeadingZeros($u)",
                "countTrailingZeros($u)",
                "extractBits($u, $u & 63, $u & 63)",
                "insertBits($u, $u, $u & 63, $u & 63)",
                "dot($v, $v)",
                "$v[$u % 4]",
                "array($u, $u, 7)[$u % 3]",
                "pack4xU8($v)",
                "pack4xU8Clamp($v)",
            ],
            ('i', _) => &[
                "$i + $i",
                "$i * $i",
                "$i / $i",
                "$i % $i",
                "-$i",
                "$i >> ($u & 31)",
                "max($i, $i)",
                "clamp($i, -70, 900)",
                "sign($i)",
                "abs($i % 999)",
                "i32($f)",
                "bitcast<i32>($u)",
                "firstLeadingBit($i)",
                "extractBits($i, $u & 63, $u & 63)",
                "dot4I8Packed($u, $u)",
                "unpack4xI8($u).z",
            ],
            ('f', _) => &[
                "$f + $f",
                "$f - $f",
                "f32($u % 5) * f32($i % 7)",
                "max($f, $f)",
                "floor($f / 2)",
                "round($f / 2)",
                "select($f, $f, $b)",
                "sign($f)",
            ],
            ('b', _) => &[
                "$u < $u",
                "$i >= $i",
                "$f == $f",
                "$b && $b",
                "$b || $b",
                "!$b",
                "any($v > $v)",
                "all($v != $v)",
            ],
            ('v', _) => &[
                "vec4($u, $v.xz, $u)",
                "$v + $u",
                "$v * $v",
                "select($v, $v, $v < $v)",
                "max($v, vec4($u))",
                "unpack4xU8($u)",
            ],
            (_, 0) => &[
                "a = $u;",
                "b += $u;",
                "c = $i;",
                "v = $v;",
                "v[$u & 3] = $u;",
                "list[$u % 5] ^= $u;",
                "item = Item($u, vec2($i, $i));",
                "mix_in(&b, $u);",
            ],
            _ => &[
                "$s $s $s",
                "if $b { $s }",
                "if $b { $s } else if $b { $s } else { $s }",
                "$s if ($u & 7) == 0 { return $u; }",
                "switch $u % 5 { case 0, 3: { $s } case 1: { if $b { break; } $s } case 4, default: { $s } }",
                "for (var k# = 0u; k# < ($u & 3); k#++) { $s if $b { continue; } $s if $b { break; } $s }",
                "var k# = $u & 3; loop { var fresh: u32; fresh += $u; $s continuing { a ^= fresh; k#++; break if k# > 3; } }",
                "for (var k# = 0u; k# < 3; k#++) { switch $i % 3 { case -1: { continue; } default: { $s } } $s }",
            ],
        };
        self.loops += 1;
        let form = forms.choose(&mut self.random).unwrap().replace('#', &self.loops.to_string());
        let mut pieces = form.split('$');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let part = piece.chars().next().unwrap();
            let depth =
                if kind == 's' && part != 's' { self.random.random_range(0..3) } else { depth - 1 };
            text += &(self.fill(part, depth) + &piece[1..]);
        }
        if kind == 's' { text } else { format!("({text})") }
    }
}

#[test]
fn generated_programs_give_the_adapter_s_bits() {
    for seed in 0..60 {
        let body = Writer { random: generator(seed, 0), loops: 0 }.fill('s', 3);
        let declarations = format!(
            "struct Item {{ count: u32, pair: vec2i }}
            var<private> item: Item;
            fn mix_in(to: ptr<function, u32>, value: u32) {{ if value > *to {{ *to -= value; return; }} *to ^= value; }}
            fn generated(given: vec4u) -> u32 {{
                var v = given; var a = v.x; var b = v.y; var c = i32(v.z); var list = array(a, b, v.w, 3, 4);
                {body}
                return a ^ (b * 3) ^ (u32(c) * 5) ^ dot(v, vec4(7, 11, 13, 17)) ^ (list[0] + list[1] * 19 + list[2] * 23 + list[3] * 29 + list[4] * 31);
            }}"
        );
        let source = kernel(
            &declarations,
            "vec4u",
            "let result = generated(w); output[i] = vec4(result, item.count, vec2u(item.pair));",
        );
        let [adapter, simulated] = run_both(&source, &[words(seed), buffer(vec![0; 16 * THREADS])]);
        let differing = adapter.chunks(16).zip(simulated.chunks(16)).position(|(a, b)| a != b);
        assert_eq!(differing, None, "seed {seed}\n{source}");
    }
}
