//! The options of one run, and the cases that they make.

use anyhow::{Result, bail, ensure};

use super::cpu::CpuTrial;
use super::fused::Precision;
use super::gpu::{GpuSearch, GpuTrial};
use super::points::{Distribution, Points};
use super::{CPU, DECLARATION, FUSED, FUSED_F32, ID, MATRIX, Problem};
use crate::base::{files, host};
use crate::engine::{Cost, Exec, Request, Session, Trial};
use crate::report::{CaseKey, Job};
use crate::skip;

const MAX_N: usize = 1 << 24;
const MAX_D: usize = 1 << 20;
const MAX_K: usize = 256;
const MAX_SIZES: usize = 10_000;

pub(crate) struct KnnSession {
    /// The input file's rows, or the latest that were generated.
    points: Points,
    /// The kind of data to generate, where there is no input file.
    generated: Option<Distribution>,
    seed: u64,
    k: usize,
    sizes: Vec<usize>,
    default_sizes: bool,
    variants: Vec<String>,
}

impl KnnSession {
    pub(crate) fn open(request: &Request<'_>) -> Result<Self> {
        let (job, options) = (request.job, request.options(&DECLARATION));
        let (k, d) = (options.size("k", 1..=MAX_K)?, options.size("d", 1..=MAX_D)?);
        let tensor = job.get::<String>("tensor")?;
        let (points, generated) = match job.input("input") {
            Some(path) => {
                ensure!(
                    !job.options.contains_key("data"),
                    "--data shapes generated rows, so it cannot go with --input"
                );
                (Points::read(path, tensor.as_deref())?, None)
            }
            None => {
                ensure!(tensor.is_none(), "--tensor needs --input");
                (Points { values: Vec::new(), d }, Some(options.get("data")?))
            }
        };
        ensure!(
            !job.options.contains_key("d") || d == points.d,
            "--d clashes with the input, whose rows have {} values",
            points.d
        );
        ensure!(
            points.d <= MAX_D,
            "the input's rows have {} values; the limit is {MAX_D}",
            points.d
        );

        let first = options.size("batch-min", 1..=MAX_N)?;
        let last = match generated {
            Some(_) => options.size("batch-max", 1..=MAX_N)?,
            None => points.n(),
        };

        let asked = sizes(job, first, last)?;
        let default_sizes = asked.is_none() && generated.is_some();
        let sizes = asked
            .unwrap_or_else(|| if default_sizes { sweep(first, last, None) } else { vec![last] });
        let largest = sizes.iter().copied().max().unwrap_or_default();
        ensure!(largest <= MAX_N, "the input has {largest} rows; the limit is {MAX_N}");
        ensure!(
            generated.is_some() || largest <= last,
            "the input has only {last} rows, not {largest}"
        );
        if let Err(shortage) =
            host::require_memory(largest as f64 * (16 * points.d + 24 * k) as f64)
        {
            bail!("n={largest} with d={} {shortage}", points.d);
        }
        let variants = request.variants(&[CPU, MATRIX, FUSED]);
        Ok(Self { points, generated, seed: request.seed, k, sizes, default_sizes, variants })
    }
}

/// The sizes that the options ask for, if any do. A range with no end stops at `last`.
fn sizes(job: &Job, first: usize, last: usize) -> Result<Option<Vec<usize>>> {
    let end = job.size("batch-max", 1..=MAX_N)?;
    let step = job.size("batch-step", 1..=MAX_N)?;
    let listed = job.sizes("batch-sizes", 0..=MAX_N)?;
    if end.or(step).is_none() && !job.options.contains_key("batch-min") {
        return Ok(listed);
    }
    ensure!(
        listed.is_none(),
        "--batch-sizes cannot go with --batch-min, --batch-max or --batch-step"
    );
    let last = end.unwrap_or(last.max(first));
    ensure!(first <= last, "--batch-min {first} is above --batch-max {last}");
    let count = step.map_or(0, |step| (last - first) / step);
    ensure!(count < MAX_SIZES, "--batch-step gives {count} sizes; the limit is {MAX_SIZES}");
    Ok(Some(sweep(first, last, step)))
}

