//! The window, driven by accessible names with no display.

use eframe::egui::{self, Key, Modifiers};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use kernelscope::ui::{self, App, Command, Page};
use kernelscope::workloads::custom;

use crate::support::{ENDLESS_ROUNDS, Sandbox, shorten_endless_run, wait_until};

pub struct Window {
    pub harness: Harness<'static, App>,
}

impl Window {
    pub fn open(sandbox: &Sandbox) -> Self {
        Self::of_size(sandbox, [1280.0, 1800.0])
    }

    pub fn of_size(sandbox: &Sandbox, size: [f32; 2]) -> Self {
        custom::CHILD_PROGRAM.get_or_init(|| env!("CARGO_BIN_EXE_kernelscope").into());
        let home = sandbox.path("home");
        let builder = Harness::builder().with_size(size).with_theme(egui::Theme::Dark);
        let harness = builder.wgpu_setup(ui::wgpu_setup(None, None));
        let mut window = Self {
            harness: harness.build_eframe(|creation| {
                App::new(creation, kernelscope::app::Home::at(home), Default::default()).unwrap()
            }),
        };
        window.settle();
        window
    }

    /// Draws frames until no task or run is left, and what they sent has been drawn.
    pub fn settle(&mut self) {
        let mut calm_frames = 0;
        wait_until("the window is idle", || {
            let was_busy = self.app().handle.is_busy();
            self.harness.step();
            calm_frames = if was_busy || self.app().handle.is_busy() { 0 } else { calm_frames + 1 };
            // A quick task can start and end within a frame, and one may lead to another.
            calm_frames >= 8
        });
    }

    pub fn app(&self) -> &App {
        self.harness.state()
    }

    pub fn click(&mut self, label: &str) {
        self.harness.get_by_label(label).click();
        self.settle();
    }

    fn type_into(&mut self, label: &str, text: &str) {
        let field = self.harness.get_by_role_and_label(egui::Role::TextInput, label);
        field.focus();
        field.type_text(text);
        self.settle();
    }

    pub fn send(&mut self, command: Command) {
        self.app().handle.send(command);
        self.settle();
    }

    /// For what a thread that watches files will bring.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(text, || {
            self.settle();
            self.harness.query_all_by_label_contains(text).next().is_some()
        });
    }

    #[track_caller]
    pub fn expect(&self, text: &str) {
        assert!(
            self.harness.query_all_by_label_contains(text).next().is_some(),
            "nothing says \"{text}\""
        );
    }
}

#[test]
fn run_plots_saves_and_opens_again() {
    let sandbox = Sandbox::new();
    let mut window = Window::open(&sandbox);
    window.click("kNN");
    window.type_into("Largest n", "8");
    window.click("Quick");
    window.click("Run");
    for text in [
        "9 correct, 3 skipped",
        "Time against n",
        "Distance matrix",
        "drawn from the GPU's buffers",
    ] {
        window.expect(text);
    }
    window.type_into("Filter Cases", "matrix 8");
    window.expect("1 of 12 rows");
    window.harness.get_by_label("ok").click();
    window.settle();
    window.expect("8 of 8 rows");
    let title = window.app().state.saved_runs[0].title.clone();
    window.click(&format!("Pin {title}"));
    window.click("Light theme");
    drop(window);

    let mut window = Window::open(&sandbox);
    assert_eq!(window.app().state.baseline().unwrap().title, title);
    assert_eq!(window.app().state.settings.dark, Some(false));
    window.click(&format!("Open {title}"));
    window.expect("9 correct, 3 skipped");
    window.click("Copy command line");
    window.expect("kernelscope run knn --batch-max 8 --quick");

    window.click("Compare");
    window.click("Run this baseline again");
    window.expect("smallest change that these runs could detect");
    window.expect("changed pixels");
}

#[test]
fn an_absent_image_fails_until_it_is_allowed() {
    let sandbox = Sandbox::new();
    let picture = image::RgbImage::from_fn(64, 48, |x, y| [x as u8 * 4, y as u8 * 5, 90].into());
    for name in ["old/a.png", "old/b.png", "new/a.png"] {
        let path = sandbox.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        picture.save(path).unwrap();
    }
    let mut window = Window::open(&sandbox);
    for folder in ["old", "new"] {
        window.send(Command::Open(sandbox.path(folder)));
    }
    window.expect("1 missing");
    window.expect("Failed: 1 image missing.");
    window.click("Allow missing");
    window.expect("1 missing");
    window.expect("Passed: no regression was found.");
}

