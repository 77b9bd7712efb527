//! A first spec for a bare shader, guessed from its constants and bindings.

mod guess;
mod include;
mod remedies;
mod write;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::child::Process;
use super::hazards;
use super::protocol::{SetupRequest, parsing};
use super::session::CHECK_MILLIONS;
use super::setup::Caches;
use super::source::{SourceFiles, Text};
use super::spec::Spec;
use super::summary::parse_spec;
use crate::base::files;
use crate::base::outcome::Cancel;
use crate::report::{DEFAULT_SEED, Hazard};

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
    let guess = guess::Guess::of(&path)?;
    let draft = Text {
        name: files::name(&beside),
        path: path.with_extension("toml"),
        content: write::spec(&guess, false)?,
    };
    write::spec(&guess, has_hazard(&draft).unwrap_or_default()).map(Some)
}

/// Whether a run of the draft would find an error.
fn has_hazard(draft: &Text) -> Result<bool> {
    let specs = Spec::parse(draft, &SourceFiles::new(files::folder_of(&draft.path)?, Vec::new()))?;
    // A draft has no commands.
    let mut caches = Caches::new(DEFAULT_SEED, u32::MAX.into(), PathBuf::new());
    for spec in &specs {
        for params in spec.configurations(false, |_| Ok(true))? {
            let checked =
                hazards::check_without_gpu(spec, &params, &mut caches, CHECK_MILLIONS * 1_000_000);
            if checked.is_ok_and(|checked| checked.check.findings.iter().any(Hazard::is_error)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
