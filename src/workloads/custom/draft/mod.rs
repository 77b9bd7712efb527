//! A first spec for a bare shader, guessed from its constants and bindings.

mod guess;
mod include;
mod remedies;
mod write;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::child::Process;
use super::protocol::{SetupRequest, parsing};
use super::spec::Spec;
use super::summary::parse_spec;
use crate::base::files;
use crate::base::outcome::Cancel;

/// The spec beside `shader` that names it, which is drafted now unless it exists. Also tells
/// whether it is new.
pub(crate) fn spec_for(shader: &Path) -> Result<(PathBuf, bool)> {
    let beside = shader.with_extension("toml");
    let request = SetupRequest::Draft { shader: shader.to_owned() };
    let Some(draft) = Process::any()?.ask::<Option<String>>(&request, &Cancel::default())? else {
        return Ok((beside, false));
    };
    let path = files::unused(&beside);
    files::replace(&path, draft.as_bytes())?;
    Ok((path, true))
}

/// The child's part of [`spec_for`].
pub(super) fn draft_if_needed(shader: &Path) -> Result<Option<String>> {
    let beside = shader.with_extension("toml");
    let specs = parsing(&files::name(&beside), || parse_spec(&beside))
        .map(|(_, specs)| specs)
        .unwrap_or_default();
    let mut named = specs.iter().flat_map(Spec::all_passes).flat_map(|pass| &pass.shader);
    if named.any(|path| files::same_file(path, shader)) {
        return Ok(None);
    }
    let path = files::folder_of(shader)?.join(files::name(shader));
    write::spec(&guess::Guess::of(&path)?).map(Some)
}