#[test]
fn a_dropped_input_runs_and_a_bad_one_says_why() {
    let sandbox = Sandbox::new();
    let mut window = Window::open(&sandbox);
    window.send(Command::Open(sandbox.write("rows.csv", "1,2\n3,4\n5,1\n")));
    assert_eq!(window.app().state.page, Page::Panel("knn".to_owned()));
    window.expect("all 3 cases correct");
    window.send(Command::Open(sandbox.write("ragged.csv", "1,2\n3,4\n5\n7,8\n")));
    window.expect("line 3");
    window.expect("all 3 cases correct");
    window.click("Dismiss");
    assert!(window.app().state.notices.is_empty());
}

#[test]
fn a_typed_path_opens_and_a_growing_file_is_followed() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "run knn --variant cpu --batch-sizes 4,8 --quick --out whole");
    let whole = sandbox.read("whole");
    let growing = sandbox.write("growing", whole.lines().take(3).collect::<Vec<_>>().join("\n"));
    let mut window = Window::open(&sandbox);
    window.type_into("Path", growing.to_str().unwrap());
    window.harness.key_press(Key::Enter);
    window.settle();
    window.expect("1 correct so far");
    sandbox.write("growing", whole);
    window.wait_for("2 cases correct");
}

#[test]
fn a_cancelled_run_is_offered_at_the_next_start_despite_damaged_settings() {
    let sandbox = Sandbox::new();
    let mut window = Window::open(&sandbox);
    window.harness.key_press_modifiers(Modifiers::COMMAND, Key::Num2);
    window.settle();
    window.type_into("Largest n", "64");
    window.click("More options");
    window.type_into("Rounds", ENDLESS_ROUNDS);
    window.click("Quick");
    window.harness.get_by_label("Run").click();
    wait_until("a case lands", || {
        window.harness.step();
        window.app().state.current().is_some_and(|result| {
            !result.is_example() && result.report.cases.iter().any(|case| case.is_ok())
        })
    });
    window.click("Cancel");
    window.expect("unfinished");
    drop(window);
    shorten_endless_run(&kernelscope::app::Home::at(sandbox.path("home")).saved_runs()[0].path);

    sandbox.write("home/settings.json", "{\"forms\": [");
    let mut window = Window::open(&sandbox);
    window.click("Resume it");
    window.expect("18 correct, 3 skipped");
    assert!(window.app().state.current().unwrap().report.complete);
}

#[test]
fn an_idle_window_asks_for_no_repaint() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "run knn --variant cpu --batch-sizes 4,8 --quick --out result");
    let mut window = Window::open(&sandbox);
    window.send(Command::Open(sandbox.path("result")));
    window.harness.run_steps(10);
    assert!(
        !window.harness.ctx.has_requested_repaint(),
        "{:?}",
        window.harness.ctx.repaint_causes()
    );
}

#[test]
fn the_examples_fill_every_page_until_there_is_a_run() {
    let sandbox = Sandbox::new();
    let mut window = Window::open(&sandbox);
    for workload in kernelscope::app::WORKLOADS {
        window.send(Command::Go(Page::Panel(workload.declaration().id.to_owned())));
        for text in ["recorded example, not this machine", "NVIDIA H", "correct"] {
            window.expect(text);
        }
    }
    window.click("Compare");
    window.expect("smallest change that these runs could detect");
    drop(window);

    sandbox.expect(0, "run knn --variant cpu --batch-sizes 4 --quick");
    let mut window = Window::open(&sandbox);
    assert!(window.app().state.results.is_empty());
    window.click("Open the examples");
    window.expect("Scorecard");
}

