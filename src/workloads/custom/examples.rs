//! The worked examples, which are embedded so that any installation can write them out.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::files;

static FILES: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/assets/examples");

pub(crate) fn names() -> impl Iterator<Item = String> {
    let specs = FILES.files().filter(|file| files::extension(file.path()) == "toml");
    specs.map(|file| files::name(&file.path().with_extension("")))
}

/// Writes the files that `folder` lacks, since the user may have edited the others. Returns the
/// specs, in the order of [`names`].
pub(crate) fn write(folder: &Path) -> Result<Vec<PathBuf>> {
    for file in FILES.files().filter(|file| !folder.join(file.path()).exists()) {
        files::replace(&folder.join(file.path()), file.contents())?;
    }
    Ok(names().map(|name| folder.join(name).with_extension("toml")).collect())
}
