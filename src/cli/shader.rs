//! `kernelscope shader`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::run::{cancel_on_interrupt, run_with_progress};
use super::{Exit, Format, open, print, print_error, show};
use crate::app::{Ended, Export, Home, Run, compare};
use crate::base::files;
use crate::engine::Workload;
use crate::gpu::Gpu;
use crate::report::{Declared, Job, Report, RunSpec};
use crate::workloads::custom::edits::Edits;
use crate::workloads::custom::{self, Custom, examples};

#[derive(clap::Subcommand)]
pub(crate) enum Action {
    /// Write a first spec beside a shader, guessed from its bindings
    Draft { shader: PathBuf },
    /// Look for races and out-of-bounds accesses in a spec, or a folder of them, with no GPU
    Check(super::check::Arguments),
    /// Write the worked examples into a folder
    Examples { folder: PathBuf },
    /// Run a spec, or a folder of them, each time one of its files is saved, and compare with the version before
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
    /// Run one case, and save its inputs, output and expected values as .npy files
    Export {
        /// A spec, a folder of specs, or a result
        source: PathBuf,
        /// Picks the case
        #[arg(long = "where", value_name = "EXPRESSION")]
        filter: Option<String>,
        /// A new or empty folder
        #[arg(long, value_name = "FOLDER")]
        out: PathBuf,
        /// With a spec: its quick values
        #[arg(long)]
        quick: bool,
        /// With a spec: the seed of its random data
        #[arg(long)]
        seed: Option<u64>,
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
        Action::Check(arguments) => return super::check::execute(arguments),
        Action::Examples { folder } => {
            for spec in examples::write(&folder)? {
                print(&format!("{}\n", spec.display()))?;
            }
        }
        Action::Watch { spec, filter, quick, adapter } => {
            watch(&spec, &run_spec(&spec, filter, quick)?, adapter.as_deref())?;
        }
        Action::Export { source, filter, out, quick, seed, adapter } => {
            let is_spec = source.is_dir() || files::extension(&source) == "toml";
            ensure!(is_spec || !quick && seed.is_none(), "a result has its own --quick and --seed");
            let (home, report) = (Home::locate(), (!is_spec).then(|| open(&source)).transpose()?);
            let export = match &report {
                Some(report) => Export::of_result(&home, report, filter)?,
                None => {
                    let spec = run_spec(&source, filter, quick)?;
                    Export::of_spec(&home, RunSpec { seed: seed.unwrap_or(spec.seed), ..spec })
                }
            };
            let key =
                export.write(&out, &Gpu::open(adapter.as_deref())?, &cancel_on_interrupt()?)?;
            message!("Saved the arrays of {key} in {}", out.display());
        }
        Action::Serve => custom::serve()?,
    }
    Ok(Exit::Success)
}

pub(super) fn run_spec(path: &Path, filter: Option<String>, quick: bool) -> Result<RunSpec> {
    let mut job = Job::new(custom::ID);
    Custom.declaration().set(&mut job, "spec", path)?;
    job.options.extend(filter.map(|filter| ("where".to_owned(), filter)));
    Ok(RunSpec { quick, ..RunSpec::new(vec![job]) })
}

fn watch(path: &Path, spec: &RunSpec, adapter: Option<&str>) -> Result<()> {
    Custom.hash_input(path)?;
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
        custom::keep_spare(&gpu.capabilities.label());
        message!("Waiting for a save; Ctrl-C ends.");
        if !edits.next(&cancel) {
            return Ok(());
        }
    }
}
