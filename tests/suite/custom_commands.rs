//! References and inputs from commands: their cache, their failures, and the window's question.

use egui_kittest::kittest::Queryable;
use kernelscope::report::Status;
use kernelscope::ui::Command;

use crate::custom::{
    DOUBLE, DOUBLE_SPEC, RUN, cases_of, correct_cases, edit, statuses, with_kernel,
};
use crate::support::{Sandbox, wait_until};
use crate::ui::Window;

/// A script with `load` and `save`, which logs each call.
pub fn python(body: &str) -> String {
    format!(
        "import sys\nimport numpy as np\nopen('calls.log', 'a').write('.')
load = lambda name: np.load(f'{{sys.argv[-2]}}/{{name}}.npy')
save = lambda name, array: np.save(f'{{sys.argv[-1]}}/{{name}}.npy', array)\n{body}\n"
    )
}

fn scripted() -> Sandbox {
    let reference = "[reference]\ncommand = ['python3', 'ref.py']";
    let sandbox =
        with_kernel(DOUBLE, &DOUBLE_SPEC.replace("expected = \"expected-{{ n }}.npy\"", reference));
    sandbox.write("ref.py", python("import gain\nsave('output', gain.GAIN * load('input'))"));
    sandbox.write("gain.py", "GAIN = 2");
    sandbox.write("calls.log", "");
    sandbox
}

#[test]
fn a_reference_runs_once_for_the_same_content_and_again_for_any_other() {
    let sandbox = scripted();
    let calls = || sandbox.read("calls.log").len();
    assert_eq!((correct_cases(&sandbox, RUN).len(), calls()), (2, 1));
    edit(&sandbox, "kernel.wgsl", "2 *", "2.0 *");
    correct_cases(&sandbox, RUN);
    assert_eq!(calls(), 1);
    edit(&sandbox, "kernel.toml", "\"index\"", "'random'");
    correct_cases(&sandbox, RUN);
    assert_eq!(calls(), 2);
    sandbox.write("gain.py", "GAIN = 30");
    assert_eq!(statuses(&cases_of(&sandbox, 1, RUN)), [Status::Wrong; 2]);

    let by_threads = "import json\nsave('output', json.load(open(sys.argv[1] + '/parameters.json'))['THREADS'] / 16 * load('input'))";
    sandbox.write("ref.py", python(by_threads));
    assert_eq!(statuses(&cases_of(&sandbox, 1, RUN)), [Status::Ok, Status::Wrong]);
}

#[test]
fn a_command_that_fails_says_why_and_keeps_the_last_result() {
    let sandbox = scripted();
    sandbox.expect(0, RUN);
    let good = sandbox.read("result");
    for (body, message) in [
        ("1 / 0", ":13: reference.command: python3 failed (exit status: 1): ZeroDivisionError"),
        ("pass", "it wrote no .npy file"),
        ("save('outptu', load('input'))", "bindings.output: give its shape"),
        ("save('output', load('input') * np.nan)", "is NaN"),
        ("open(sys.argv[2] + '/output.npy', 'w').write('text')", "reference.command: cannot read"),
    ] {
        sandbox.write("ref.py", python(body));
        sandbox.expect_refusal(RUN, message);
        assert_eq!(sandbox.read("result"), good);
    }
    edit(&sandbox, "kernel.toml", "python3", "no-such-program");
    sandbox.expect_refusal(RUN, "cannot start no-such-program");
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_that_hangs_is_ended_with_all_that_it_started() {
    let sandbox = scripted();
    let hang = "import subprocess\nchild = subprocess.Popen(['sleep', '600'])\nopen('pid', 'w').write(f'{child.pid}\\n')\nchild.wait()";
    sandbox.write("ref.py", python(hang));
    let pid =
        || std::fs::read_to_string(sandbox.path("pid")).ok().filter(|text| text.ends_with('\n'));
    let wait_for_its_end = || {
        let status = format!("/proc/{}/stat", pid().unwrap().trim());
        wait_until("it ends", || {
            !std::fs::read_to_string(&status).is_ok_and(|line| line.contains("(sleep) S"))
        });
    };
    let mut run = crate::support::Owned(
        sandbox.command(RUN).stderr(std::process::Stdio::null()).spawn().unwrap(),
    );
    wait_until("it starts", || pid().is_some());
    assert!(
        std::process::Command::new("kill")
            .args(["-INT", &run.0.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(run.0.wait().unwrap().code(), Some(2));
    wait_for_its_end();

    sandbox.write("kernel.toml", sandbox.read("kernel.toml") + "timeout = 3");
    sandbox.expect_refusal(RUN, "python3 did not end within its timeout of 3 s");
    wait_for_its_end();
    assert!(!sandbox.path("result").exists());
}

#[test]
fn the_window_shows_a_command_and_asks_once_before_it_runs() {
    let sandbox = scripted();
    let mut window = Window::open(&sandbox);
    window.send(Command::Open(sandbox.path("kernel.toml")));
    window.expect("verified against python3 ref.py");
    window.click("Quick");
    let answer = |window: &mut Window, label: &str| {
        window.harness.get_by_label("Run").click();
        wait_until("it asks", || {
            window.harness.step();
            window.app().state.question.is_some()
        });
        window.harness.run_steps(4);
        window.expect("Run this command?");
        assert_eq!(sandbox.read("calls.log"), "");
        window.click(label);
    };
    answer(&mut window, "Do not run");
    assert!(window.app().state.saved_runs.is_empty() && sandbox.read("calls.log").is_empty());
    answer(&mut window, "Allow and run");
    window.expect("all 2 cases correct");
    // What the script imports is watched too.
    sandbox.write("gain.py", "GAIN = 30");
    window.wait_for("2 wrong");
    drop(window);

    let mut window = Window::open(&sandbox);
    window.click("Your kernel");
    window.click("Run");
    window.expect("2 wrong");
}
