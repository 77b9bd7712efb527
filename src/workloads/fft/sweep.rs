//! The cases that the options ask for.

use anyhow::{Context, Result, bail, ensure};
use rustfft::FftDirection;

use super::checkpoint::Checkpoint;
use super::signal::{GENERATED, NOISE, Signal};
use super::{DECLARATION, ID, network};
use crate::base::files;
use crate::engine::Request;
use crate::report::CaseKey;

pub const MAX_N: usize = 1 << 24;
/// Every butterfly has its own twiddle, so the table grows as n log n.
pub const MAX_BUTTERFLY_N: usize = 1 << 22;
const MAX_POINTS: usize = 1 << 31;
/// The length at which a default run also varies the batch and the signal.
const PIVOT_N: usize = 1024;
/// The `signal` of a case that runs on the user's file.
const FILE: &str = "input";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Cpu,
    Gpu,
    GpuSincos,
    ButterflyCpu,
    ButterflyGpu,
}

impl Method {
    pub const ALL: [Self; 5] =
        [Self::Cpu, Self::Gpu, Self::GpuSincos, Self::ButterflyCpu, Self::ButterflyGpu];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::GpuSincos => "gpu-sincos",
            Self::ButterflyCpu => "butterfly-cpu",
            Self::ButterflyGpu => "butterfly-gpu",
        }
    }

    fn named(name: &str) -> Result<Self> {
        DECLARATION.variant(name)?;
        Self::ALL.into_iter().find(|method| method.name() == name).context("undeclared variant")
    }

    pub fn is_butterfly(self) -> bool {
        matches!(self, Self::ButterflyCpu | Self::ButterflyGpu)
    }
}

/// A case's key, read.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub n: usize,
    pub batch: usize,
    pub direction: FftDirection,
    /// The generated signal's name; none for the user's file.
    pub signal: Option<String>,
    pub real: bool,
    pub method: Method,
    pub learned: bool,
}

impl Problem {
    pub fn of(key: &CaseKey) -> Result<Self> {
        let (n, batch) = (key.size("n")?, key.size("batch")?);
        check_size(n, batch)?;
        Ok(Self {
            n,
            batch,
            direction: direction(key.text("direction")?)?,
            signal: Some(key.text("signal")?).filter(|&name| name != FILE).map(String::from),
            real: key.text("samples").is_ok_and(|samples| samples == "real"),
            method: Method::named(&key.variant)?,
            learned: key.params.contains_key("twiddles"),
        })
    }

    pub fn key(&self) -> CaseKey {
        let mut key = CaseKey::new(ID, self.method.name())
            .with("n", self.n)
            .with("batch", self.batch)
            .with("direction", self.direction.to_string().to_lowercase())
            .with("signal", self.signal.as_deref().unwrap_or(FILE));
        if self.real {
            key = key.with("samples", "real");
        }
        if self.learned {
            key = key.with("twiddles", "learned");
        }
        key
    }

    pub fn points(&self) -> usize {
        self.n * self.batch
    }

    /// Whether its output is the DFT, to within rounding.
    pub fn is_exact(&self) -> bool {
        !self.learned && self.method != Method::GpuSincos
    }
}

fn direction(name: &str) -> Result<FftDirection> {
    match name {
        "forward" => Ok(FftDirection::Forward),
        "inverse" => Ok(FftDirection::Inverse),
        _ => bail!("\"{name}\" is not a direction"),
    }
}

fn check_size(n: usize, batch: usize) -> Result<()> {
    ensure!(n >= 2 && batch >= 1, "a transform needs at least 2 points, not {}", n * batch.min(1));
    ensure!(n <= MAX_N, "n = {n} is past the limit of {MAX_N}; --n cuts a recording into frames");
    ensure!(
        n.saturating_mul(batch) <= MAX_POINTS,
        "{batch} rows of {n} points are past the limit of {MAX_POINTS} points in all"
    );
    Ok(())
}

/// One input, before a direction and a method are chosen.
struct Shape {
    n: usize,
    batch: usize,
    signal: Option<String>,
    /// Whether it is there for its accuracy or its batch alone, so that one direction will do.
    aside: bool,
}

/// The lengths, and the points in all, of a run that names neither.
fn defaults(request: &Request<'_>) -> (Vec<usize>, usize) {
    match (request.quick, request.lacks_real_gpu()) {
        (true, true) => (vec![16, 256, 1009, PIVOT_N], 1 << 14),
        (true, false) => (vec![64, 1009, PIVOT_N, 4096, 1 << 16], 1 << 21),
        (false, true) => (vec![16, 64, 256, 1000, 1009, PIVOT_N, 4096, 1 << 14, 1 << 16], 1 << 17),
        (false, false) => {
            let powers = (2..=11).map(|power| 1 << (2 * power));
            (powers.chain([1000, 1009, 44_100]).collect(), 1 << 23)
        }
    }
}

pub struct Sweep {
    pub problems: Vec<Problem>,
    /// Whether the user left the sizes to the defaults.
    pub is_default: bool,
}

