//! `kernelscope run`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::flags::WorkloadFlags;
use super::{Exit, Format, open, print, show};
use crate::analysis::compare::{Comparison, DEFAULT_THRESHOLD};
use crate::analysis::table::one_line;
use crate::app::{self, Ended, Home, Run, SUITE};
use crate::base::outcome::Cancel;
use crate::base::{files, units};
use crate::engine::{DEFAULT_ROUNDS, DEFAULT_WARMUP_RUNS, Event, QUICK_ROUNDS};
use crate::gpu::Gpu;
use crate::report::{DEFAULT_SEED, Job, Record, RunSpec};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    workload: Option<WorkloadFlags>,
    /// The result file, written as cases land [default: a new file among the saved runs]
    #[arg(long, global = true, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Continue an unfinished result, in place
    #[arg(long, global = true, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// With --resume and no workload: where the input is now
    #[arg(long, value_name = "FILE", requires = "resume")]
    input: Option<PathBuf>,
    /// With --resume: add rounds to the cases that are unclear against this result
    #[arg(long, value_name = "BASELINE", requires = "resume")]
    unclear_against: Option<PathBuf>,
    /// Small sizes and short sampling
    #[arg(long, global = true)]
    quick: bool,
    /// Only these variants
    #[arg(long, global = true, value_name = "NAME[,NAME]", value_delimiter = ',')]
    variant: Vec<String>,
    #[arg(long, global = true, help = format!("The seed of all generated data [default: {DEFAULT_SEED}]"))]
    seed: Option<u64>,
    #[arg(long, global = true, value_name = "N", help = format!(
        "Untimed runs before each round [default: {DEFAULT_WARMUP_RUNS}, or fewer for slow cases]"
    ))]
    warmup: Option<u32>,
    /// A fixed number of samples for each case [default: until the median is tight]
    #[arg(long, global = true, value_name = "N")]
    runs: Option<u32>,
    #[arg(long, global = true, value_name = "N", help = format!(
        "Passes over the cases, each with fresh buffers \
         [default: {DEFAULT_ROUNDS}; {QUICK_ROUNDS} with --quick]"
    ))]
    rounds: Option<u32>,
    /// Evict the caches before every sample
    #[arg(long, global = true)]
    cold_cache: bool,
    #[command(flatten)]
    common: Common,
}

/// The options of every command that measures.
#[derive(clap::Args)]
pub(crate) struct Common {
    /// The adapter, by part of its name [default: the best]
    #[arg(long, global = true, value_name = "NAME")]
    adapter: Option<String>,
    /// Also write the table of cases as CSV
    #[arg(long, global = true, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Keep pictures and spectra of your own data in the result file
    #[arg(long, global = true)]
    embed: bool,
    /// How to print the cases
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

pub(crate) fn execute(arguments: Arguments) -> Result<Exit> {
    let run = match &arguments.resume {
        Some(path) => arguments.resumption(path)?,
        None => arguments.fresh()?,
    };
    measure(run, &arguments.common)
}

impl Arguments {
    fn fresh(&self) -> Result<Run> {
        let flags = self.workload.as_ref().with_context(|| {
            let ids: Vec<_> = app::declarations().map(|declaration| declaration.id).collect();
            format!("name a workload: {} or {SUITE}", ids.join(", "))
        })?;
        let jobs = if flags.id == SUITE { app::suite() } else { vec![Job::new(&flags.id)] };
        let mut spec = RunSpec::new(jobs);
        self.apply(&mut spec)?;
        Run::new(&Home::locate(), spec, self.out.clone())
    }

    fn resumption(&self, path: &Path) -> Result<Run> {
        let elsewhere = self.out.as_ref().is_some_and(|out| !files::same_file(out, path));
        ensure!(!elsewhere, "--resume updates its file in place, so --out cannot name another");
        let report = open(path)?;
        let unclear = |baseline| {
            Comparison::new(open(baseline)?.into(), report.clone().into(), DEFAULT_THRESHOLD)
        };
        let comparison = self.unclear_against.as_deref().map(unclear).transpose()?;
        let mut run = Run::resume(&Home::locate(), report, path)?;
        let plan = &mut run.plan;
        plan.extended = comparison.iter().flat_map(Comparison::unclear).cloned().collect();
        plan.also_read.extend(self.unclear_against.clone());
        let original = plan.spec.clone();
        self.apply(&mut plan.spec)?;
        if let Some(input) = &self.input {
            plan.move_input(input)?;
        }
        // Files may have moved, and are compared by content when the run starts.
        let settings = |spec: &RunSpec| {
            let mut spec = spec.clone();
            spec.inputs_mut().for_each(|input| input.path.clear());
            spec.jobs.iter_mut().for_each(|job| job.outputs.clear());
            spec
        };
        let named = self.workload.as_ref().map(|flags| flags.id.as_str());
        let has_workload = named.is_none_or(|id| match id {
            SUITE => original.jobs.len() > 1,
            _ => original.jobs.iter().any(|job| job.workload == id),
        });
        ensure!(
            has_workload && settings(&plan.spec) == settings(&original),
            "these options differ from those that {} was started with: {}",
            path.display(),
            app::command_line(&original)
        );
        Ok(run)
    }

