//! The actions that measure: a new run, a rerun and a resumption.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{Home, WORKLOADS, pending_outputs};
use crate::analysis::table;
use crate::base::files;
use crate::base::outcome::Cancel;
use crate::engine::{self, Event, Plan};
use crate::gpu::Gpu;
use crate::report::{Record, Report, RunSpec};

/// A run that is ready to start.
pub(crate) struct Run {
    pub plan: Plan,
    /// Where to write the table of cases as well.
    pub csv: Option<PathBuf>,
    home: Home,
}

/// How a run ended, short of an error.
pub(crate) struct Ended {
    pub report: Report,
    pub out: PathBuf,
    /// False where an earlier result stays at `out`, because this one holds too little.
    pub is_saved: bool,
    pub was_cancelled: bool,
}

impl Run {
    fn of(home: &Home, mut plan: Plan) -> Result<Self> {
        if plan.out.is_none() {
            plan.out = Some(home.new_result_path(&plan.spec)?);
        }
        plan.commands.cache = home.command_cache();
        Ok(Self { plan, csv: None, home: home.clone() })
    }

    /// With no `out`, the result goes among the saved runs.
    pub(crate) fn new(home: &Home, spec: RunSpec, out: Option<PathBuf>) -> Result<Self> {
        Self::of(home, Plan::new(WORKLOADS, spec, out))
    }

    /// Measures the cases of `report` afresh, with the same seeds and inputs.
    pub(crate) fn rerun(home: &Home, report: &Report, out: Option<PathBuf>) -> Result<Self> {
        Self::of(home, Plan::rerun(WORKLOADS, report, out)?)
    }

    /// Continues `report`, which [`Home::open`] read from `path`, in place.
    pub(crate) fn resume(home: &Home, report: Report, path: &Path) -> Result<Self> {
        Self::of(home, Plan::resume(WORKLOADS, report, path)?)
    }

    /// The result file.
    pub(crate) fn out(&self) -> PathBuf {
        self.plan.out.clone().unwrap_or_default()
    }

    pub(crate) fn execute(
        mut self,
        gpu: Option<&Gpu>,
        cancel: &Cancel,
        watch: &mut dyn FnMut(Event),
    ) -> Result<Ended> {
        let (out, store) = (self.out(), self.home.store());
        let has_earlier = out.exists() && self.plan.resumed().is_none();
        let pending = pending_outputs::complete(&mut self, store.as_ref())?;
        self.plan.also_written.extend(self.csv.clone());
        let report = engine::run(self.plan, gpu, cancel, &mut |event| {
            match (&event, &store) {
                (Event::Started(report), Some(store)) => pending.remember(store, &report.header),
                (Event::Record(Record::Case { case, .. }), Some(store)) => {
                    store.keep_previews(case)
                }
                _ => {}
            }
            watch(event);
        })?;
        // Like the result itself, a table of nothing replaces no earlier one.
        if let Some(csv) = self.csv.filter(|csv| report.supersedes() || !csv.exists()) {
            files::replace(&csv, table::of_cases(&report.select_all()).to_csv()?.as_bytes())?;
            watch(Event::Saved(csv));
        }
        let was_cancelled = cancel.is_requested();
        if let Some(store) = store.filter(|_| !was_cancelled) {
            pending_outputs::forget(&store, &report.header);
            store.trim();
        }
        Ok(Ended { is_saved: report.supersedes() || !has_earlier, report, out, was_cancelled })
    }
}

impl Ended {
    /// Fails if the run finished with neither a time nor a fault to show.
    pub(crate) fn ensure_measured(&self) -> Result<()> {
        if self.was_cancelled || self.report.supersedes() {
            return Ok(());
        }
        let reason = self.report.cases.iter().find_map(|case| case.reason.as_ref());
        let why = reason.map(|reason| format!(": every case was skipped ({reason})"));
        let message = format!("nothing was measured{}", why.unwrap_or_default());
        ensure!(self.is_saved, "{message}; {} is as it was", self.out.display());
        bail!(message)
    }
}
