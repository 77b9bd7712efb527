//! Shaders and specs that would hang or abort a process that read them.

use crate::custom::{DOUBLE, DOUBLE_SPEC, RUN, doubling};

#[test]
fn each_is_refused_with_its_place_by_a_run_and_by_a_draft() {
    let sandbox = doubling();
    let with = |code: &str| DOUBLE.replace("input[id.x];", &format!("input[id.x]{code};"));
    let loops = |body| {
        with(&format!(
            "{{% for i in range(100000) %}}{{% for j in range(100000) %}}{body}{{% endfor %}}{{% endfor %}}"
        ))
    };
    let doubles = "{% set ns = namespace(s='ab') %}{% for i in range(60) %}{% set ns.s = ns.s ~ ns.s %}{% endfor %}";
    for (shader, message) in [
        (with(&" + 1".repeat(20_000)), "kernel.wgsl:8: this expression has more than 10,000 terms"),
        (with("{% for i in range(20000) %} + 1{% endfor %}"), ": this expression has more than"),
        (with(&format!("{{{{ 1 {} }}}}", "+ 1".repeat(100_000))), "kernel.wgsl:8: this expression"),
        (loops(""), "kernel.wgsl:8: it takes more than the limit of 20,000,000 steps"),
        (loops("          "), "kernel.wgsl: the template renders to more than the limit of 16 MiB"),
        (with(doubles), "kernel.wgsl: reading it takes more memory than the limit"),
        (with(&format!(" * vec2f(1){}.x", ".xy".repeat(1_300_000))), "kernel.wgsl: reading it"),
    ] {
        sandbox.write("kernel.wgsl", &shader);
        sandbox.expect_refusal(RUN, message);
        sandbox.write("bare.wgsl", &shader);
        sandbox.expect_refusal("shader draft bare.wgsl", &message.replace("kernel", "bare"));
    }
    assert!(!sandbox.path("result").exists() && !sandbox.path("bare.toml").exists());

    sandbox.write("kernel.wgsl", with(&" + 0".repeat(9000)));
    sandbox.expect(0, RUN);
    let size = format!("shape = 'n{}'", " + 0".repeat(100_000));
    sandbox.write("kernel.toml", DOUBLE_SPEC.replace("shape = \"n\"", &size));
    sandbox.expect_refusal(RUN, "kernel.toml:9: bindings.input.shape: this expression has more");
}
