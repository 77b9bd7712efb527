//! Whether the machine itself got slower between two runs, and which slowdowns that could explain.

use crate::base::stats::Summary;
use crate::base::units;
use crate::report::{Case, Probes, Report};

struct Probe {
    name: &'static str,
    speed: fn(&Probes) -> Option<f64>,
    /// The change in its logarithm from run to run on a quiet machine.
    usual: f64,
    /// Whether a case's time can depend on it.
    affects: fn(&Case, &Report) -> bool,
}

const PROBES: [Probe; 4] = [
    Probe {
        name: "GPU arithmetic",
        speed: |probes| probes.flop_rate,
        usual: 0.04,
        affects: |case, _| case.ran_kernels,
    },
    Probe {
        name: "GPU bandwidth",
        speed: |probes| probes.bandwidth,
        usual: 0.04,
        affects: |case, _| case.ran_kernels,
    },
    Probe {
        name: "dispatch",
        speed: |probes| probes.latency_seconds.map(f64::recip),
        usual: 0.4,
        affects: |case, report| {
            let latency = report.probes.iter().find_map(|probes| probes.latency_seconds);
            let is_short = case.seconds().zip(latency).is_some_and(|(time, one)| time < 4.0 * one);
            case.ran_kernels && is_short
        },
    },
    Probe {
        name: "the CPU",
        speed: |probes| probes.cpu_seconds.map(f64::recip),
        usual: 0.15,
        affects: |case, report| !case.ran_kernels || report.header.environment.software,
    },
];

/// A case that got slower.
pub(crate) struct Slowdown<'a> {
    pub case: &'a Case,
    pub ratio: f64,
    /// Whether its kernel or its input changed too.
    pub is_edited: bool,
}

/// What the probes of two runs on one device show, in a sentence, and whether that may explain
/// any of the `slowdowns`.
pub(crate) fn remark(
    [baseline, candidate]: [&Report; 2],
    slowdowns: &[Slowdown<'_>],
) -> Option<(bool, String)> {
    let [old, new] = [baseline, candidate].map(|report| &report.header.environment);
    if (&old.adapter, &old.cpu) != (&new.adapter, &new.cpu) {
        return None;
    }
    let (mut compared, mut all_agree, mut moved) = (false, true, Vec::new());
    for probe in &PROBES {
        let of = |report: &Report| Summary::of(report.probes.iter().filter_map(probe.speed));
        let Some((before, after)) = of(baseline).zip(of(candidate)) else { continue };
        let slowdown = before.median / after.median;
        let agrees = slowdown.ln().abs() <= probe.usual;
        (compared, all_agree) = (true, all_agree && agrees);
        // A short run is probed only once, which says nothing of the spread.
        let is_clear = match before.count.min(after.count) {
            1 => slowdown.ln().abs() > 2.0 * probe.usual,
            _ => after.high < before.low || after.low > before.high,
        };
        if !agrees && is_clear {
            moved.push((probe, slowdown));
        }
    }
    if moved.is_empty() {
        let agreed = "The probes of both runs agree, so the machine as a whole did not move.";
        return (compared && all_agree).then(|| (false, agreed.to_owned()));
    }
    let could_explain = |slower: &&Slowdown<'_>| {
        // The probe must have slowed by at least half as much as the case.
        let explains = |&(probe, slowdown): &(&Probe, f64)| {
            (probe.affects)(slower.case, candidate) && slowdown * slowdown >= slower.ratio
        };
        moved.iter().any(explains)
    };
    let within_reach: Vec<_> = slowdowns.iter().filter(could_explain).collect();
    let explained = within_reach.iter().filter(|slower| !slower.is_edited).count();
    let bearing = match (explained, units::counted(slowdowns.len(), "slower case")) {
        (0, _) if slowdowns.is_empty() || !within_reach.is_empty() => String::new(),
        (0, all) => format!(" That does not account for the {all}."),
        (some, all) => format!(" That may explain {} of the {all}.", units::count(some)),
    };
    let changes: Vec<_> =
        moved.iter().map(|&(probe, slowdown)| describe(probe, slowdown)).collect();
    Some((explained > 0, format!("In the probes, {}.{bearing}", changes.join(", "))))
}

fn describe(probe: &Probe, slowdown: f64) -> String {
    let (by, way) = if slowdown > 1.0 { (slowdown, "slower") } else { (1.0 / slowdown, "faster") };
    let by =
        if by < 2.0 { format!("{:.0}%", (by - 1.0) * 100.0) } else { units::quantity(by, "x") };
    format!("{} is {by} {way}", probe.name)
}
