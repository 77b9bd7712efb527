//! An adapter's measured ceilings, and how close a case comes to the one that binds it.

use crate::base::units;
pub use crate::report::Arithmetic;
use crate::report::{Case, Ceiling, Report};

/// Which ceiling binds a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Memory,
    Cache,
    Arithmetic(Arithmetic),
}

impl Limit {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Cache => "cache",
            Self::Arithmetic(arithmetic) => arithmetic.name(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    /// The least time that the ceilings allow, over the time taken.
    pub fraction: f64,
    pub limit: Limit,
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of the {} ceiling", units::quantity(self.fraction, "%"), self.limit.name())
    }
}

/// The best rates seen on one adapter: in the cases that measure them, and in the probes of every run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ceilings {
    /// Working sets, and the bytes per second seen with each.
    streams: Vec<(f64, f64)>,
    /// FLOP per second of f32, f16, f64 and tensor cores.
    peaks: [Option<f64>; 4],
}

impl Ceilings {
    pub fn of(report: &Report) -> Self {
        Self::of_all(&[report])
    }

    /// The ceilings of the first report's adapter, from every report that was measured on it.
    pub fn of_all(reports: &[&Report]) -> Self {
        let mut ceilings = Self::default();
        for report in reports.iter().filter(|report| same_adapter(report, reports[0])) {
            // What the probe's copy touches.
            let probed =
                f64::from(if report.header.environment.software { 4 << 20 } else { 256 << 20 });
            // The probes run warm, but a cold run's cases never find their data in the cache.
            let is_warm = report.header.spec.as_ref().is_none_or(|spec| !spec.cold_cache);
            for probes in &report.probes {
                ceilings.streams.extend(probes.bandwidth.map(|rate| (probed, rate)));
                ceilings
                    .streams
                    .extend(probes.cache_bytes.zip(probes.cache_bandwidth).filter(|_| is_warm));
                ceilings.raise(Arithmetic::F32, probes.flop_rate);
            }
            for case in &report.cases {
                match case.measures {
                    Some(Ceiling::FlopRate) => {
                        ceilings.raise(case.arithmetic, case.metric("flop_rate"))
                    }
                    Some(Ceiling::Bandwidth) => {
                        let rate = case.metric("bandwidth");
                        ceilings.streams.extend(rate.map(|rate| (case.work.working_set, rate)));
                    }
                    None => {}
                }
            }
        }
        ceilings
    }

    fn raise(&mut self, arithmetic: Arithmetic, rate: Option<f64>) {
        if let Some(peak) = self.peaks.get_mut(arithmetic as usize) {
            *peak = peak.iter().copied().chain(rate).reduce(f64::max);
        }
    }

    /// FLOP per second.
    pub(crate) fn flop_rate(&self, arithmetic: Arithmetic) -> Option<f64> {
        match arithmetic {
            Arithmetic::TensorX3 => Some(self.flop_rate(Arithmetic::Tensor)? / 3.0),
            _ => self.peaks[arithmetic as usize],
        }
    }

    /// Bytes per second to and from memory, past the cache.
    pub(crate) fn bandwidth(&self) -> Option<f64> {
        self.bandwidth_at(f64::INFINITY)
    }

    /// The best bytes per second seen with a working set of about this size, or a larger one.
    fn bandwidth_at(&self, working_set: f64) -> Option<f64> {
        let largest = self.streams.iter().map(|(size, _)| *size).reduce(f64::max)?;
        let least = (working_set / 2.0).min(largest / 4.0);
        self.streams
            .iter()
            .filter(|(size, _)| *size >= least)
            .map(|(_, rate)| *rate)
            .reduce(f64::max)
    }

    /// The best bytes per second of all, where that is clearly above the memory's.
    pub(crate) fn cache_bandwidth(&self) -> Option<f64> {
        self.bandwidth_at(0.0).filter(|&rate| self.is_cached(rate))
    }

    fn is_cached(&self, rate: f64) -> bool {
        self.bandwidth().is_some_and(|memory| rate > 1.15 * memory)
    }

    /// The case's share of its ceiling. Only an `ok` case that ran kernels and counted its work
    /// has one, and only if the ceilings that it needs were measured.
    pub fn share(&self, case: &Case) -> Option<Share> {
        let (seconds, work) = (case.seconds().filter(|_| case.ran_kernels)?, case.work);
        let mut bounds = Vec::new();
        if work.flops > 0.0 {
            let arithmetic = case.arithmetic;
            bounds.push((work.flops / self.flop_rate(arithmetic)?, Limit::Arithmetic(arithmetic)));
        }
        if work.bytes > 0.0 {
            let rate = self.bandwidth_at(if work.working_set > 0.0 {
                work.working_set
            } else {
                work.bytes
            })?;
            bounds.push((
                work.bytes / rate,
                if self.is_cached(rate) { Limit::Cache } else { Limit::Memory },
            ));
        }
        let (least_seconds, limit) = bounds.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Share { fraction: least_seconds / seconds, limit })
            .filter(|share| share.fraction.is_finite())
    }
}

pub(crate) fn same_adapter(a: &Report, b: &Report) -> bool {
    let [a, b] = [a, b].map(|report| &report.header.environment);
    // A software adapter has one name on every processor.
    (&a.adapter, &a.backend, &a.driver) == (&b.adapter, &b.backend, &b.driver)
        && (!a.software || (&a.cpu, a.threads) == (&b.cpu, b.threads))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{CaseKey, Work};

    /// A kernel that does its work in a second.
    fn case(flops: f64, bytes: f64, arithmetic: Arithmetic, measures: Option<Ceiling>) -> Case {
        let mut case = Case::sampled(CaseKey::new("w", ""), &[1.0]);
        case.work = Work { flops, bytes, working_set: bytes, items: 0.0 };
        (case.ran_kernels, case.arithmetic, case.measures) = (true, arithmetic, measures);
        case
    }

    fn ceilings() -> Ceilings {
        let cases = vec![
            case(600.0, 0.0, Arithmetic::Tensor, Some(Ceiling::FlopRate)),
            case(0.0, 100.0, Arithmetic::F32, Some(Ceiling::Bandwidth)),
            case(1e6, 1e6, Arithmetic::F32, None),
        ];
        Ceilings::of(&Report { cases, ..Report::default() })
    }

    #[test]
    fn only_a_case_that_measures_a_ceiling_sets_it() {
        let ceilings = ceilings();
        assert_eq!(ceilings.bandwidth(), Some(100.0));
        let kinds = [Arithmetic::F32, Arithmetic::Tensor, Arithmetic::TensorX3];
        assert_eq!(kinds.map(|kind| ceilings.flop_rate(kind)), [None, Some(600.0), Some(200.0)]);
    }

    #[test]
    fn the_tighter_ceiling_binds_and_an_unmeasured_one_gives_no_share() {
        let share = |flops, arithmetic| {
            ceilings().share(&case(flops, 25.0, arithmetic, None)).map(|share| share.to_string())
        };
        assert_eq!(share(100.0, Arithmetic::Tensor).unwrap(), "25% of the memory ceiling");
        assert_eq!(share(100.0, Arithmetic::TensorX3).unwrap(), "50% of the tensor / 3 ceiling");
        assert_eq!(share(100.0, Arithmetic::F32), None);
    }
}
