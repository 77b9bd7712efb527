//! Users' shaders in each dialect: what reaches them, and where their errors point.

use kernelscope::input::npy;
use kernelscope::report::Status;

use crate::custom::{RUN, cases_of, correct_cases, edit, expect_reason, statuses};
use crate::support::Sandbox;

/// Every shader here should write 3 x + 1.
fn sandbox(head: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let tail = "[sizes]\nn = 64\n[bindings.x]\nshape = 'n'\nfill = 'index'\n[bindings.y]\nexpected = 'y.npy'";
    sandbox.write("kernel.toml", format!("threads = 'n'\n{head}\n{tail}"));
    npy::write(&sandbox.path("y.npy"), &[64], (0..64).map(|x| 3.0 * f64::from(x) + 1.0)).unwrap();
    files.iter().for_each(|(name, content)| drop(sandbox.write(name, content)));
    sandbox
}

const BINDINGS: &str = "@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;\n";

fn main_of(head: &str, value: &str) -> String {
    format!(
        "{head}\n{BINDINGS}@compute @workgroup_size(THREADS)
        fn main(@builtin(global_invocation_id) id: vec3u) {{ y[id.x] = {value}; }}"
    )
}

/// Breaks a line of a file, and expects the error there.
#[track_caller]
fn expect_error_at(sandbox: &Sandbox, file: &str, old: &str, place: &str) {
    let before = sandbox.read(file);
    edit(sandbox, file, old, "misspelt");
    let (_, message) = sandbox.expect(2, RUN);
    assert!(message.contains(place) && message.contains("misspelt"), "{place}: {message}");
    sandbox.write(file, before);
}

#[test]
fn parameters_are_macros_and_win_over_the_shader_s_own() {
    let head = "#define THREADS 4\n#include \"gain.wgsl\"\n#include \"gain.wgsl\"
        struct Sized { n: u32 } // A size called n leaves this member alone. Nor does it's quote matter.
        #if n != 64 || defined(OFF) || UNKNOWN\n#error wrong branch\n#elif ON && THREADS > 8\nconst ONE = 1.0;\n#endif";
    let gain = "#pragma once\n/* a /* nested */\ncomment */\n#define TIMES(a, b) ((a) * (b))
        fn gain(value: T) -> f32 {\n    return TIMES(3.0, value);\n}";
    let sandbox = sandbox(
        "shader = 'kernel.wgsl'\ninclude = 'lib'\nparameters = { THREADS = [16, 32], ON = true, OFF = false, T = 'f32' }",
        &[
            ("kernel.wgsl", &main_of(head, "gain(x[id.x]) + select(0.0, ONE, ON && !OFF)")),
            ("lib/gain.wgsl", gain),
        ],
    );
    let cases = correct_cases(&sandbox, RUN);
    assert_ne!(cases[0].kernel_hash, cases[1].kernel_hash);
    expect_error_at(&sandbox, "lib/gain.wgsl", "3.0", "lib/gain.wgsl:6: ");
    expect_error_at(&sandbox, "kernel.wgsl", "x[id.x]", "kernel.wgsl:13: ");
    for (file, old, new, message) in [
        ("kernel.toml", "OFF = false", "OFF = true", "kernel.wgsl:6: wrong branch"),
        ("kernel.toml", "include = 'lib'", "", "kernel.wgsl:2: cannot find \"gain.wgsl\""),
        ("kernel.wgsl", "#endif", "", "kernel.wgsl:5: this has no #endif"),
        ("kernel.wgsl", "#define THREADS", "#defne THREADS", "kernel.wgsl:1: "),
        (
            "lib/gain.wgsl",
            "#pragma once",
            "#include \"gain.wgsl\"",
            "include each other without end",
        ),
    ] {
        let before = sandbox.read(file);
        edit(&sandbox, file, old, new);
        sandbox.expect_refusal(RUN, message);
        sandbox.write(file, before);
    }
}

#[test]
fn a_bare_import_includes_its_file_once() {
    let sandbox = sandbox(
        "shader = 'kernel.wgsl'\ninclude = ['shared']\nparameters.THREADS = 32",
        &[
            ("kernel.wgsl", &main_of("#import gain\n#import one", "gain(x[id.x])")),
            ("shared/gain.wgsl", "#import one\nfn gain(v: f32) -> f32 { return 3 * v + ONE; }"),
            ("shared/one.wgsl", "const ONE = 1.0;"),
        ],
    );
    correct_cases(&sandbox, RUN);
    expect_error_at(&sandbox, "shared/one.wgsl", "1.0", "shared/one.wgsl:1: ");
}

