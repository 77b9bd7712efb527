//! What the GPU variants share: their buffers, transfers and picture.

use anyhow::Result;
use minijinja::context;

use super::problem::{PAIRWISE, selects};
use super::{Neighbours, Problem, verify};
use crate::analysis::ceiling::Arithmetic;
use crate::engine::{Exec, Pace, Span, Trial, Verification};
use crate::gpu::picture::{Picture, Shading};
use crate::gpu::{Bound, fold};
use crate::report::{Job, Work};
use crate::shader::Shader;

/// The rows in a tile, which is also the unit of slicing.
pub const TILE: u32 = 128;
/// Lavapipe silently ends a thread's loops after this many turns in all.
pub const SOFTWARE_LOOP_TURNS: u32 = 65_535;

/// What one dispatch covers. Mirrored by `Step` in `knn/common.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, Default, bytemuck::NoUninit)]
pub struct Step {
    pub n: u32,
    pub k: u32,
    pub first_row: u32,
    pub rows: u32,
    pub first_column: u32,
    pub end_column: u32,
}

impl Step {
    pub fn whole(problem: &Problem<'_>) -> Self {
        let n = problem.n() as u32;
        Self { n, k: problem.k as u32, end_column: n, ..Self::default() }
    }

    /// Calls `record` with this step cut into bands of whole tiles of rows, in order.
    pub fn in_slices(
        self,
        exec: &mut Exec<'_>,
        pace: &mut Pace,
        mut record: impl FnMut(&mut Exec<'_>, Self) -> Result<()>,
    ) -> Result<()> {
        exec.sliced(pace, self.n.div_ceil(TILE), |exec, tiles| {
            record(
                exec,
                Self { first_row: tiles.start * TILE, rows: tiles.len() as u32 * TILE, ..self },
            )
        })
    }

    /// Dispatches a kernel that gives each row a workgroup.
    pub fn for_each_row(&self, exec: &mut Exec<'_>, kernel: &Bound) -> Result<()> {
        exec.dispatch(kernel, self, fold(self.rows.min(self.n - self.first_row).into()))
    }
}

pub struct Buffers {
    pub points: wgpu::Buffer,
    /// The rows at unit length, each padded to whole vec4s.
    pub unit: wgpu::Buffer,
    /// What rounding took from each value of `unit`, which matters between close rows.
    pub unit_error: wgpu::Buffer,
    pub neighbours: wgpu::Buffer,
    pub distances: wgpu::Buffer,
}

/// A way from `points` to `neighbours` and `distances`.
pub trait Search {
    /// What the dot products run on.
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::F32
    }

    /// Without `select`, stops after the dot products.
    fn record(&mut self, select: bool, exec: &mut Exec<'_>) -> Result<()>;
}

pub struct GpuTrial<'s, S> {
    problem: Problem<'s>,
    seed: u64,
    keeps_picture: bool,
    buffers: Buffers,
    search: S,
    answer: Neighbours,
}

impl<'s, S> GpuTrial<'s, S> {
    pub fn new(
        problem: Problem<'s>,
        seed: u64,
        keeps_picture: bool,
        exec: &mut Exec<'_>,
        search: impl FnOnce(&Problem<'_>, &Buffers, &mut Exec<'_>) -> Result<S>,
    ) -> Result<Self> {
        let n = problem.n();
        let padded = n * problem.d.next_multiple_of(4);
        let buffers = Buffers {
            points: exec.buffer::<f32>(problem.points.len())?,
            unit: exec.buffer::<f32>(padded)?,
            unit_error: exec.buffer::<f32>(padded)?,
            neighbours: exec.buffer::<u32>(n * problem.k)?,
            distances: exec.buffer::<f32>(n * problem.k)?,
        };
        let search = search(&problem, &buffers, exec)?;
        exec.upload(&buffers.points, 0, problem.points)?;
        exec.finish()?;
        Ok(Self {
            problem,
            seed,
            keeps_picture,
            buffers,
            search,
            answer: Neighbours::poisoned(&problem),
        })
    }

    fn read_answer(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        exec.read_into(&self.buffers.neighbours, 0, &mut self.answer.indices)?;
        exec.read_into(&self.buffers.distances, 0, &mut self.answer.distances)
    }
}

impl<S: Search> Trial for GpuTrial<'_, S> {
    fn spans(&self) -> Vec<Span> {
        vec![Span::DEVICE, Span::device(PAIRWISE), Span::HOST]
    }

    fn work(&self) -> Work {
        self.problem.work()
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        exec.poison(&self.buffers.neighbours)?;
        exec.poison(&self.buffers.distances)
    }

    fn run(&mut self, span: Span, exec: &mut Exec<'_>) -> Result<()> {
        if span == Span::HOST {
            exec.upload(&self.buffers.points, 0, self.problem.points)?;
        }
        self.search.record(selects(span), exec)?;
        if span == Span::HOST {
            self.read_answer(exec)?;
        }
        Ok(())
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        self.read_answer(exec)?;
        let mut verification = verify(&self.problem, &self.answer, self.seed, exec.cancel())?;
        verification.arithmetic = self.search.arithmetic();
        Ok(verification)
    }

    fn pictures(&self) -> Result<Vec<Picture>> {
        let (low, high) = verify::usual_distances(&self.problem, self.seed);
        Ok(vec![Picture {
            title: "Distance matrix".to_owned(),
            size: [self.problem.n() as u32; 2],
            source: Shader::render("knn/picture.wgsl", context! { d => self.problem.d })?.source,
            buffers: vec![self.buffers.unit.clone(), self.buffers.unit_error.clone()],
            shading: Shading::Linear { low, high },
            stored: self.keeps_picture,
        }])
    }

    fn write_answers(&mut self, job: &Job, _: &mut Exec<'_>) -> Result<()> {
        self.answer.write(&self.problem, job)
    }
}
