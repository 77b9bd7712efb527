//! The fft workload.

use anyhow::{Result, bail};

use super::{Declaration, Request, Session, Workload};
use crate::figure::Figure;
use crate::gpu::Shader;
use crate::report::Selection;

pub struct Fft;

static DECLARATION: Declaration = Declaration {
    id: "fft",
    title: "Fft",
    summary: "",
    options: &[],
    variants: &[],
    metrics: &[],
    in_suite: false,
};

impl Workload for Fft {
    fn declaration(&self) -> &'static Declaration {
        &DECLARATION
    }

    fn open(&self, _: &Request<'_>) -> Result<Box<dyn Session>> {
        bail!("this workload is not built yet")
    }

    fn figures(&self, _: &Selection<'_>) -> Vec<Figure> {
        Vec::new()
    }

    fn findings(&self, _: &Selection<'_>) -> Vec<String> {
        Vec::new()
    }

    fn shaders(&self) -> Result<Vec<Shader>> {
        Ok(Vec::new())
    }
}
