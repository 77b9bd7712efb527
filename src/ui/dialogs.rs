//! File dialogs, each on its own thread so that the window goes on.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rfd::AsyncFileDialog;

use super::{Command, Remote};
use crate::base::files;

/// rfd answers a missing dialog service as it does Cancel, but nobody cancels this fast.
const TOO_QUICK: Duration = Duration::from_millis(250);

enum Answer {
    Chosen(PathBuf),
    Cancelled,
    NoDialog,
}

fn ask(dialog: impl Future<Output = Option<rfd::FileHandle>>) -> Answer {
    let start = Instant::now();
    match pollster::block_on(dialog) {
        Some(file) => Answer::Chosen(file.path().to_owned()),
        None if start.elapsed() < TOO_QUICK => Answer::NoDialog,
        None => Answer::Cancelled,
    }
}

fn pick_with(
    dialog: AsyncFileDialog,
    folder: bool,
    remote: &Remote,
    then: impl FnOnce(PathBuf) + Send + 'static,
) {
    remote.spawn(move |_| {
        match if folder { ask(dialog.pick_folder()) } else { ask(dialog.pick_file()) } {
            Answer::Chosen(path) => then(path),
            Answer::Cancelled => {}
            Answer::NoDialog => bail!(
                "this desktop has no file dialog; type the path, or drop the file on the window"
            ),
        }
        Ok(())
    });
}

/// Asks for a file to read. With no `extensions`, any will do.
pub fn pick_then(
    remote: &Remote,
    extensions: &[&str],
    then: impl FnOnce(PathBuf) + Send + 'static,
) {
    let mut dialog = AsyncFileDialog::new();
    if !extensions.is_empty() {
        dialog =
            dialog.add_filter(extensions.join(", "), extensions).add_filter("All files", &["*"]);
    }
    pick_with(dialog, false, remote, then);
}

/// Asks for a file to read, and sends the command that `then` makes of it.
pub fn pick(
    remote: &Remote,
    extensions: &[&str],
    then: impl FnOnce(PathBuf) -> Command + Send + 'static,
) {
    let sender = remote.clone();
    pick_then(remote, extensions, move |path| sender.send(then(path)));
}

pub fn pick_folder(remote: &Remote, then: impl FnOnce(PathBuf) + Send + 'static) {
    pick_with(AsyncFileDialog::new(), true, remote, then);
}

/// Asks where to write a file, suggesting `name`. With no dialog, it goes to the data folder.
pub fn choose_target(
    remote: &Remote,
    name: &str,
    then: impl FnOnce(&Remote, PathBuf) -> Result<()> + Send + 'static,
) {
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
    remote.spawn(move |remote| {
        let path = match ask(AsyncFileDialog::new().set_file_name(&name).save_file()) {
            Answer::Cancelled => return Ok(()),
            Answer::Chosen(path) if path.extension().is_some() => path,
            // The dialog has not asked about replacing the name with its extension.
            Answer::Chosen(path) => {
                files::unused(&path.with_extension(files::extension(Path::new(&name))))
            }
            Answer::NoDialog => files::unused(&remote.home.join("exports")?.join(name)),
        };
        let inputs = remote.inputs.lock().clone();
        files::Guard::new(inputs).check(&path)?;
        then(remote, path)
    });
}

/// Asks where to write a file, writes it, and says so.
pub fn save(remote: &Remote, name: &str, write: impl FnOnce(&Path) -> Result<()> + Send + 'static) {
    choose_target(remote, name, |remote, path| {
        write(&path)?;
        remote.send(Command::tell(format!("Saved {}", path.display())));
        Ok(())
    });
}
