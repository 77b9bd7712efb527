//! File dialogs, each on its own thread so that the window goes on.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rfd::AsyncFileDialog;

use super::{AppHandle, Command};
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
    handle: &AppHandle,
    then: impl FnOnce(PathBuf) + Send + 'static,
) {
    handle.spawn(move |_| {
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
pub(crate) fn pick_then(
    handle: &AppHandle,
    extensions: &[&str],
    then: impl FnOnce(PathBuf) + Send + 'static,
) {
    let mut dialog = AsyncFileDialog::new();
    if !extensions.is_empty() {
        dialog =
            dialog.add_filter(extensions.join(", "), extensions).add_filter("All files", &["*"]);
    }
    pick_with(dialog, false, handle, then);
}

/// Asks for a file to read, and sends the command that `then` makes of it.
pub(crate) fn pick(
    handle: &AppHandle,
    extensions: &[&str],
    then: impl FnOnce(PathBuf) -> Command + Send + 'static,
) {
    let sender = handle.clone();
    pick_then(handle, extensions, move |path| sender.send(then(path)));
}

pub(crate) fn pick_folder(handle: &AppHandle, then: impl FnOnce(PathBuf) + Send + 'static) {
    pick_with(AsyncFileDialog::new(), true, handle, then);
}

fn file_name(text: &str) -> String {
    text.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-")
}

/// Asks where to make a new folder of this name. With no dialog, it goes to the data folder.
pub(crate) fn choose_new_folder(
    handle: &AppHandle,
    name: &str,
    then: impl FnOnce(PathBuf) -> Command + Send + 'static,
) {
    let name = file_name(name).replace('.', "_");
    handle.spawn(move |handle| {
        let parent = match ask(AsyncFileDialog::new().pick_folder()) {
            Answer::Cancelled => return Ok(()),
            Answer::Chosen(path) => path,
            Answer::NoDialog => handle.home.join("exports")?,
        };
        handle.send(then(files::unused(&parent.join(name))));
        Ok(())
    });
}

/// Asks where to write a file, suggesting `name`. With no dialog, it goes to the data folder.
pub(crate) fn choose_target(
    handle: &AppHandle,
    name: &str,
    then: impl FnOnce(&AppHandle, PathBuf) -> Result<()> + Send + 'static,
) {
    let name = file_name(name);
    handle.spawn(move |handle| {
        let path = match ask(AsyncFileDialog::new().set_file_name(&name).save_file()) {
            Answer::Cancelled => return Ok(()),
            Answer::Chosen(path) if path.extension().is_some() => path,
            // The dialog has not asked about replacing the name with its extension.
            Answer::Chosen(path) => {
                files::unused(&path.with_extension(files::extension(Path::new(&name))))
            }
            Answer::NoDialog => files::unused(&handle.home.join("exports")?.join(name)),
        };
        let inputs = handle.inputs.lock().clone();
        files::Guard::new(inputs).check(&path)?;
        then(handle, path)
    });
}

/// Asks where to write a file, writes it, and says so.
pub(crate) fn save(
    handle: &AppHandle,
    name: &str,
    write: impl FnOnce(&Path) -> Result<()> + Send + 'static,
) {
    choose_target(handle, name, |handle, path| {
        write(&path)?;
        handle.send(Command::tell(format!("Saved {}", path.display())));
        Ok(())
    });
}
