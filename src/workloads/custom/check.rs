//! The hazard check of a spec or a folder, with no GPU.

use anyhow::{Result, anyhow};

use super::child::Process;
use super::hazards::Checked;
use super::kernel_set::KernelSet;
use super::protocol::{SetupRequest, SimulationRequest};
use crate::base::outcome::{Cancelled, Skip};
use crate::engine::Request;
use crate::report::{CaseKey, Hazard, HazardCheck, HazardKind, Job, Severity};

/// About a second on one core.
const MILLIONS: u64 = 2000;

/// In operations.
pub(super) fn check_budget(job: &Job, default_millions: u64) -> Result<u64> {
    let Some(text) = job.options.get("check-budget") else {
        return Ok(default_millions * 1_000_000);
    };
    let millions = if text == "all" {
        Some(f64::INFINITY)
    } else {
        text.parse().ok().filter(|millions| *millions > 0.0)
    };
    let millions = millions.ok_or_else(|| {
        anyhow!("--check-budget takes a positive number of millions, or all, not \"{text}\"")
    })?;
    Ok((millions * 1e6) as u64)
}

/// Simulates each configuration. `report` is also told how many there are.
pub(crate) fn check(
    request: &Request<'_>,
    report: &mut dyn FnMut(CaseKey, Checked, usize),
) -> Result<()> {
    let (budget, (kernels, begin)) =
        (check_budget(request.job, MILLIONS)?, KernelSet::read(request)?);
    let (keys, begin, mut kept) = (kernels.cases(), SetupRequest::BeginSimulating(begin), None);
    let mut simulate = |key: &CaseKey| {
        let index = kernels.implementations[kernels.position(key)?].index;
        let start = || {
            let mut process = Process::any()?;
            process.ask::<()>(&begin, request.cancel).map(|()| process)
        };
        let mut process = kept.take().map_or_else(start, Ok)?;
        let checked = process.simulate(
            &SimulationRequest { index, params: key.params.clone(), budget },
            request.cancel,
        )?;
        kept = Some(process);
        checked
    };
    for key in &keys {
        request.cancel.check()?;
        let checked = match simulate(key) {
            Err(error) if error.is::<Cancelled>() => return Err(error),
            outcome => outcome.unwrap_or_else(|error| unsimulated(key, &error)),
        };
        report(key.clone(), checked, keys.len());
    }
    Ok(())
}

fn unsimulated(key: &CaseKey, error: &anyhow::Error) -> Checked {
    let (kind, severity) = match error.is::<Skip>() {
        true => (HazardKind::NotChecked, Severity::Warning),
        false => (HazardKind::Invalid, Severity::Error),
    };
    let message = format!("{error:#}");
    let place = super::source::text::regex!(r"^([^:\n]+):(\d+): ").captures(&message);
    let kernel = || key.kernel().map(|(_, name)| name.to_string()).unwrap_or_default();
    let hazard = Hazard {
        kind,
        severity,
        file: place.as_ref().map_or_else(kernel, |place| place[1].to_owned()),
        line: place.as_ref().and_then(|place| place[2].parse().ok()),
        other_file: None,
        other_line: None,
        message: message[place.map_or(0, |place| place[0].len())..].to_owned(),
        cure: String::new(),
        count: 1,
    };
    Checked {
        check: HazardCheck { findings: vec![hazard], ..HazardCheck::default() },
        ..Checked::default()
    }
}
