//! Kills, signals and disks that fail: none may lose a finished case or damage a file.

use std::process::{Child, Command, Stdio};

use kernelscope::{files, import};

use crate::support::{Sandbox, cases_in, wait_until};

const LONG: &str =
    "run knn --variant cpu --batch-min 100 --batch-max 400 --batch-step 20 --rounds 3 --out result";
const CASES: usize = 16;

fn start_and_wait_for_cases(sandbox: &Sandbox) -> Child {
    let child = sandbox.command(LONG).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("two cases are saved", || cases_in(&sandbox.path("result")) >= 2);
    child
}

#[track_caller]
fn assert_resumes(sandbox: &Sandbox) {
    let stopped = import::open(&sandbox.path("result")).unwrap();
    assert!(stopped.can_resume() && !stopped.cases.is_empty());
    sandbox.expect(0, "run --resume result");
    let finished = import::open(&sandbox.path("result")).unwrap();
    assert!(finished.complete && finished.notes.is_empty() && finished.cases.len() == CASES);
    for (before, after) in stopped.cases.iter().zip(&finished.cases) {
        assert_eq!(before.rounds(), &after.rounds()[..before.rounds().len()]);
    }
}

/// Runs the program with files limited to `blocks` of 512 bytes. Passing that kills it, or with
/// `survives`, fails the write as a full disk does.
fn with_file_limit(
    sandbox: &Sandbox,
    blocks: u32,
    survives: bool,
    line: &str,
) -> std::process::Output {
    let trap = if survives { "trap '' XFSZ;" } else { "" };
    let script = format!("{trap} ulimit -c 0; ulimit -f {blocks}; exec \"$0\" {line}");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &script, env!("CARGO_BIN_EXE_kernelscope")])
        .current_dir(sandbox.path(""))
        .output()
        .unwrap()
}

#[test]
fn a_killed_run_resumes_and_had_its_file_to_itself() {
    let sandbox = Sandbox::new();
    let mut child = start_and_wait_for_cases(&sandbox);
    // Stopped, it cannot finish while the second program starts.
    Command::new("kill").args(["-STOP", &child.id().to_string()]).status().unwrap();
    sandbox.expect_refusal(LONG, "being written by another run");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_resumes(&sandbox);
}

#[test]
fn ctrl_c_says_how_to_resume() {
    let sandbox = Sandbox::new();
    let child = start_and_wait_for_cases(&sandbox);
    Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--resume result"));
    assert_resumes(&sandbox);
}

#[test]
fn a_full_disk_stops_the_run_and_keeps_its_cases() {
    let sandbox = Sandbox::new();
    let output = with_file_limit(&sandbox, 16, true, LONG);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write result"));
    assert_resumes(&sandbox);
}

#[test]
fn a_kill_in_mid_save_leaves_the_earlier_file() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, &format!("{LONG} --runs 1"));
    let good = sandbox.read("result");
    for line in ["run --resume result", LONG] {
        assert_eq!(
            with_file_limit(&sandbox, 2, false, line).status.code(),
            None,
            "{line} was not killed"
        );
        assert_eq!(sandbox.read("result"), good);
    }
}

#[test]
fn a_failed_save_leaves_the_earlier_file_and_no_litter() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("kept", "good");
    assert!(files::replace_with(&path, |_| anyhow::bail!("no room")).is_err());
    assert_eq!(
        (sandbox.read("kept").as_str(), sandbox.path("").read_dir().unwrap().count()),
        ("good", 1)
    );
}

#[test]
fn an_unwritable_target_is_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("protected", "good");
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&path, permissions).unwrap();
    // Not even root may write in /sys.
    let folder = cfg!(target_os = "linux").then_some("--out /sys/result");
    for option in
        ["--out protected", "--csv protected", "--neighbors protected"].into_iter().chain(folder)
    {
        let (_, message) = sandbox.expect(2, &format!("run knn --variant cpu {option}"));
        assert!(message.starts_with("error: cannot write"), "{message}");
    }
    assert_eq!(sandbox.read("protected"), "good");
}