#[test]
fn a_saved_shader_runs_again_and_a_broken_one_keeps_the_last_results() {
    use crate::custom::{DOUBLE, doubling};
    let sandbox = doubling();
    let mut window = Window::open(&sandbox);
    window.send(Command::Open(sandbox.path("kernel.wgsl")));
    window.expect("2 configurations of kernel.wgsl, verified");
    sandbox.write("kernel.toml", sandbox.read("kernel.toml").replace("[32, 16]", "[32, 16, 8]"));
    window.wait_for("3 configurations");
    assert!(window.app().state.saved_runs.is_empty(), "only Run may start a user's shader");

    window.click("Quick");
    window.click("Run");
    window.expect("all 3 cases correct");
    window.expect("Contents of output");
    sandbox.write("kernel.wgsl", DOUBLE.replace("2 * input", "2 * inptu"));
    window.wait_for("kernel.wgsl:8");
    window.expect("all 3 cases correct");
    sandbox.write("kernel.wgsl", DOUBLE.replace("2 * input", "f32(2 + THREADS / 32) * input"));
    window.wait_for("Against the previous version");
    window.expect("1 wrong");
    window.expect("Error in output");
}

#[test]
fn a_pair_opens_to_text_that_its_result_file_does_not_hold() {
    let sandbox = Sandbox::new();
    sandbox.write("lines.txt", "salary of zelda\nnothing\nsalary of zelda\n");
    sandbox.write("names.txt", "first-secret\nother\nsecond-secret\n");
    sandbox.expect(
        0,
        "run simjoin --input lines.txt --labels names.txt --step join --quick --out result",
    );
    assert!(["zelda", "secret"].iter().all(|word| !sandbox.read("result").contains(word)));
    let mut window = Window::of_size(&sandbox, [1280.0, 2600.0]);
    window.send(Command::Open(sandbox.path("result")));
    // The first such cell is the pair's second row.
    window.harness.query_all_by_label("2").next().unwrap().click();
    window.settle();
    for text in ["Rows 0 and 2", "second-secret", "zelda"] {
        window.expect(text);
    }
}

#[test]
fn the_edit_loop_says_when_an_unverified_output_moves() {
    use crate::custom::{DOUBLE, DOUBLE_SPEC, with_kernel};
    let spec = DOUBLE_SPEC.replace("expected = \"expected-{{ n }}.npy\"", "shape = 'n'");
    let sandbox = with_kernel(DOUBLE, &format!("{spec}[reference]\nparameters.THREADS = 16"));
    let mut window = Window::open(&sandbox);
    window.send(Command::Open(sandbox.path("kernel.toml")));
    window.click("Quick");
    window.click("Run");
    window.expect("2 checked only against the same kernel with THREADS = 16");
    sandbox.write("kernel.wgsl", DOUBLE.replace("2 * input", "0 * input"));
    window.wait_for("2 changed");
    window.click("Open in Compare");
    window.expect("Failed: 2 cases changed");
}

#[test]
fn a_shader_or_spec_past_the_limits_leaves_the_window_standing() {
    use crate::custom::{DOUBLE, DOUBLE_SPEC, with_kernel};
    let endless = "+ 0".repeat(100_000);
    let sandbox = with_kernel(DOUBLE, &DOUBLE_SPEC.replace("8 * n", &format!("8 {endless}")));
    let mut window = Window::open(&sandbox);
    window.send(Command::Open(
        sandbox.write("deep.wgsl", DOUBLE.replace("2 *", &format!("2 {endless} *"))),
    ));
    window.expect("deep.wgsl:8: this expression has more than");
    window.send(Command::Open(sandbox.path("kernel.toml")));
    window.expect("kernel.toml:3: bytes: this expression has more than");
    drop(window);

    let mut window = Window::open(&sandbox);
    window.click("Your kernel");
    window.expect("kernel.toml:3: bytes:");
}

#[test]
fn pictures_of_a_user_s_data_come_back_from_the_store() {
    let sandbox = crate::custom::doubling();
    sandbox.expect(0, crate::custom::RUN);
    let mut window = Window::open(&sandbox);
    window.send(Command::Open(sandbox.path("result")));
    window.expect("Contents of output");
}

#[test]
fn a_hazard_is_shown_on_its_source_line() {
    let sandbox = crate::hazards::overrunning();
    let mut window = Window::open(&sandbox);
    window.send(Command::Open(sandbox.path("kernel.toml")));
    window.click("Quick");
    window.click("Run");
    for text in
        ["out-of-bounds at kernel.wgsl:7", "tile[id.x % THREADS] = 1;", "hazard check: 1 error"]
    {
        window.expect(text);
    }
    window.click("Inspect the case");
    window.expect("all 4 workgroups");
    window.click("More options");
    window.click("No hazard check");
    window.click("Run");
    window.expect("ll 2 cases correct");
}
