//! The cases that the options ask for.

use anyhow::{Result, bail, ensure};
use rustfft::FftDirection;
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::checkpoint::Checkpoint;
use super::signal::{GENERATED, NOISE, Signal};
use super::{DECLARATION, ID, network};
use crate::base::files;
use crate::engine::Request;
use crate::report::CaseKey;

pub(crate) const MAX_N: usize = 1 << 24;
/// Every butterfly has its own twiddle, so the table grows as n log n.
pub(crate) const MAX_BUTTERFLY_N: usize = 1 << 22;
const MAX_POINTS: usize = 1 << 31;
/// The length at which a default run also varies the batch and the signal.
pub(crate) const PIVOT_N: usize = 1024;
/// The `signal` of a case that runs on the user's file.
const FILE: &str = "input";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(crate) enum Method {
    Cpu,
    Gpu,
    GpuSincos,
    ButterflyCpu,
    ButterflyGpu,
}

impl Method {
    pub(crate) const ALL: [Self; 5] = *Self::VARIANTS.as_array().unwrap();

    pub(crate) const fn name(self) -> &'static str {
        self.into_str()
    }

    fn named(name: &str) -> Result<Self> {
        DECLARATION.variant(name)?;
        Ok(name.parse()?)
    }

    pub(crate) fn is_butterfly(self) -> bool {
        matches!(self, Self::ButterflyCpu | Self::ButterflyGpu)
    }
}

/// A case's key, read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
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
    pub(crate) fn of(key: &CaseKey) -> Result<Self> {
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

    pub(crate) fn key(&self) -> CaseKey {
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

    pub(crate) fn points(&self) -> usize {
        self.n * self.batch
    }

    /// Whether its output is the DFT, to within rounding.
    pub(crate) fn is_exact(&self) -> bool {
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
struct InputShape {
    n: usize,
    batch: usize,
    signal: Option<String>,
    /// Whether it is there for its accuracy or its batch alone, so that one direction will do.
    one_direction: bool,
}

pub(crate) struct FftSweep {
    pub problems: Vec<Problem>,
    /// Whether the user left the sizes to the defaults.
    pub is_default: bool,
}

impl FftSweep {
    pub(crate) fn new(
        request: &Request<'_>,
        file: Option<&Signal>,
        weights: Option<&Checkpoint>,
    ) -> Result<Self> {
        let (job, options) = (request.job, request.options(&DECLARATION));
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
        shapes.sort_by_key(|shape| (shape.one_direction, shape.n, shape.batch));

        let is_one_problem = file.is_some() || job.output("output").is_some();
        let directions = match options.get::<String>("direction")?.as_str() {
            _ if is_one_problem && !job.options.contains_key("direction") => {
                vec![FftDirection::Forward]
            }
            "both" => vec![FftDirection::Forward, FftDirection::Inverse],
            name => vec![direction(name)?],
        };
        ensure!(
            job.output("output").is_none() || shapes.len() * directions.len() == 1,
            "--output holds one spectrum, so give --input, or one --n, batch, signal and direction"
        );
        let asks_for_real = options.get::<String>("samples")? == "real";
        let real = file.map_or(asks_for_real, |file| file.real);
        let mut problems = Vec::new();
        for InputShape { n, batch, signal, one_direction } in shapes {
            check_size(n, batch)?;
            // A variant that was named gets a case, even if only to say why it is skipped.
            let suits = |method: &Method| match named.is_empty() {
                true => !method.is_butterfly() || network::fits(n) && n <= 1 << 16,
                false => named.contains(method),
            };
            for &direction in &directions[..if one_direction { 1 } else { directions.len() }] {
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
) -> Result<Vec<InputShape>> {
    let options = request.options(&DECLARATION);
    let is_given = |name: &str| request.job.options.contains_key(name);
    let points = options.size("points", 2..=MAX_POINTS)?;
    ensure!(!is_given("points") || batches.is_none(), "give --batch or --points, not both");
    let mut signals = Vec::new();
    for name in options.list::<String>("signal")?.iter().map(|name| name.to_lowercase()) {
        let matching = GENERATED.into_iter().filter(|&known| name == known || name == "all");
        let count = signals.len();
        signals.extend(matching);
        let known = GENERATED.join(", ");
        ensure!(signals.len() > count, "--signal takes all or any of {known}, not \"{name}\"");
    }
    let mut shapes = Vec::new();
    let mut add = |n, batch, signal: &str, one_direction| {
        shapes.push(InputShape { n, batch, signal: Some(signal.to_owned()), one_direction });
    };
    let is_default = lengths.is_none() && batches.is_none() && !is_given("signal");
    for n in lengths.map_or_else(|| options.sizes("n", 2..=MAX_N), Ok)? {
        for &batch in batches.as_ref().unwrap_or(&vec![(points / n).max(1)]) {
            signals.iter().for_each(|signal| add(n, batch, signal, false));
        }
    }
    if is_default {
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
) -> Result<Vec<InputShape>> {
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
            shapes.push(InputShape { n, batch, signal: None, one_direction: false });
        }
    }
    Ok(shapes)
}
