//! From a case's key to its trial.

use anyhow::{Context, Result, ensure};

use super::cases::{self, MAX_BATCH, MAX_ELEMENTS};
use super::matmul::{self, Data, MatmulTrial, Method, Shape, Tile};
use super::overhead::{Overhead, OverheadTrial};
use super::peak::{self, Peak};
use super::transfer::TransferTrial;
use super::vector::{self, Scheme, VectorTrial};
use super::{Op, SINGLE_PASS, launch};
use crate::engine::{Cost, Exec, Request, Session, Trial};
use crate::gpu::Capabilities;
use crate::gpu::list::DispatchList;
use crate::report::{CaseKey, Job};
use crate::shader::Shader;
use crate::skip;

/// A case's key, parsed.
enum Task {
    Overhead(Overhead, usize),
    Transfer(Op, usize),
    Peak(Peak),
    Vector(vector::Problem),
    Matmul(Method, Shape, Data),
}

pub(crate) struct PrimitivesSession {
    cases: Vec<CaseKey>,
    job: Job,
    seed: u64,
    gpu: Option<Capabilities>,
    vectors: vector::Inputs,
    matrices: Option<matmul::Inputs>,
}

impl PrimitivesSession {
    pub(crate) fn open(request: &Request<'_>) -> Result<Self> {
        Ok(Self {
            cases: cases::for_request(request)?,
            job: request.job.clone(),
            seed: request.seed,
            gpu: request.gpu.cloned(),
            vectors: vector::Inputs::default(),
            matrices: None,
        })
    }

    fn task(&self, key: &CaseKey) -> Result<Task> {
        let size = |name: &str, min: usize, max: usize| {
            let size = key.size(name)?;
            ensure!((min..=max).contains(&size), "{name} must be from {min} to {max}");
            Ok(size)
        };
        let op: Op = key.text("op")?.parse()?;
        Ok(match op {
            Op::Compile if key.text("kind")? == "cold" => {
                Task::Overhead(Overhead::ColdCompile, 256)
            }
            Op::Compile => Task::Overhead(Overhead::CachedCompile, 256),
            Op::Timer => Task::Overhead(Overhead::Timer, 1),
            Op::Dispatch => Task::Overhead(Overhead::Dispatch, size("threads", 1, 256)?),
            Op::Batch => Task::Overhead(Overhead::Batch(size("batch", 1, MAX_BATCH)? as u32), 256),
            Op::Create | Op::Upload | Op::Readback => {
                Task::Transfer(op, size("bytes", 4, 4 * MAX_ELEMENTS)?)
            }
            Op::Fma => {
                let name = key.text("kind")?;
                let kind = peak::MEASURED.into_iter().find(|kind| kind.name() == name);
                let software = self.gpu.as_ref().is_some_and(|gpu| gpu.software);
                Task::Peak(Peak::new(kind.context("unknown arithmetic")?, software))
            }
            Op::Matmul => {
                let method = Method::of_variant(&key.variant).context("unknown matmul variant")?;
                Task::Matmul(method, Shape::of_key(key)?, Data::of_key(key)?)
            }
            Op::Copy | Op::Vadd | Op::Saxpy | Op::Sum | Op::Scan => {
                let batch =
                    if key.params.contains_key("batch") { size("batch", 1, MAX_BATCH)? } else { 1 };
                Task::Vector(vector::Problem { op, n: size("n", 1, MAX_ELEMENTS)?, batch })
            }
        })
    }

    /// The case's kernels, unless it runs on the CPU or makes its own list.
    fn dispatch_list(&self, key: &CaseKey) -> Result<Option<DispatchList>> {
        if key.variant == "cpu" {
            return Ok(None);
        }
        let Some(gpu) = &self.gpu else { skip!("needs a GPU adapter") };
        match self.task(key)? {
            Task::Overhead(..) | Task::Transfer(..) => return Ok(None),
            Task::Peak(peak) => {
                peak::require(peak.arithmetic, gpu)?;
                peak.dispatch_list()
            }
            Task::Vector(problem) => {
                let mut scheme = Scheme::best_on(gpu);
                if key.variant != "gpu" {
                    scheme.single_pass = key.variant == SINGLE_PASS;
                }
                vector::dispatch_list(problem, scheme)
            }
            Task::Matmul(method, shape, data) => {
                peak::require(method.arithmetic(), gpu)?;
                if method == Method::F16 && data != Data::Uniform {
                    skip!("{} data lies outside the range of f16", data.name());
                }
                matmul::dispatch_list(method, shape, Tile::of_key(key, method)?, gpu.into())
            }
        }
        .map(Some)
    }
}

impl Session for PrimitivesSession {
    fn cases(&self) -> Vec<CaseKey> {
        self.cases.clone()
    }

    fn prepare<'s>(
        &'s mut self,
        key: &CaseKey,
        exec: &mut Exec<'_>,
    ) -> Result<Box<dyn Trial + 's>> {
        // Buffers come first, so that a size the adapter cannot hold is skipped before it is generated.
        let loaded = self.dispatch_list(key)?.map(|list| launch::load(list, exec)).transpose()?;
        let seed = self.seed;
        Ok(match self.task(key)? {
            Task::Overhead(overhead, threads) => {
                Box::new(OverheadTrial::new(overhead, threads, exec)?)
            }
            Task::Transfer(op, bytes) => Box::new(TransferTrial::new(op, bytes, seed, exec)?),
            Task::Peak(peak) => {
                Box::new(peak.trial(loaded.context("fma runs only on the GPU")?, exec)?)
            }
            Task::Vector(problem) => {
                Box::new(VectorTrial::new(problem, loaded, &mut self.vectors, seed, exec)?)
            }
            Task::Matmul(method, shape, data) => {
                let kept =
                    self.matrices.take().filter(|kept| (kept.shape, kept.data) == (shape, data));
                let inputs =
                    kept.map_or_else(|| matmul::Inputs::generate(shape, data, seed), Ok)?;
                Box::new(MatmulTrial::new(
                    method,
                    loaded,
                    self.matrices.insert(inputs),
                    seed,
                    exec,
                )?)
            }
        })
    }

    fn cost(&self, key: &CaseKey) -> Option<Cost> {
        let (amount, option) = match self.task(key).ok()? {
            Task::Overhead(..) | Task::Peak(_) => return None,
            Task::Transfer(_, bytes) => (bytes as f64, "bytes"),
            Task::Vector(problem) => (problem.work().bytes, "n"),
            Task::Matmul(_, shape, _) => (shape.work(4).flops, "matmul"),
        };
        let batched = key.params.contains_key("batch");
        // Tiles differ too much in speed for one to predict another.
        let swept = key.params.contains_key(matmul::TILE_PARAMETERS[0]);
        Some(Cost {
            family: format!("{} {} {batched}", key.text("op").ok()?, key.variant),
            amount,
            optional: !swept && !self.job.options.contains_key(option),
        })
    }

    fn shaders_ahead(&self, key: &CaseKey) -> Vec<Shader> {
        self.dispatch_list(key).ok().flatten().map(DispatchList::into_shaders).unwrap_or_default()
    }
}
