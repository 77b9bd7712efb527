//! One run: its inputs, and the plans that its cases share.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use rustfft::{FftDirection, FftPlanner};

use super::accuracy::{self, Reference};
use super::checkpoint::Checkpoint;
use super::cpu::{Algorithm, HostTransform};
use super::gpu::{Budget, DeviceTransform, FftPlan, KernelChain, Twiddles, butterfly};
use super::network::{self, Network};
use super::signal::{NOISE, Rows, Signal};
use super::sweep::{FftSweep, MAX_BUTTERFLY_N, Method, Problem};
use super::trial::{FftTrial, Transform};
use crate::base::{files, host, units};
use crate::engine::{Cost, Exec, Request, Session, Trial};
use crate::report::CaseKey;
use crate::shader::Shader;
use crate::skip;

/// Chains of lengths up to this are small enough to keep for the whole run.
const MAX_CACHED_N: usize = 1 << 20;

pub(crate) struct FftSession {
    sweep: FftSweep,
    seed: u64,
    file: Option<Signal>,
    /// The last input, which the next case usually shares.
    input: Option<Input>,
    /// The case whose error map the result file keeps.
    featured: Option<Problem>,
    factory: TransformFactory,
}

struct Input {
    /// The signal's name, the length and batch, and whether it is real.
    cache_key: (Option<String>, usize, usize, bool),
    signal: Signal,
    hash: String,
}

/// Makes transforms and their references.
pub(crate) struct TransformFactory {
    budget: Budget,
    weights: Option<Checkpoint>,
    planner: FftPlanner<f32>,
    exact_planner: FftPlanner<f64>,
    chains: HashMap<(usize, Method, bool), Rc<KernelChain>>,
}

impl FftSession {
    pub(crate) fn open(request: &Request<'_>) -> Result<Self> {
        if let Some(path) = request.job.output("output") {
            ensure!(files::extension(path) == "npy", "--output must end in .npy");
        }
        let file = request.job.input("input").map(Signal::read).transpose()?;
        let weights = request.job.input("weights").map(Checkpoint::read).transpose()?;
        let sweep = FftSweep::new(request, file.as_ref(), weights.as_ref())?;
        let on_gpu =
            |problem: &&Problem| !matches!(problem.method, Method::Cpu | Method::ButterflyCpu);
        let featured = sweep.problems.iter().filter(on_gpu).min_by_key(|problem| {
            let is_noise = problem.signal.as_deref() == Some(NOISE);
            (!problem.learned, problem.batch < 16, is_noise, problem.n.ilog2().abs_diff(10))
        });
        let factory = TransformFactory {
            budget: request.gpu.map_or(Budget::PORTABLE, Budget::of),
            weights,
            planner: FftPlanner::new(),
            exact_planner: FftPlanner::new(),
            chains: HashMap::new(),
        };
        Ok(Self {
            featured: featured.cloned(),
            sweep,
            seed: request.seed,
            file,
            input: None,
            factory,
        })
    }

    fn make_input(&self, problem: &Problem) -> Result<Signal> {
        let Problem { n, batch, real, .. } = *problem;
        if let Some(name) = &problem.signal {
            return Signal::generate(name, n, batch, real, self.seed);
        }
        let signal = self.file.as_ref().context("this case needs --input")?.framed(n)?;
        ensure!(batch <= signal.rows().count(), "the input has fewer than {batch} rows");
        Ok(signal)
    }
}

impl Session for FftSession {
    fn cases(&self) -> Vec<CaseKey> {
        self.sweep.problems.iter().map(Problem::key).collect()
    }

