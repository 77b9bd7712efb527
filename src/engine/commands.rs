//! Programs that a user's files name, and the leave that they need to run.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct UserCommand {
    /// Where it runs.
    pub folder: PathBuf,
    /// As it would be typed in a shell.
    pub line: String,
}

type Confirm = dyn Fn(&[UserCommand]) -> Result<()> + Send + Sync;

#[derive(Clone, Default)]
pub struct CommandPolicy {
    /// Fails unless all of them may run. With none, starting the run is leave enough.
    pub(crate) ask: Option<Arc<Confirm>>,
    /// The folder in which their results are kept between runs.
    pub(crate) cache: Option<PathBuf>,
}

impl CommandPolicy {
    /// A workload calls this before it starts any command.
    pub(crate) fn confirm(&self, commands: &[UserCommand]) -> Result<()> {
        self.ask.as_ref().map_or(Ok(()), |ask| ask(commands))
    }
}
