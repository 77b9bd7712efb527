//! `kernelscope shader`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::run::{cancel_on_interrupt, run_with_progress};
use super::{Exit, Format, print, print_error, show};
use crate::app::{Ended, Home, Run, compare};
use crate::base::files;
use crate::gpu::Gpu;
use crate::report::{Declared, Job, Report, RunSpec};
use crate::workloads::custom::edits::Edits;
use crate::workloads::custom::{self, Custom, examples};

#[derive(clap::Subcommand)]
pub(crate) enum Action {
    /// Write a first spec beside a WGSL file, guessed from its bindings
    Draft { shader: PathBuf },
    /// Write the worked examples into a folder
    Examples { folder: PathBuf },
    /// Run a spec each time one of its files is saved, and compare with the version before
    Watch {
        spec: PathBuf,
        /// Only the configurations that meet this
        #[arg(long = "where", value_name = "EXPRESSION")]
        filter: Option<String>,
        /// The spec's quick values, and short sampling
        #[arg(long)]
        quick: bool,
        /// The adapter, by part of its name [default: the best]
        #[arg(long, value_name = "NAME")]
        adapter: Option<String>,
    },
    /// The child process in which shaders run
    #[command(hide = true)]
    Serve,
}

pub(crate) fn execute(action: Action) -> Result<Exit> {
    match action {
        Action::Draft { shader } => {
            let (spec, is_new) = custom::spec_for(&shader)?;
            let news = if is_new { "Drafted" } else { "It has a spec already:" };
            message!("{news} {0}\nRun it with: kernelscope run custom --spec {0}", spec.display());
        }
        Action::Examples { folder } => {
            for spec in examples::write(&folder)? {
                print(&format!("{}\n", spec.display()))?;
            }
        }
        Action::Watch { spec, filter, quick, adapter } => {
            let mut job = Job::new(custom::ID);
            Custom.declaration().set(&mut job, "spec", &spec)?;
            job.options.extend(filter.map(|filter| ("where".to_owned(), filter)));
            watch(&spec, &RunSpec { quick, ..RunSpec::new(vec![job]) }, adapter.as_deref())?;
        }
        Action::Serve => custom::serve()?,
    }
    Ok(Exit::Success)
}

fn watch(path: &Path, spec: &RunSpec, adapter: Option<&str>) -> Result<()> {
    files::hash_file(path)?;
    let (gpu, cancel) = (Gpu::open(adapter)?, cancel_on_interrupt()?);
    let (mut edits, mut previous) = (Edits::new(path), None::<Arc<Report>>);
    loop {
        let run = Run::new(&Home::locate(), spec.clone(), None)?;
        match run_with_progress(run, Some(&gpu), &cancel) {
            _ if cancel.is_requested() => return Ok(()),
            Ok(Ended { report, out, .. }) => {
                let report = Arc::new(report);
                let earlier = previous.replace(Arc::clone(&report));
                match earlier
                    .and_then(|earlier| compare::versions(earlier, Arc::clone(&report)).ok())
                {
                    Some(document) => print(&document.to_text())?,
                    None => print(&show::render(&report, Format::Table)?)?,
                }
                message!("Saved {}", out.display());
            }
            Err(error) => print_error(&error),
        }
        message!("Waiting for a save; Ctrl-C ends.");
        if !edits.next(&cancel) {
            return Ok(());
        }
    }
}
