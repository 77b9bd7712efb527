//! A sweep in progress. It keeps one problem's input, reference and buffers at a time.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Result, ensure};

use super::geometry::{Geometry, Strategy};
use super::gpu::{DeviceResize, Resident};
use super::image::Images;
use super::problem::Problem;
use super::reference::Reference;
use super::taps::ResizePlan;
use super::trial::ResizeTrial;
use super::{kernel, options, selector, side_of};
use crate::base::host;
use crate::engine::{Cost, Exec, Request, Session, Trial};
use crate::gpu::Capabilities;
use crate::report::{CaseKey, Side};
use crate::shader::Shader;

pub(crate) struct TilesSession {
    cases: Vec<CaseKey>,
    seed: u64,
    adapter: Option<Capabilities>,
    file: Option<Rc<Images>>,
    current: Option<LoadedProblem>,
}

struct LoadedProblem {
    plan: ResizePlan,
    input: Rc<Images>,
    reference: OnceCell<Reference>,
    output: Vec<f32>,
    resident: Option<Resident>,
    /// The entries that ran on `resident`. One that comes again starts a round, on fresh buffers.
    served: HashSet<Strategy>,
}

impl TilesSession {
    pub(crate) fn open(request: &Request<'_>) -> Result<Self> {
        let file = request.job.input("input").map(Images::read).transpose()?.map(Rc::new);
        let cases = options::cases(request, file.as_deref())?;
        Ok(Self { cases, seed: request.seed, adapter: request.gpu.cloned(), file, current: None })
    }

    fn switch_to(&mut self, problem: Problem) -> Result<&mut LoadedProblem> {
        let previous = match self.current.take() {
            Some(current) if current.plan.problem == problem => {
                return Ok(self.current.insert(current));
            }
            other => other.map(|current| current.input),
        };
        let Problem { from, to, .. } = problem;
        let input = self.file.clone().or(previous.filter(|input| input.shape == from));
        // The input, the output and the reference; twice over where the GPU's memory is the host's.
        let copies = if self.adapter.as_ref().is_some_and(|gpu| gpu.software) { 2.0 } else { 1.0 };
        let tables = 200 * (to.width + to.height) + 24 * (from.width + from.height);
        let values =
            from.values() + 2 * to.values() + 2 * from.row() * rayon::current_num_threads();
        host::require_memory(copies * 4.0 * values as f64 + tables as f64)?;
        let input = input.unwrap_or_else(|| Rc::new(Images::generate(from, self.seed)));
        ensure!(input.shape == from, "the input file does not have this case's shape");
        Ok(self.current.insert(LoadedProblem {
            plan: ResizePlan::new(problem),
            input,
            reference: OnceCell::new(),
            output: Vec::new(),
            resident: None,
            served: HashSet::new(),
        }))
    }
}

/// `adapter` is absent on the CPU.
fn geometry_of(strategy: Strategy, plan: &ResizePlan, adapter: Option<&Capabilities>) -> Geometry {
    match (strategy, adapter) {
        (Strategy::Fixed(geometry), _) => geometry,
        (Strategy::Chosen(goal), Some(adapter)) => selector::on_gpu(plan, goal, adapter),
        (Strategy::Chosen(_), None) => selector::on_cpu(plan, rayon::current_num_threads()),
    }
}

impl Session for TilesSession {
    fn cases(&self) -> Vec<CaseKey> {
        self.cases.clone()
    }

    fn prepare<'s>(
        &'s mut self,
        key: &CaseKey,
        exec: &mut Exec<'_>,
    ) -> Result<Box<dyn Trial + 's>> {
        let (strategy, side) = (Strategy::of_key(key)?, side_of(&key.variant)?);
        ensure!(strategy.runs_on(side), "{strategy} is not offered on the CPU");
        let adapter =
            (side == Side::Gpu).then(|| exec.gpu()).transpose()?.map(|gpu| &gpu.capabilities);
        let LoadedProblem { plan, input, reference, output, resident, served } =
            self.switch_to(Problem::of_key(key)?)?;
        exec.set_input_hash(input.hash.clone());
        let geometry = geometry_of(strategy, plan, adapter);
        let mut device = None;
        if let Some(adapter) = adapter {
            let shader = kernel::shader_within(plan, geometry, adapter)?;
            if !served.insert(strategy) {
                (*resident, *served) = (None, HashSet::from([strategy]));
            }
            let shared =
                resident.take().map_or_else(|| Resident::new(plan, &input.values, exec), Ok)?;
            device =
                Some(DeviceResize::new(plan, geometry, &shader, resident.insert(shared), exec)?);
        }
        let is_wrong = false;
        Ok(Box::new(ResizeTrial {
            plan,
            input,
            reference,
            strategy,
            geometry,
            device,
            output,
            is_wrong,
        }))
    }

    fn cost(&self, key: &CaseKey) -> Option<Cost> {
        let Problem { to, mode, .. } = Problem::of_key(key).ok()?;
        let family = format!("tiles {} {}", key.variant, mode.name());
        Some(Cost { family, amount: to.values() as f64, optional: false })
    }

    fn answers(&self, _: &CaseKey) -> bool {
        true
    }

    fn shaders_ahead(&self, key: &CaseKey) -> Vec<Shader> {
        let shader = || {
            let adapter = self.adapter.as_ref().filter(|_| key.variant == "gpu")?;
            let problem = Problem::of_key(key).ok()?;
            // The tables of a very long side would take longer to make than the shader.
            let plan = (problem.to.width + problem.to.height < 1 << 16)
                .then(|| ResizePlan::new(problem))?;
            let geometry = geometry_of(Strategy::of_key(key).ok()?, &plan, Some(adapter));
            kernel::shader_within(&plan, geometry, adapter).ok()
        };
        shader().into_iter().collect()
    }
}