#[test]
fn naga_oil_modules_are_found_by_their_names() {
    let module = "#define_import_path maths::gain\n@group(1) @binding(0) var<uniform> one: f32;
        fn gain(v: f32) -> f32 {\n#ifdef ON\n    return f32(#{GAIN}) * v + one;\n#else\n    return v;\n#endif\n}";
    let sandbox = sandbox(
        "shader = 'kernel.wgsl'\ninclude = 'lib'\nparameters = { THREADS = 32, ON = true, GAIN = 3 }\nbindings.one.values = 1",
        &[
            ("kernel.wgsl", &main_of("#import maths::gain::gain", "gain(x[id.x])")),
            ("lib/deep/any.wgsl", module),
        ],
    );
    correct_cases(&sandbox, RUN);
    expect_error_at(&sandbox, "lib/deep/any.wgsl", "v + one", "any.wgsl:5: ");
    expect_error_at(&sandbox, "kernel.wgsl", "x[id.x]", "kernel.wgsl:5: ");
    edit(&sandbox, "kernel.toml", "ON = true", "ON = false");
    assert_eq!(statuses(&cases_of(&sandbox, 1, RUN)), [Status::Wrong]);
}

#[test]
fn wesl_imports_packages_and_tests_flags() {
    let gain = "import super::one::one;\n\nconst GAIN = 7.0;\n// A remark.
        fn gain(v: f32) -> f32 {\n    let scaled = GAIN\n        * v;\n    @if(ON) return scaled + one;\n    @if(!ON) return v;\n}";
    let sandbox = sandbox(
        "shader = 'src/pass/my-kernel.wesl'\ninclude = 'crates'\nparameters = { THREADS = 32, ON = true, GAIN = 3 }\nbindings.one.values = 1",
        &[
            (
                "src/pass/my-kernel.wesl",
                &main_of("import package::same::same;", "same(maths::gain::gain(x[id.x]))"),
            ),
            ("src/same.wgsl", "fn same(v: f32) -> f32 { return v; }"),
            ("crates/maths/src/gain.wesl", gain),
            ("crates/maths/src/one.wesl", "@group(1) @binding(0) var<uniform> one: f32;"),
        ],
    );
    correct_cases(&sandbox, RUN);
    expect_error_at(&sandbox, "crates/maths/src/gain.wesl", "scaled + one", "gain.wesl:8: ");
    expect_error_at(&sandbox, "crates/maths/src/gain.wesl", "* v", "gain.wesl:7: ");
    expect_error_at(&sandbox, "src/pass/my-kernel.wesl", "x[id.x]", "my-kernel.wesl:5: ");
    expect_error_at(&sandbox, "src/pass/my-kernel.wesl", "package::same", "my-kernel.wesl:1: ");
}

#[test]
fn templates_include_files_and_take_lists() {
    let terms = "{% for term in TERMS %}\n{{ term }} {{ '-' | replace('-', '/') | replace(from='/', to='*') }} v +\n{% endfor %}";
    let sandbox = sandbox(
        "shader = 'kernel.wgsl'\ninclude = 'lib'\nparameters = { THREADS = 32, TERMS = [[1, 2], [3]], ONE = [[0, 1]] }",
        &[
            (
                "kernel.wgsl",
                &main_of(
                    "fn f(v: f32) -> f32 { return {% include 'terms' %} f32({{ n / 64 }}u * ONE[1]); }",
                    "f(x[id.x])",
                ),
            ),
            ("lib/terms", terms),
        ],
    );
    let cases = correct_cases(&sandbox, RUN);
    assert_eq!(sandbox.cases("result")[0]["params"]["TERMS"], serde_json::json!([1, 2]));
    let filter = kernelscope::workloads::custom::edits::filter_for([&cases[1].key]);
    assert_eq!(correct_cases(&sandbox, &format!("{RUN} --where '{filter}'"))[0].key, cases[1].key);
    expect_error_at(&sandbox, "lib/terms", "v ", "lib/terms:2: ");
    sandbox.write("lib/terms", "\n{{ TERMS | misspelt }}");
    sandbox.expect_refusal(RUN, "lib/terms:2: ");
}

const GLSL: &str = "#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#include \"gain.glsl\"
layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 1;
layout(constant_id = 1) const float GAIN = 0;
const float factor = GAIN;
layout(push_constant) uniform Push { uint n; float one; } p;
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 0) readonly buffer X { T x[]; };
layout(set = 3, binding = 5) writeonly buffer Y { float values[]; } y;
const uint PAD = max(0, 1) * 7; shared float staged[PAD * THREADS];
void main() {
    uint i = gl_GlobalInvocationID.x, high, low;
    umulExtended(i, 1u, high, low);
    staged[gl_LocalInvocationID.x] = gain(x[low], factor) + float(words[0]);
    barrier();
    if (i < p.n) y.values[i] = staged[gl_LocalInvocationID.x] + subgroupMax(p.one);
}";

