//! Kills, signals and disks that fail: none may lose a finished case or damage a file.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use kernelscope::base::files;
use kernelscope::import;
use kernelscope::input::Array;

use crate::support::{ENDLESS_ROUNDS, Owned, Sandbox, cases_in, shorten_endless_run, wait_until};

const LONG: &str =
    "run knn --variant cpu --batch-min 100 --batch-max 400 --batch-step 20 --rounds 3 --out result";
const CASES: usize = 16;

fn start_endless_and_wait_for_cases(sandbox: &Sandbox) -> Owned {
    let mut command =
        sandbox.command(&LONG.replace("--rounds 3", &format!("--rounds {ENDLESS_ROUNDS}")));
    let child = Owned(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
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
    let child = start_endless_and_wait_for_cases(&sandbox);
    for line in
        [LONG, "run knn --variant cpu --csv result", "run knn --variant cpu --neighbors result"]
    {
        sandbox.expect_refusal(line, "being written by another run");
    }
    assert!(files::replace(&sandbox.path("result"), b"anything").is_err());
    drop(child);
    shorten_endless_run(&sandbox.path("result"));
    assert_resumes(&sandbox);
}

#[test]
fn ctrl_c_says_how_to_resume() {
    let sandbox = Sandbox::new();
    let mut child = start_endless_and_wait_for_cases(&sandbox);
    Command::new("kill").args(["-INT", &child.0.id().to_string()]).status().unwrap();
    let message = std::io::read_to_string(child.0.stderr.take().unwrap()).unwrap();
    assert_eq!(child.0.wait().unwrap().code(), Some(2));
    assert!(message.contains("--resume result"));
    shorten_endless_run(&sandbox.path("result"));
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

fn temporary_files(sandbox: &Sandbox) -> usize {
    let names = sandbox.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with(".kernelscope-")).count()
}

#[test]
fn an_earlier_result_stays_until_a_case_has_a_time_and_the_next_run_clears_up() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "run knn --variant cpu --batch-sizes 8 --quick --out result");
    let good = sandbox.read("result");
    // The first case is skipped, and the second never gets through its warm-up.
    let line = "run knn --variant cpu --batch-sizes 1,500 --warmup 4000000000 --out result";
    let mut child = Owned(sandbox.command(line).stderr(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(child.0.stderr.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("skipped"));
    sandbox.expect_refusal("run knn --variant cpu --csv result", "being written by another run");
    sandbox.expect(0, "run knn --variant cpu --batch-sizes 8 --quick --out other");
    drop(child);
    assert_eq!((sandbox.read("result"), temporary_files(&sandbox)), (good.clone(), 1));

    sandbox.expect_refusal(
        "run knn --variant cpu --batch-sizes 1 --out result",
        "result is as it was",
    );
    assert_eq!((sandbox.read("result"), temporary_files(&sandbox)), (good, 0));
}

#[test]
fn no_command_writes_over_what_it_reads() {
    let sandbox = Sandbox::new();
    image::RgbImage::new(9, 7).save(sandbox.path("photo.png")).unwrap();
    sandbox.expect(0, "run tiles --input photo.png --variant cpu --quick --runs 1 --out a.png");
    std::fs::copy(sandbox.path("a.png"), sandbox.path("b")).unwrap();
    std::os::unix::fs::symlink("a.png", sandbox.path("link")).unwrap();
    let name = sandbox.cases("b")[0]["name"].as_str().unwrap().to_owned();
    let contents =
        || ["a.png", "b", "photo.png"].map(|name| std::fs::read(sandbox.path(name)).unwrap());
    let before = contents();
    for line in [
        "rerun a.png --out c --csv a.png",
        "rerun a.png --out link",
        "rerun a.png --out new/../a.png",
        "rerun a.png --out c --csv photo.png",
        "run --resume b --unclear-against a.png --csv a.png",
        "compare a.png b --html b",
        "compare . . --html photo.png",
        "plot a.png --out a.png",
        "plot b --baseline a.png --out a.png",
        "plot b --out photo.png",
        &format!("history . --case '{name}' --out a.png"),
    ] {
        sandbox.expect_refusal(line, "it is an input");
    }
    sandbox.expect_refusal("run --resume b --csv b", "named for two outputs");
    sandbox.expect_refusal("train --out w.png --plot w.png", "named for two outputs");
    assert!(contents() == before);
}

#[test]
fn a_resumed_run_writes_the_files_that_it_was_asked_for() {
    let line =
        format!("run knn --variant cpu --batch-sizes 50 --rounds {ENDLESS_ROUNDS} --out result");
    for knows_the_run in [true, false] {
        let sandbox = Sandbox::new();
        let mut command =
            sandbox.command(&format!("{line} --neighbors answer.npy --csv table.csv"));
        let child = Owned(command.stderr(Stdio::null()).spawn().unwrap());
        wait_until("a case is saved", || cases_in(&sandbox.path("result")) == 1);
        drop(child);
        let stopped = sandbox.read("result");
        assert!(!stopped.contains("answer.npy") && !sandbox.path("answer.npy").exists());
        shorten_endless_run(&sandbox.path("result"));
        if !knows_the_run {
            std::fs::remove_dir_all(sandbox.path("home")).unwrap();
        }
        let answer = if knows_the_run { "answer.npy" } else { "result.neighbors.npy" };
        assert!(sandbox.expect(0, "run --resume result").1.contains(answer));
        assert_eq!(Array::read(&sandbox.path(answer), None).unwrap().shape, [50, 15]);
        assert_eq!(sandbox.path("table.csv").exists(), knows_the_run);

        sandbox.write(answer, "mine");
        sandbox.expect(0, "run --resume result");
        assert_eq!(sandbox.read(answer), "mine");
    }
}

#[test]
fn a_run_finishes_after_its_reader_has_gone() {
    let sandbox = crate::custom::doubling();
    for line in ["run knn --variant cpu --batch-sizes 4,8 --quick --out result", crate::custom::RUN]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(line);
        assert!(
            command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success()
        );
        assert!(import::open(&sandbox.path("result")).unwrap().complete);
    }
}