/// With no `step`, the sizes double.
fn sweep(first: usize, last: usize, step: Option<usize>) -> Vec<usize> {
    let rising = std::iter::successors(Some(first), |&n| Some(n + step.unwrap_or(n)));
    rising.take_while(|&n| n < last).chain([last]).collect()
}

impl Session for KnnSession {
    fn cases(&self) -> Vec<CaseKey> {
        let key = |n: usize, variant: &String| {
            let key = CaseKey::new(ID, variant).with("n", n).with("d", self.points.d);
            let key = key.with("k", self.k.min(n.saturating_sub(1)));
            match self.generated {
                Some(Distribution::Uniform) | None => key,
                Some(kind) => key.with("data", kind.name()),
            }
        };
        self.sizes
            .iter()
            .flat_map(|&n| self.variants.iter().map(move |variant| key(n, variant)))
            .collect()
    }

    fn prepare<'s>(
        &'s mut self,
        key: &CaseKey,
        exec: &mut Exec<'_>,
    ) -> Result<Box<dyn Trial + 's>> {
        let (n, k, d) = (key.size("n")?, key.size("k")?, self.points.d);
        if n < 2 {
            skip!("n < 2 leaves no neighbour to find");
        }
        ensure!(
            n <= MAX_N && (1..=MAX_K.min(n - 1)).contains(&k),
            "n={n} with k={k} is out of range"
        );
        if let Some(kind) = self.generated.filter(|_| self.points.n() != n) {
            host::require_memory(8.0 * (n * d) as f64)?;
            self.points = Points::generate(kind, n, d, self.seed);
        }
        ensure!(n <= self.points.n(), "the input has only {} rows", self.points.n());
        let problem = Problem { points: &self.points.values[..n * d], d, k };
        exec.set_input_hash(files::hash(bytemuck::cast_slice(problem.points)));
        let (seed, is_last) = (self.seed, self.answers(key));
        Ok(match key.variant.as_str() {
            CPU => Box::new(CpuTrial::new(problem, seed)),
            MATRIX => Box::new(GpuTrial::new(problem, seed, is_last, exec, GpuSearch::Matrix)?),
            FUSED | FUSED_F32 => {
                let precision = match key.variant.as_str() {
                    FUSED => Precision::best(&exec.gpu()?.capabilities, d),
                    _ => Precision::F32,
                };
                Box::new(GpuTrial::new(problem, seed, is_last, exec, GpuSearch::Fused(precision))?)
            }
            other => bail!("kNN has no variant {other}"),
        })
    }

    fn cost(&self, key: &CaseKey) -> Option<Cost> {
        Some(Cost {
            family: format!("knn {}", key.variant),
            amount: key.number("n")?.powi(2),
            optional: self.default_sizes,
        })
    }

    fn answers(&self, key: &CaseKey) -> bool {
        key.size("n").ok() == self.sizes.iter().copied().max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planned(options: &[(&str, &str)]) -> Result<Option<Vec<usize>>> {
        let mut job = Job::new(ID);
        options.iter().try_for_each(|(name, value)| DECLARATION.set(&mut job, name, value))?;
        sizes(&job, job.get("batch-min")?.unwrap_or(1), 20)
    }

    #[test]
    fn a_range_doubles_or_steps_and_always_ends_on_its_last_size() {
        assert_eq!(sweep(3, 20, None), [3, 6, 12, 20]);
        assert_eq!(sweep(4, 16, None), [4, 8, 16]);
        assert_eq!(sweep(1, 8, Some(4)), [1, 5, 8]);
    }

    #[test]
    fn an_open_range_ends_at_the_default_unless_it_starts_past_it() {
        assert_eq!(planned(&[]).unwrap(), None);
        assert_eq!(planned(&[("batch-min", "8")]).unwrap().unwrap(), [8, 16, 20]);
        assert_eq!(planned(&[("batch-min", "50")]).unwrap().unwrap(), [50]);
        assert!(planned(&[("batch-min", "50"), ("batch-max", "20")]).is_err());
    }
}
