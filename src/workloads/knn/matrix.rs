//! The plain GPU baseline, which stores the n x n matrix.

use anyhow::Result;
use minijinja::context;

use super::Problem;
use super::gpu::{Buffers, SOFTWARE_LOOP_TURNS, Search, Step};
use crate::engine::{Exec, Pace};
use crate::gpu::Bound;
use crate::shader::Shader;

pub fn shaders(d: usize) -> Result<[Shader; 3]> {
    let matrix = Shader::render("knn/matrix.wgsl", context! { d })?;
    Ok([
        Shader::render("knn/normalise.wgsl", context! { d, packing => "" })?,
        matrix.clone().entry("pairwise"),
        matrix.entry("keep_nearest"),
    ])
}

pub struct Matrix {
    step: Step,
    kernels: [Bound; 3],
    paces: [Pace; 3],
}

impl Matrix {
    pub fn new(problem: &Problem<'_>, buffers: &Buffers, exec: &mut Exec<'_>) -> Result<Self> {
        let matrix = exec.buffer::<f32>(problem.n().pow(2))?;
        let [normalise, pairwise, keep_nearest] = shaders(problem.d)?;
        let Buffers { points, unit, unit_error, neighbours, distances } = buffers;
        let bindings = [unit, unit_error, &matrix, neighbours, distances];
        let kernels = [
            exec.bind(&normalise, &[points, unit, unit_error])?,
            exec.bind(&pairwise, &bindings)?,
            exec.bind(&keep_nearest, &bindings)?,
        ];
        Ok(Self { step: Step::whole(problem), kernels, paces: Default::default() })
    }
}

impl Search for Matrix {
    fn record(&mut self, select: bool, exec: &mut Exec<'_>) -> Result<()> {
        let ([normalise, pairwise, keep_nearest], [first, second, third]) =
            (&self.kernels, &mut self.paces);
        self.step.in_slices(exec, first, |exec, step| step.for_each_row(exec, normalise))?;
        self.step.in_slices(exec, second, |exec, step| {
            exec.dispatch(pairwise, &step, [step.n.div_ceil(16), step.rows / 16, 1])
        })?;
        if select {
            let Step { n, k, .. } = self.step;
            let software = exec.gpu()?.capabilities.software;
            let width = if software { SOFTWARE_LOOP_TURNS / (k + 2) } else { n };
            self.step.in_slices(exec, third, |exec, step| {
                (0..n).step_by(width as usize).try_for_each(|first_column| {
                    let step =
                        Step { first_column, end_column: n.min(first_column + width), ..step };
                    exec.dispatch(keep_nearest, &step, [step.rows / 32, 1, 1])
                })
            })?;
        }
        Ok(())
    }
}
