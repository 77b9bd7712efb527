//! One run: its options, its cases, and a trial for each.

use anyhow::{Context, Result, bail, ensure};

use super::corpus::MAX_ROWS;
use super::dots::{DotInput, DotTrial, Method};
use super::join_trial::{Exact, JoinTrial};
use super::problem::Problem;
use super::{DECLARATION, ID, JOIN, VERIFY};
use crate::engine::{Exec, Request, Session, Trial};
use crate::report::{CaseKey, Job};

const MAX_RANDOM_PAIRS: usize = 1_000_000_000;
const VERIFY_VARIANTS: [&str; 4] = ["cpu-serial", "cpu", "gpu", "gpu-upload"];
const JOIN_VARIANTS: [&str; 3] = ["cpu", "gpu", "gpu-f32"];

pub(crate) struct SimjoinSession {
    job: Job,
    problem: Problem,
    hash: String,
    cases: Vec<CaseKey>,
    /// Whether the user put candidate generation on the GPU, or on the CPU.
    probe_on_gpu: Option<bool>,
    /// The threshold whose pairs are the answer, and whether f32's may be.
    answer: (f64, bool),
    dots: Option<DotInput>,
    exact: Option<Exact>,
}

fn check_threshold(threshold: f64) -> Result<f64> {
    ensure!(
        threshold > 0.0 && threshold <= 1.0,
        "--threshold must be above 0 and at most 1, not {threshold}"
    );
    Ok(threshold)
}

impl SimjoinSession {
    pub(crate) fn open(request: &Request<'_>) -> Result<Self> {
        let (job, options) = (request.job, request.options(&DECLARATION));
        let mut thresholds: Vec<f64> = options.list("threshold")?;
        thresholds.iter().try_for_each(|&threshold| check_threshold(threshold).map(drop))?;
        thresholds.sort_by(|a, b| b.total_cmp(a));
        let lowest = thresholds[thresholds.len() - 1];
        let mut npairs = options.size("npairs", 1..=MAX_RANDOM_PAIRS)?;
        let variants_of = |step: &str, known: &[&str]| {
            let mut variants = request.variants(known);
            let wanted = job.options.get("step").is_none_or(|only| only == step);
            variants.retain(|variant| wanted && known.contains(&variant.as_str()));
            variants
        };
        let (verifying, joining) =
            (variants_of(VERIFY, &VERIFY_VARIANTS), variants_of(JOIN, &JOIN_VARIANTS));
        ensure!(
            job.output("pairs").is_none() || !joining.is_empty(),
            "--pairs needs the join, whose variants are {}",
            JOIN_VARIANTS.join(", ")
        );

        let problem = Problem::load(job, request.seed, options.size("rows", 1..=MAX_ROWS)?)?;
        if !joining.is_empty() {
            problem.check_output_size(lowest)?;
        }
        if !job.options.contains_key("npairs") {
            // Long rows get fewer pairs, so that one thread still finishes in seconds.
            const USUAL_LENGTH: usize = 32;
            let length = problem.corpus.dims.len() / problem.corpus.rows();
            npairs /= (length / USUAL_LENGTH + 1).next_power_of_two();
        }

        let key = |step: &str, variant: &String| {
            CaseKey::new(ID, variant).with("step", step).with("rows", problem.corpus.rows())
        };
        let mut cases = Vec::new();
        for &threshold in &thresholds {
            cases.extend(
                joining.iter().map(|variant| key(JOIN, variant).with("threshold", threshold)),
            );
        }
        cases.extend(verifying.iter().map(|variant| key(VERIFY, variant).with("npairs", npairs)));
        Ok(Self {
            job: job.clone(),
            hash: problem.corpus.hash(),
            problem,
            cases,
            probe_on_gpu: job.options.get("candidates").map(|side| side == "gpu"),
            answer: (lowest, joining == ["gpu-f32"]),
            dots: None,
            exact: None,
        })
    }
}

impl Session for SimjoinSession {
    fn cases(&self) -> Vec<CaseKey> {
        self.cases.clone()
    }

    fn prepare<'s>(
        &'s mut self,
        key: &CaseKey,
        exec: &mut Exec<'_>,
    ) -> Result<Box<dyn Trial + 's>> {
        // Default sizes follow the adapter, and the key may come from another.
        let rows = key.size("rows")?;
        if rows != self.problem.corpus.rows() {
            self.problem = Problem::load(&self.job, self.problem.seed, rows)?;
            (self.hash, self.dots, self.exact) = (self.problem.corpus.hash(), None, None);
        }
        exec.set_input_hash(self.hash.clone());
        if key.text("step")? == JOIN {
            let threshold =
                check_threshold(key.number("threshold").context("the case has no threshold")?)?;
            let trial = JoinTrial::on_cpu(&self.problem, &mut self.exact, threshold);
            return Ok(Box::new(match key.variant.as_str() {
                "cpu" => trial,
                "gpu" => trial.on_gpu(true, self.probe_on_gpu, exec)?,
                "gpu-f32" => trial.on_gpu(false, self.probe_on_gpu, exec)?,
                other => bail!("the join has no variant {other}"),
            }));
        }
        let method = match key.variant.as_str() {
            "cpu-serial" => Method::Serial,
            "cpu" => Method::Parallel,
            "gpu" => Method::Resident,
            "gpu-upload" => Method::Uploaded,
            other => bail!("the verify step has no variant {other}"),
        };
        let count = key.size("npairs")?;
        let input = match self.dots.take().filter(|input| input.pairs.len() == count) {
            Some(input) => input,
            None => DotInput::new(&self.problem, count)?,
        };
        Ok(Box::new(DotTrial::new(&self.problem, self.dots.insert(input), method, exec)?))
    }

    fn answers(&self, key: &CaseKey) -> bool {
        let (threshold, rounded) = self.answer;
        key.number("threshold") == Some(threshold) && (rounded || key.variant != "gpu-f32")
    }
}
