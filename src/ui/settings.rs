//! What the window remembers between starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::form::Form;
use crate::app::Home;
use crate::base::files;
use crate::engine::UserCommand;

const FILE: &str = "settings.json";
const RECENT_KEPT: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// `None` follows the system.
    pub dark: Option<bool>,
    pub window_size: Option<[f32; 2]>,
    pub adapter: Option<String>,
    /// By workload.
    pub forms: BTreeMap<String, Form>,
    /// Latest first.
    pub recent: Vec<PathBuf>,
    pub baseline: Option<PathBuf>,
    /// The commands of specs that the user has let run.
    pub allowed_commands: Vec<UserCommand>,
}

impl Settings {
    /// Missing or damaged settings give the defaults; they must never block the start.
    pub(crate) fn load(home: &Home) -> Self {
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(home.join(FILE)?)?)?);
        read()
            .inspect_err(|error| log::info!("using default settings: {error}"))
            .unwrap_or_default()
    }

    pub(crate) fn save(&self, home: &Home) -> Result<()> {
        files::replace(&home.join(FILE)?, &serde_json::to_vec_pretty(self)?)
    }

    pub(crate) fn remember(&mut self, path: &Path) {
        self.recent.retain(|recent| recent != path);
        self.recent.insert(0, path.to_owned());
        self.recent.truncate(RECENT_KEPT);
    }
}
