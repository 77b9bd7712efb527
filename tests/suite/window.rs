//! The real window, under Xvfb.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use kernelscope::import;
use serde_json::json;

use crate::support::{ENDLESS_ROUNDS, Owned, Sandbox, assert_all_ok, wait_until};

struct Display {
    name: String,
    _server: Owned,
}

impl Display {
    fn start() -> Self {
        let mut server = Command::new("Xvfb");
        server
            .args(["-displayfd", "1", "-noreset", "-screen", "0", "1280x800x24"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = Owned(server.spawn().expect("the window tests need Xvfb"));
        let number =
            BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { name: format!(":{number}"), _server: server }
    }

    fn launch(&self, command: &mut Command) -> Owned {
        Owned(
            command
                .env("DISPLAY", &self.name)
                .env_remove("WAYLAND_DISPLAY")
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    fn xdotool(&self, line: &str) -> String {
        let output = Command::new("xdotool")
            .args(shlex::split(line).unwrap())
            .env("DISPLAY", &self.name)
            .output();
        String::from_utf8(output.expect("the window tests need xdotool").stdout)
            .unwrap()
            .trim()
            .to_owned()
    }

    fn window_titled(&self, title: &str) -> String {
        let mut id = String::new();
        wait_until("the window is shown", || {
            id = self.xdotool(&format!("search --onlyvisible --name '^{title}$'"));
            !id.is_empty()
        });
        id
    }

    /// Presses `keys` until the program exits, and returns its status.
    fn close(&self, window: &str, keys: &str, app: &mut Owned) -> Option<i32> {
        wait_until("the program exits", || {
            self.xdotool(&format!("windowfocus {window} key {keys}"));
            app.0.try_wait().unwrap().is_some()
        });
        app.0.wait().unwrap().code()
    }
}

#[test]
fn a_run_survives_resizing_hiding_and_closing() {
    let (sandbox, display) = (Sandbox::new(), Display::start());
    std::fs::create_dir(sandbox.path("home")).unwrap();
    // The run cannot end by itself, and each round is many short submissions.
    let values = json!({"batch-min": "100", "batch-max": "5000", "batch-step": "1", "rounds": ENDLESS_ROUNDS});
    let form = json!({"values": values, "variants": ["gpu"], "quick": true});
    sandbox.write("home/settings.json", json!({"forms": {"knn": form}}).to_string());
    sandbox.expect(0, "run knn --variant cpu --batch-sizes 4 --quick --out first");
    let mut app = display.launch(&mut sandbox.command("first"));
    wait_until("the argument is open", || sandbox.read("home/settings.json").contains("first"));
    let window = display.window_titled("kernelscope");
    let saved =
        || kernelscope::app::Home::at(sandbox.path("home")).saved_runs().pop().map(|run| run.path);
    wait_until("the run starts", || {
        display.xdotool(&format!("windowfocus {window} key ctrl+r sleep 0.5"));
        saved().is_some()
    });
    let path = saved().unwrap();
    let rounds = || -> usize {
        import::open(&path)
            .map_or(0, |report| report.cases.iter().map(|case| case.rounds().len()).sum())
    };
    let mut goes_on = |when: &str| {
        let before = rounds();
        wait_until(when, || {
            assert_eq!(app.0.try_wait().unwrap(), None, "{}", sandbox.read("home/kernelscope.log"));
            rounds() > before + 1
        });
    };
    goes_on("cases land");
    for step in 0..60 {
        display.xdotool(&format!(
            "windowsize {window} {} {} sleep 0.05",
            820 + step * 37 % 400,
            540 + step * 53 % 240
        ));
    }
    goes_on("cases land after resizing");
    display.xdotool(&format!("windowunmap --sync {window}"));
    goes_on("cases land while hidden");
    display.xdotool(&format!("windowmap --sync {window}"));

    assert_eq!(display.close(&window, "ctrl+q", &mut app), Some(0));
    let report = import::open(&path).unwrap();
    assert!(report.can_resume() && report.notes.is_empty(), "{:?}", report.notes);
    assert_all_ok(&report);
}

#[test]
fn a_start_with_no_driver_says_what_to_do() {
    let (sandbox, display) = (Sandbox::new(), Display::start());
    let mut app = display
        .launch(sandbox.command("").env("VK_DRIVER_FILES", "none").env("VK_ICD_FILENAMES", "none"));
    let window = display.window_titled("kernelscope has stopped");
    assert_eq!(display.close(&window, "Escape", &mut app), Some(2));
    let log = sandbox.read("home/kernelscope.log");
    assert!(
        log.contains("install a Vulkan") && log.matches("ERROR kernelscope").count() == 1,
        "{log}"
    );
}
