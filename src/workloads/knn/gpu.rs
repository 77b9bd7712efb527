//! What the GPU variants share: their buffers, transfers and picture.

use std::ops::Range;

use anyhow::Result;
use minijinja::context;

use super::fused::{self, Precision};
use super::problem::{PAIRWISE, selects};
use super::{Neighbours, Problem, matrix, verify};
use crate::analysis::ceiling::Arithmetic;
use crate::engine::{Exec, Span, Trial, Verification};
use crate::gpu::LoadedList;
use crate::gpu::list::{
    DispatchList, GpuCommand, Grid, PassId, ResourceId, SectionId, Slicing, Word,
};
use crate::gpu::picture::{Picture, Shading};
use crate::report::{Job, Work};
use crate::shader::Shader;

/// The rows in a tile, which is also the unit of slicing.
pub(crate) const TILE: u32 = 128;
/// Lavapipe silently ends a thread's loops after this many iterations in all.
pub(crate) const SOFTWARE_LOOP_ITERATIONS: u32 = 65_535;

/// Slices of whole tiles of rows, with a speed of their own.
pub(crate) fn row_slices(list: &mut DispatchList, problem: &Problem<'_>) -> Slicing {
    Slicing::new(list.estimate(), problem.n() as u32, TILE)
}

/// The rows of the slice, with the padding of its last tile.
pub(crate) fn padded_rows() -> Word {
    Word::slice_len().next_multiple_of(TILE)
}

/// A dispatch over the slice's rows and these columns, with the immediates of `knn/common.wgsl`.
pub(crate) fn per_tile(
    pass: PassId,
    problem: &Problem<'_>,
    columns: Range<u32>,
    grid: Grid,
) -> GpuCommand {
    let [n, k, first_column, end_column] =
        [problem.n() as u32, problem.k as u32, columns.start, columns.end].map(Word::Const);
    let immediates = [n, k, Word::SliceStart, padded_rows(), first_column, end_column];
    GpuCommand::dispatch(pass, immediates, grid)
}

/// The same for a kernel that gives each row a workgroup.
pub(crate) fn per_row(pass: PassId, problem: &Problem<'_>, columns: Range<u32>) -> GpuCommand {
    per_tile(pass, problem, columns, Grid::Linear(Word::slice_len()))
}

#[derive(Clone, Copy)]
pub(crate) struct Buffers {
    pub points: ResourceId,
    /// The rows at unit length, each padded to whole vec4s.
    pub unit: ResourceId,
    /// What rounding took from each value of `unit`, which matters between close rows.
    pub unit_error: ResourceId,
    pub neighbours: ResourceId,
    pub distances: ResourceId,
}

pub(crate) struct Sections {
    /// From `points` to `neighbours` and `distances`.
    pub search: SectionId,
    /// The same without the selection.
    pub dot_products: SectionId,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GpuSearch {
    Matrix,
    Fused(Precision),
}

pub(crate) struct GpuTrial<'s> {
    problem: Problem<'s>,
    seed: u64,
    keeps_picture: bool,
    search: GpuSearch,
    loaded: LoadedList,
    buffers: Buffers,
    sections: Sections,
    answer: Neighbours,
}

impl<'s> GpuTrial<'s> {
    pub(crate) fn new(
        problem: Problem<'s>,
        seed: u64,
        keeps_picture: bool,
        exec: &mut Exec<'_>,
        search: GpuSearch,
    ) -> Result<Self> {
        let (n, software) = (problem.n(), exec.gpu()?.capabilities.software);
        let (mut list, padded) = (DispatchList::default(), n * problem.d.next_multiple_of(4));
        let buffers = Buffers {
            points: list.input::<f32>("points", problem.points.len()),
            unit: list.scratch::<f32>("unit", padded),
            unit_error: list.scratch::<f32>("unit_error", padded),
            neighbours: list.output::<u32>("neighbours", n * problem.k),
            distances: list.output::<f32>("distances", n * problem.k),
        };
        let (sections, order) = match search {
            GpuSearch::Matrix => (matrix::add_to(&mut list, buffers, &problem, software)?, None),
            GpuSearch::Fused(precision) => {
                let order = list.input::<u32>("order", n);
                let sections =
                    fused::add_to(&mut list, buffers, order, &problem, precision, software)?;
                (sections, Some(order))
            }
        };
        let loaded = exec.load(list)?;
        if let Some(order) = order {
            exec.initialise(&loaded, order, &fused::row_order(n))?;
        }
        exec.initialise(&loaded, buffers.points, problem.points)?;
        let answer = Neighbours::poisoned(&problem);
        Ok(Self { problem, seed, keeps_picture, search, loaded, buffers, sections, answer })
    }

    fn read_answer(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        exec.read_into(&self.loaded, self.buffers.neighbours, &mut self.answer.indices)?;
        exec.read_into(&self.loaded, self.buffers.distances, &mut self.answer.distances)
    }
}

impl Trial for GpuTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        vec![Span::DEVICE, Span::device(PAIRWISE), Span::HOST]
    }

    fn work(&self) -> Work {
        self.problem.work()
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        exec.reset(&self.loaded)
    }

    fn run(&mut self, span: Span, exec: &mut Exec<'_>) -> Result<()> {
        if span == Span::HOST {
            exec.upload(&self.loaded, self.buffers.points, self.problem.points)?;
        }
        let Sections { search, dot_products } = self.sections;
        exec.run_section(&self.loaded, if selects(span) { search } else { dot_products }, &[])?;
        if span == Span::HOST {
            self.read_answer(exec)?;
        }
        Ok(())
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        self.read_answer(exec)?;
        let mut verification = verify(&self.problem, &self.answer, self.seed, exec.cancel())?;
        let on_tensor_cores = self.search == GpuSearch::Fused(Precision::F16);
        verification.arithmetic =
            if on_tensor_cores { Arithmetic::Tensor } else { Arithmetic::F32 };
        Ok(verification)
    }

    fn pictures(&self) -> Result<Vec<Picture>> {
        let (low, high) = verify::usual_distances(&self.problem, self.seed);
        Ok(vec![Picture {
            title: "Distance matrix".to_owned(),
            size: [self.problem.n() as u32; 2],
            source: Shader::render("knn/picture.wgsl", context! { d => self.problem.d })?
                .into_source(),
            buffers: vec![
                self.loaded.buffer(self.buffers.unit)?.clone(),
                self.loaded.buffer(self.buffers.unit_error)?.clone(),
            ],
            shading: Shading::Linear { low, high },
            stored: self.keeps_picture,
        }])
    }

    fn write_answers(&mut self, job: &Job, _: &mut Exec<'_>) -> Result<()> {
        self.answer.write(&self.problem, job)
    }
}