impl Sweep {
    pub fn new(
        request: &Request<'_>,
        file: Option<&Signal>,
        weights: Option<&Checkpoint>,
    ) -> Result<Self> {
        let job = request.job;
        let named = job.variants.iter().map(|name| Method::named(name));
        let named = named.collect::<Result<Vec<_>>>()?;
        let mut lengths = job.sizes("n", 2..=MAX_N)?;
        if let (Some(weights), Some(path)) = (weights, job.input("weights")) {
            let (name, n) = (files::name(path), weights.n());
            if let Some(other) = lengths.iter().flatten().find(|&&length| length != n) {
                bail!("--n {other} clashes with {name}, whose twiddles are for n = {n}");
            }
            ensure!(
                named.is_empty() || named.iter().any(|method| method.is_butterfly()),
                "--weights applies to butterfly-cpu and butterfly-gpu, and --variant names neither"
            );
            lengths = Some(vec![n]);
        }
        let batches = job.sizes("batch", 1..=MAX_POINTS)?;
        let is_default = file.is_none() && lengths.is_none() && batches.is_none();
        let mut shapes = match file {
            Some(file) => shapes_of_file(request, file, lengths, batches)?,
            None => generated_shapes(request, lengths, batches)?,
        };
        shapes.sort_by_key(|shape| (shape.aside, shape.n, shape.batch));

        let is_one_problem = file.is_some() || job.output("output").is_some();
        let directions = match job.options.get("direction").map(String::as_str) {
            None if is_one_problem || request.quick => vec![FftDirection::Forward],
            None | Some("both") => vec![FftDirection::Forward, FftDirection::Inverse],
            Some(name) => vec![direction(name)?],
        };
        ensure!(
            job.output("output").is_none() || shapes.len() * directions.len() == 1,
            "--output holds one spectrum, so give --input, or one --n, batch, signal and direction"
        );
        let asks_for_real = job.options.get("samples").is_some_and(|samples| samples == "real");
        let real = file.map_or(asks_for_real, |file| file.real);
        let mut problems = Vec::new();
        for Shape { n, batch, signal, aside } in shapes {
            check_size(n, batch)?;
            // A variant that was named gets a case, even if only to say why it is skipped.
            let suits = |method: &Method| match named.is_empty() {
                true => !method.is_butterfly() || network::fits(n) && n <= 1 << 16,
                false => named.contains(method),
            };
            for &direction in &directions[..if aside { 1 } else { directions.len() }] {
                problems.extend(Method::ALL.into_iter().filter(suits).map(|method| Problem {
                    n,
                    batch,
                    direction,
                    signal: signal.clone(),
                    real,
                    method,
                    learned: weights.is_some() && method.is_butterfly(),
                }));
            }
        }
        Ok(Self { problems, is_default })
    }
}

fn generated_shapes(
    request: &Request<'_>,
    lengths: Option<Vec<usize>>,
    batches: Option<Vec<usize>>,
) -> Result<Vec<Shape>> {
    let (default_lengths, default_points) = defaults(request);
    let points = request.job.size("points", 2..=MAX_POINTS)?;
    ensure!(points.is_none() || batches.is_none(), "give --batch or --points, not both");
    let points = points.unwrap_or(default_points);
    let named = request.job.list::<String>("signal")?;
    let mut signals = Vec::new();
    for name in named.iter().flatten().map(|name| name.to_lowercase()) {
        let matching = GENERATED.into_iter().filter(|&known| name == known || name == "all");
        let count = signals.len();
        signals.extend(matching);
        let known = GENERATED.join(", ");
        ensure!(signals.len() > count, "--signal takes all or any of {known}, not \"{name}\"");
    }
    let mut shapes = Vec::new();
    let mut add = |n, batch, signal: &str, aside| {
        shapes.push(Shape { n, batch, signal: Some(signal.to_owned()), aside });
    };
    if named.is_none() {
        signals.push(NOISE);
    }
    for &n in lengths.as_ref().unwrap_or(&default_lengths) {
        for &batch in batches.as_ref().unwrap_or(&vec![(points / n).max(1)]) {
            signals.iter().for_each(|signal| add(n, batch, signal, false));
        }
    }
    if lengths.is_none() && batches.is_none() && named.is_none() {
        let fewer = [1, 16, 256].into_iter().filter(|batch| batch * PIVOT_N < points);
        fewer.for_each(|batch| add(PIVOT_N, batch, NOISE, true));
        let others = if request.quick { &GENERATED[2..3] } else { &GENERATED[1..] };
        others.iter().for_each(|signal| add(PIVOT_N, 16, signal, true));
    }
    Ok(shapes)
}

fn shapes_of_file(
    request: &Request<'_>,
    file: &Signal,
    lengths: Option<Vec<usize>>,
    batches: Option<Vec<usize>>,
) -> Result<Vec<Shape>> {
    for option in ["signal", "samples", "points"] {
        let given = request.job.options.contains_key(option);
        ensure!(!given, "--{option} is for generated signals, so it cannot go with --input");
    }
    let asker = if request.job.input("weights").is_some() { "--weights" } else { "--n" };
    let mut shapes = Vec::new();
    for n in lengths.unwrap_or(vec![file.n]) {
        ensure!(
            n == file.n || n < file.n && file.is_recording(),
            "the input's rows have {} points, and {asker} asks for n = {n}",
            file.n
        );
        file.check_headroom(n)?;
        let rows = file.frame_count(n);
        for &batch in batches.as_ref().unwrap_or(&vec![rows]) {
            ensure!(batch <= rows, "--batch {batch} is more than the input's {rows} rows of {n}");
            shapes.push(Shape { n, batch, signal: None, aside: false });
        }
    }
    Ok(shapes)
}