#[test]
fn glsl_takes_macros_specialisation_constants_and_push_constants() {
    let sandbox = sandbox(
        "shader = 'kernel.comp'\nparameters = { THREADS = [8, 32], GAIN = 3, T = 'float', PAD = 1 }\nbindings.p.values = ['n', 1]",
        &[
            ("kernel.comp", GLSL),
            ("gain.glsl", "#pragma once\nfloat gain(float v, float by) {\n    return v * by;\n}"),
        ],
    );
    correct_cases(&sandbox, RUN);
    expect_error_at(&sandbox, "gain.glsl", "v * by", "gain.glsl:3: ");
    expect_error_at(&sandbox, "kernel.comp", "p.one", "kernel.comp:19: ");
    edit(&sandbox, "kernel.toml", "PAD = 1", "PAD = [1, 100000]");
    expect_reason(&cases_of(&sandbox, 0, RUN), "needs 3200000 bytes of workgroup memory");
    edit(&sandbox, "kernel.toml", "[8, 32]", "-8");
    sandbox.expect_refusal(RUN, "THREADS cannot hold -8");
}

#[test]
fn spirv_is_specialised_and_a_damaged_file_is_refused() {
    let glsl = "#version 450\nlayout(local_size_x_id = 7) in; layout(constant_id = 1) const int GAIN = 0;
        layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) buffer Y { float y[]; };
        void main() { y[gl_GlobalInvocationID.x] = GAIN * x[gl_GlobalInvocationID.x] + 1; }";
    let (source, options) = (glslang::ShaderSource::from(glsl), Default::default());
    let no_defines = None::<&[(&str, Option<&str>)]>;
    let input = glslang::ShaderInput::new(
        &source,
        glslang::ShaderStage::Compute,
        &options,
        no_defines,
        None,
    );
    let words = glslang::Compiler::acquire()
        .unwrap()
        .create_shader(input.unwrap())
        .unwrap()
        .compile()
        .unwrap();
    let bytes: &[u8] = bytemuck::cast_slice(&words);
    let sandbox =
        sandbox("shader = 'kernel.spv'\nparameters = { constant_7 = [16, 64], GAIN = 3 }", &[]);
    sandbox.write("kernel.spv", bytes);
    correct_cases(&sandbox, RUN);
    for length in [8, 101, bytes.len() - 8] {
        sandbox.write("kernel.spv", &bytes[..length]);
        sandbox.expect_refusal(RUN, "kernel.spv: it is not SPIR-V");
    }
    sandbox.write("kernel.spv", bytes);
    edit(&sandbox, "kernel.toml", "GAIN", "GIAN");
    sandbox.expect_refusal(RUN, "GIAN: nothing in kernel.spv");
}

#[test]
fn a_preprocessor_s_errors_point_into_the_user_s_file() {
    let script = "import sys\nprint('const ONE = 1.0;\\n\\n' + open(sys.argv[1]).read().replace('$GAIN', sys.argv[2]))";
    let sandbox = sandbox(
        "shader = 'kernel.in'\npreprocess = ['python3', 'pre.py', '{{ shader }}', '{{ GAIN }}']\nparameters = { THREADS = 32, GAIN = [3, 4] }",
        &[("kernel.in", &main_of("", "$GAIN * x[id.x] + ONE")), ("pre.py", script)],
    );
    assert_eq!(statuses(&cases_of(&sandbox, 1, RUN)), [Status::Ok, Status::Wrong]);
    expect_error_at(&sandbox, "kernel.in", "x[id.x]", "kernel.in:5: ");
    sandbox.write("pre.py", "raise SystemExit('no such dialect')");
    sandbox.expect_refusal(
        RUN,
        "kernel.toml:3: preprocess: python3 failed (exit status: 1): no such dialect",
    );
}