    /// Sets whatever was given, and leaves the rest.
    fn apply(&self, spec: &mut RunSpec) -> Result<()> {
        spec.quick |= self.quick;
        spec.cold_cache |= self.cold_cache;
        spec.seed = self.seed.unwrap_or(spec.seed);
        spec.warmup = self.warmup.or(spec.warmup);
        spec.runs = self.runs.or(spec.runs);
        spec.rounds = self.rounds.or(spec.rounds);
        for job in &mut spec.jobs {
            if !self.variant.is_empty() {
                job.variants = self.variant.iter().map(|name| name.trim().to_lowercase()).collect();
            }
            if let Some(flags) = self.workload.as_ref().filter(|flags| flags.id == job.workload) {
                flags.apply(job)?;
            }
        }
        Ok(())
    }
}

/// Carries out the run with progress, and prints its cases.
pub(crate) fn measure(mut run: Run, common: &Common) -> Result<Exit> {
    run.csv.clone_from(&common.csv);
    run.plan.spec.embed |= common.embed;
    let adapter = common.adapter.as_deref();
    let gpu =
        (run.plan.needs_gpu()? || adapter.is_some()).then(|| Gpu::open(adapter)).transpose()?;
    let ended = run_with_progress(run, gpu.as_ref(), &cancel_on_interrupt()?)?;
    let (report, out) = (&ended.report, ended.out.display());
    print(&show::render(report, common.format)?)?;
    report.notes.iter().for_each(|note| message!("note: {}", one_line(note)));
    match (ended.was_cancelled, ended.is_saved) {
        (true, true) => bail!("interrupted; continue with: kernelscope run --resume {out}"),
        (true, false) => bail!("interrupted before any case had a time; {out} is as it was"),
        (false, true) => message!("Saved {out}"),
        (false, false) => {}
    }
    ended.ensure_measured()?;
    Ok(if report.has_failure() { Exit::Finding } else { Exit::Success })
}

pub(crate) fn cancel_on_interrupt() -> Result<Cancel> {
    let cancel = Cancel::default();
    let on_signal = cancel.clone();
    ctrlc::set_handler(move || {
        // Files are whole at every moment, so a second press may leave at once.
        if on_signal.is_requested() {
            std::process::exit(2);
        }
        on_signal.request();
    })?;
    Ok(cancel)
}

pub(crate) fn run_with_progress(run: Run, gpu: Option<&Gpu>, cancel: &Cancel) -> Result<Ended> {
    const STEPS: f64 = 1000.0;
    let style = ProgressStyle::with_template("{bar:24} {percent:>3}% {prefix} {wide_msg}")?;
    let bar = ProgressBar::new(STEPS as u64).with_style(style);
    // A log has no bar, so it gets a line for each case.
    let is_log = !std::io::stderr().is_terminal();
    let ended = run.execute(gpu, cancel, &mut |event| match event {
        Event::Progress(progress) => {
            bar.set_position((progress.fraction * STEPS) as u64);
            bar.set_prefix(
                progress
                    .seconds_left
                    .map(|left| format!("{} left", units::wait(left)))
                    .unwrap_or_default(),
            );
            bar.set_message(one_line(&progress.activity));
        }
        Event::Record(Record::Case { case, .. }) if is_log => {
            let time = case.seconds().map(|seconds| units::quantity(seconds, "s"));
            let detail = time.or(case.reason).unwrap_or_default();
            message!("{}", one_line(&format!("{}: {}, {detail}", case.key, case.status.name())));
        }
        Event::Saved(path) => bar.suspend(|| message!("Saved {}", path.display())),
        _ => {}
    });
    bar.finish_and_clear();
    ended
}