    fn prepare<'s>(
        &'s mut self,
        key: &CaseKey,
        exec: &mut Exec<'_>,
    ) -> Result<Box<dyn Trial + 's>> {
        let problem = Problem::of(key)?;
        let Problem { n, batch, real, .. } = problem;
        if problem.method.is_butterfly() && !(network::fits(n) && n <= MAX_BUTTERFLY_N) {
            let max = units::count(MAX_BUTTERFLY_N);
            skip!("the butterfly network needs a power of two from 4 to {max}");
        }
        // Input and output on both sides of a software adapter, and the f64 rows under way.
        let under_way = n * batch.min(rayon::current_num_threads());
        let twiddles = if problem.method.is_butterfly() { n * n.ilog2() as usize } else { 8 * n };
        host::require_memory((32 * problem.points() + 48 * under_way + 16 * twiddles) as f64)?;

        let cache_key = (problem.signal.clone(), n, batch, real);
        let input = match self.input.take().filter(|input| input.cache_key == cache_key) {
            Some(input) => input,
            None => {
                let signal = self.make_input(&problem)?;
                let hash = files::hash(bytemuck::cast_slice(signal.rows().slice(0..batch).values));
                Input { cache_key, signal, hash }
            }
        };
        exec.set_input_hash(input.hash.clone());
        let signal = &self.input.insert(input).signal;
        let is_featured = self.featured.as_ref() == Some(&problem);
        Ok(Box::new(FftTrial::new(problem, signal, is_featured, &mut self.factory, exec)?))
    }

    fn cost(&self, key: &CaseKey) -> Option<Cost> {
        let problem = Problem::of(key).ok()?;
        let amount = problem.points() as f64 * (problem.n as f64).log2();
        Some(Cost {
            family: format!("fft {}", key.variant),
            amount,
            optional: self.sweep.is_default,
        })
    }

    /// An exact variant, unless only others were asked for.
    fn answers(&self, key: &CaseKey) -> bool {
        Problem::of(key).is_ok_and(|problem| problem.is_exact())
            || !self.sweep.problems.iter().any(Problem::is_exact)
    }

    fn shaders_ahead(&self, key: &CaseKey) -> Vec<Shader> {
        Problem::of(key).and_then(|problem| self.factory.shaders(&problem)).unwrap_or_default()
    }
}

fn twiddles_of(method: Method) -> Twiddles {
    if method == Method::GpuSincos { Twiddles::Sincos } else { Twiddles::Tables }
}

impl TransformFactory {
    fn shaders(&self, problem: &Problem) -> Result<Vec<Shader>> {
        let Problem { n, real, method, .. } = *problem;
        match method {
            Method::Gpu | Method::GpuSincos => {
                FftPlan::new(n, &self.budget).shaders(twiddles_of(method), real)
            }
            Method::ButterflyGpu if network::fits(n) => butterfly::shaders(n, real),
            _ => Ok(Vec::new()),
        }
    }

    /// The problem's own twiddles, if they are learned.
    pub(crate) fn learned(&self, problem: &Problem) -> Result<Option<&Network<f32>>> {
        let weights = self.weights.as_ref().filter(|weights| weights.n() == problem.n);
        let network =
            || Ok(weights.context("this case needs --weights")?.network(problem.direction));
        problem.learned.then(network).transpose()
    }

    fn network(&self, problem: &Problem) -> Result<Network<f32>> {
        Ok(self.learned(problem)?.cloned().unwrap_or_else(|| Network::exact(problem.n).narrowed()))
    }

    fn chain(&mut self, problem: &Problem, real: bool) -> Result<Rc<KernelChain>> {
        let Problem { n, method, .. } = *problem;
        let key = (n, method, real);
        if let Some(chain) = self.chains.get(&key) {
            return Ok(Rc::clone(chain));
        }
        self.chains.retain(|&(n, ..), _| n <= MAX_CACHED_N);
        let chain = Rc::new(FftPlan::new(n, &self.budget).chain(twiddles_of(method), real)?);
        self.chains.insert(key, Rc::clone(&chain));
        Ok(chain)
    }

    pub(crate) fn transform(
        &mut self,
        problem: &Problem,
        input: Rows<'_>,
        exec: &mut Exec<'_>,
    ) -> Result<Transform> {
        let Problem { n, direction, .. } = *problem;
        let on_host = |algorithm| Ok(Transform::Host(HostTransform::new(algorithm, input)));
        let chain = match problem.method {
            Method::Cpu => return on_host(Algorithm::Rustfft(self.planner.plan_fft(n, direction))),
            Method::ButterflyCpu => {
                return on_host(Algorithm::Butterfly(self.network(problem)?, direction));
            }
            Method::ButterflyGpu => Rc::new(butterfly::chain(&self.network(problem)?, input.real)?),
            Method::Gpu | Method::GpuSincos => self.chain(problem, input.real)?,
        };
        Ok(Transform::Device(DeviceTransform::new(&chain, input, direction, exec)?))
    }

    pub(crate) fn true_fft(&mut self, n: usize, direction: FftDirection) -> Reference {
        Reference::Fft(self.exact_planner.plan_fft(n, direction))
    }

    /// The relative L2 error past which a row is wrong.
    pub(crate) fn bound(&self, problem: &Problem) -> f64 {
        let depth = match problem.method {
            Method::GpuSincos => FftPlan::new(problem.n, &self.budget).twiddle_depth(),
            _ => 0,
        };
        accuracy::rounding_bound(problem.n) + accuracy::sincos_bound(depth)
    }
}