#[test]
fn a_draft_finds_folders_macros_textures_and_every_entry_point() {
    let shader = "#include \"types.wgsl\"
        @group(0) @binding(0) var<storage, read_write> data: array<Element>;
        @group(0) @binding(1) var volume: texture_3d<f32>;
        @group(0) @binding(2) var nearest: sampler;
        @compute @workgroup_size(WG_SIZE) fn first(@builtin(global_invocation_id) id: vec3u) { data[id.x] = sqrt(data[id.x]); }
        @compute @workgroup_size(8, 8) fn second() { data[0] = textureSampleLevel(volume, nearest, vec3f(), 0).x; }";
    let sandbox = Sandbox::new();
    sandbox.write(".git/HEAD", "");
    sandbox.write(
        "common/types.wgsl",
        "#ifdef USE_F32\n#define Element f32\n#endif\n#ifdef DEBUG\n#endif",
    );
    sandbox.write("ops/kernel.wgsl", shader);
    sandbox.expect(0, "shader draft ops/kernel.wgsl");
    let draft = sandbox.read("ops/kernel.toml");
    for part in ["include = [\"../common\"]", "USE_F32 = [true]", "WG_SIZE = [8, 16, 32]", "DEBUG"]
    {
        assert!(draft.contains(part), "{part}: {draft}");
    }
    let cases = cases_of(&sandbox, 0, &RUN.replace("kernel.toml", "ops"));
    assert_eq!([&cases[0].key.variant, &cases[cases.len() - 1].key.variant], ["first", "second"]);
    assert!(cases.iter().all(|case| case.is_ok() && case.check.is_none()));
}

#[test]
fn rerun_minds_a_changed_spec_but_not_its_comments() {
    let sandbox = crate::custom::doubling();
    sandbox.expect(0, RUN);
    edit(&sandbox, "kernel.toml", "n = 101", "# A prime.\nn   =   101 # Odd too.");
    sandbox.expect(0, "rerun result --out again");
    edit(&sandbox, "kernel.toml", "8 * n", "9 * n");
    sandbox.expect_refusal("rerun result --out again", "has changed");
}

#[test]
fn float_atomics_run_wherever_the_adapter_has_them() {
    let shader = "@group(0) @binding(0) var<storage, read_write> sum: atomic<f32>;
        @compute @workgroup_size(64) fn main() { atomicAdd(&sum, 0.5); }";
    let spec =
        "shader = 'kernel.wgsl'\nworkgroups = 2\nbindings.sum = { fill = 0, expected = 'sum.csv' }";
    let sandbox = crate::custom::with_kernel(shader, spec);
    sandbox.write("sum.csv", "64\n");
    if crate::support::gpu().device.features().contains(wgpu::Features::SHADER_FLOAT32_ATOMIC) {
        correct_cases(&sandbox, RUN);
    } else {
        sandbox.expect_refusal(RUN, "needs float32 atomic, which this adapter lacks");
    }
}

fn matrix_shapes() -> Sandbox {
    let shader = "enable f16; enable wgpu_cooperative_matrix;
        @group(0) @binding(0) var<storage> a: array<f16>;
        @group(0) @binding(1) var<storage, read_write> c: array<T>;
        @compute @workgroup_size(32) fn main() {
            let left = coopLoad<coop_mat{{ S }}x{{ S }}<f16, A>>(&a[0], {{ S }}u);
            let right = coopLoad<coop_mat{{ S }}x{{ S }}<f16, B>>(&a[0], {{ S }}u);
            coopStore(coopMultiplyAdd(left, right, coopLoad<coop_mat{{ S }}x{{ S }}<T, C>>(&c[0], {{ S }}u)), &c[0], {{ S }}u);
        }";
    let spec =
        "shader = 'kernel.wgsl'\nworkgroups = 1\nparameters = { S = [16, 8], T = ['f32', 'f16'] }
        bindings.a = { shape = 256, fill = 1 }\nbindings.c = { fill = 0, expected = 'c.npy' }";
    let sandbox = crate::custom::with_kernel(shader, spec);
    npy::write(&sandbox.path("c.npy"), &[256], [16f32; 256]).unwrap();
    sandbox
}

#[test]
fn a_matrix_shape_that_the_adapter_lacks_is_skipped() {
    matrix_shapes().expect_refusal(
        &format!("{RUN} --where 'S == 8'"),
        "skipped (needs a 8 x 8 cooperative matrix",
    );
}

#[test]
#[ignore = "needs a GPU with tensor cores"]
fn real_gpu_runs_each_matrix_shape_that_it_lists_and_skips_another() {
    crate::support::require_tensor_cores();
    let cases = cases_of(&matrix_shapes(), 0, RUN);
    assert_eq!(statuses(&cases), [Status::Ok, Status::Ok, Status::Skipped, Status::Skipped]);
    expect_reason(&cases, "needs a 8 x 8 cooperative matrix of f16");
}
