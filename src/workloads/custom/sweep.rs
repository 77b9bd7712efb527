//! The child's side of a run: one configuration at a time, from set-up to verdict.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::value::{RawValue, to_raw_value};

use super::device::{LoadedProgram, Outputs};
use super::fingerprint::Fingerprinter;
use super::lru::LruCache;
use super::picture::Image;
use super::protocol::{Begin, Build, Prepared, SweepRequest};
use super::setup::{Caches, Setup};
use super::spec::Spec;
use super::verify::{self, Compared};
use super::{USUAL_SUBGROUP_SIZE, expression, hazards, pass_stage};
use crate::base::outcome::Cancel;
use crate::engine::{Exec, Verification};
use crate::gpu::Gpu;
use crate::report::Reference;

const REFERENCES_KEPT: usize = 2;

pub(super) struct Sweep<'g> {
    /// The implementations of each spec.
    specs: Vec<Vec<Spec>>,
    caches: Caches,
    pub exec: Exec<'g>,
    references: LruCache<Outputs>,
    fingerprinter: Fingerprinter,
    current: Option<Current>,
}

/// The configuration that is set up.
struct Current {
    spec: [usize; 2],
    setup: Setup,
    /// With runtime checks, and without.
    builds: [Option<LoadedProgram>; 2],
    reference: Option<Arc<Outputs>>,
    /// The latest that were verified.
    outputs: Vec<Compared>,
    simulated: Outputs,
}

impl Current {
    fn build(&mut self, build: Build) -> Result<(&mut LoadedProgram, &Setup)> {
        Ok((self.builds[build as usize].as_mut().context("it is not loaded")?, &self.setup))
    }

    fn read_outputs(&mut self, build: Build, exec: &mut Exec<'_>) -> Result<Outputs> {
        let (loaded, setup) = self.build(build)?;
        loaded.read(setup, setup.outputs.iter().map(|output| &output.name), exec)
    }

    fn load(&mut self, build: Build, spec: &Spec, exec: &mut Exec<'_>) -> Result<Prepared> {
        let (setup, kernel) = (&self.setup, &self.setup.kernel);
        let shaders = kernel.shaders.iter().cloned().map(|shader| match build {
            Build::Checked => shader,
            // SAFETY: this process holds nothing but the user's own data, and the parent outlives it.
            Build::Unchecked => unsafe { shader.trusted() },
        });
        let loaded = LoadedProgram::new(setup, kernel, &Vec::from_iter(shaders), exec)?;
        let loaded = self.builds[build as usize].insert(loaded);
        // A driver that takes SPIR-V as it is adds no checks to drop.
        let takes_spirv = exec.gpu()?.capabilities.takes_spirv;
        let is_checked = |shader: &crate::shader::Shader| {
            !takes_spirv || shader.reflect().is_ok_and(|it| !it.is_spirv())
        };
        Ok(Prepared {
            work: setup.work,
            is_in_place: kernel.written.iter().any(|name| setup.contents[name].initial.is_some()),
            passes: kernel.labels.clone(),
            has_unchecked: spec.times_unchecked && kernel.shaders.iter().any(is_checked),
            kernel_hashes: kernel.shaders.iter().map(|shader| shader.hash()).collect(),
            input_hash: setup.input_hash(),
            compile_seconds: loaded.compile_seconds(),
            buffer_bytes: loaded.buffer_bytes(),
        })
    }

    fn export(&mut self, folder: &Path, exec: &mut Exec<'_>) -> Result<()> {
        let outputs = self.read_outputs(Build::Checked, exec)?;
        let (setup, reference) = (&self.setup, self.reference.as_deref());
        let inputs = setup
            .contents
            .iter()
            .filter_map(|(name, it)| Some(("input", name, &*it.initial.as_ref()?.bytes)));
        let outputs = outputs.iter().map(|(name, bytes)| ("output", name, &**bytes));
        let simulated = self.simulated.iter().map(|(name, bytes)| ("simulated", name, &**bytes));
        let expected = setup
            .outputs
            .iter()
            .filter_map(|it| Some(("expected", &it.name, verify::expected(setup, reference, it)?)));
        std::fs::create_dir_all(folder.join("input"))?;
        std::fs::write(folder.join("input/parameters.json"), serde_json::to_vec(&setup.params)?)?;
        for (kind, name, bytes) in inputs.chain(outputs).chain(simulated).chain(expected) {
            std::fs::create_dir_all(folder.join(kind))?;
            setup.contents[name].export(bytes, &folder.join(kind), name)?;
        }
        Ok(())
    }
}

impl<'g> Sweep<'g> {
    pub(super) fn new(gpu: &'g Gpu, begin: Begin) -> Result<Self> {
        Ok(Self {
            specs: begin.parse()?,
            caches: Caches::new(begin.seed, gpu.capabilities.max_buffer_bytes(), begin.cache),
            exec: Exec::new(Some(gpu), &Cancel::default())?,
            references: LruCache::default(),
            fingerprinter: Fingerprinter::default(),
            current: None,
        })
    }

    pub(super) fn handle(&mut self, request: SweepRequest) -> Result<Box<RawValue>> {
        let exec = &mut self.exec;
        if let SweepRequest::SetUp { spec, variant, params, timestamps_work } = request {
            self.current = None;
            exec.begin_case();
            if !timestamps_work {
                exec.gpu()?.distrust_timestamps();
            }
            let (index, spec) = ([spec, variant], &self.specs[spec][variant]);
            let setup = Setup::of(
                spec,
                spec.resolve(&params),
                Some(&exec.gpu()?.capabilities),
                &mut self.caches,
            )?;
            let (builds, reference, outputs, simulated) = Default::default();
            self.current =
                Some(Current { spec: index, setup, builds, reference, outputs, simulated });
            return Ok(to_raw_value(&())?);
        }
        let current = self.current.as_mut().context("no configuration is set up")?;
        let spec = &self.specs[current.spec[0]][current.spec[1]];
        Ok(match request {
            SweepRequest::SetUp { .. } => unreachable!("it was answered above"),
            SweepRequest::RunReference => {
                let setup = &current.setup;
                let run = |program| {
                    self.references.get(setup.reference_key(program), || {
                        let mut loaded =
                            LoadedProgram::new(setup, program, &program.shaders, exec)?;
                        loaded.run_once(setup, exec)?;
                        loaded.read(setup, &program.written, exec)
                    })
                };
                current.reference = setup.reference.as_ref().map(run).transpose()?;
                self.references.keep(REFERENCES_KEPT);
                current
                    .reference
                    .iter()
                    .try_for_each(|outputs| verify::ensure_complete(setup, outputs))?;
                to_raw_value(&())
            }
            SweepRequest::Load(build) => to_raw_value(&current.load(build, spec, exec)?),
            SweepRequest::Check(budget) => {
                let ((loaded, setup), mut done) = (current.build(Build::Checked)?, None);
                let (least, most) = exec.gpu()?.capabilities.subgroup_sizes;
                let fetch = &mut |dispatch, id| loaded.read_before(dispatch, id, &mut done, exec);
                let subgroup_size = USUAL_SUBGROUP_SIZE.min(most).max(least).max(4);
                let mut checked = hazards::check(spec, setup, subgroup_size, budget, Some(fetch))?;
                current.simulated = std::mem::take(&mut checked.outputs);
                to_raw_value(&checked)
            }
            SweepRequest::Reset(build) => to_raw_value(&current.build(build)?.0.reset(exec)?),
            SweepRequest::Measure { build, timed, runs } => {
                let (loaded, setup) = current.build(build)?;
                let timing = loaded.measure(setup, timed, runs, exec)?;
                let of_pass =
                    |pass| timing.stages.get(pass_stage(pass)).copied().unwrap_or_default();
                let count = if timing.stages.is_empty() { 0 } else { setup.kernel.shaders.len() };
                to_raw_value(&(
                    timing.seconds,
                    Vec::from_iter((0..count).map(of_pass)),
                    timing.clock,
                ))
            }
            SweepRequest::Verify(build) => {
                let outputs = current.read_outputs(build, exec)?;
                to_raw_value(&verdict(
                    current,
                    spec,
                    outputs,
                    &mut self.caches,
                    &mut self.fingerprinter,
                )?)
            }
            SweepRequest::Picture { with_expected, folder } => {
                let (setup, reference) = (&current.setup, current.reference.as_deref());
                let images =
                    setup.outputs.iter().zip(&current.outputs).filter_map(|(output, compared)| {
                        let expected = compared
                            .sorted_expected
                            .as_deref()
                            .or(verify::expected(setup, reference, output));
                        let contents = &setup.contents[&output.name];
                        Image::of(
                            &output.name,
                            contents,
                            &compared.actual,
                            expected.filter(|_| with_expected),
                            &folder,
                        )
                        .transpose()
                    });
                to_raw_value(&images.collect::<Result<Vec<_>>>()?)
            }
            SweepRequest::Export(folder) => to_raw_value(&current.export(&folder, exec)?),
        }?)
    }
}

fn verdict(
    current: &mut Current,
    spec: &Spec,
    outputs: Outputs,
    caches: &mut Caches,
    fingerprinter: &mut Fingerprinter,
) -> Result<Verification> {
    let (setup, kind) = (&current.setup, spec.reference_kind());
    let is_independent = kind == Reference::Independent;
    let (mut verification, compared) =
        verify::verify(setup, kind, current.reference.as_deref(), outputs);
    if verification.wrong().is_none() {
        let key = caches.inputs.key(spec, &expression::scope(&setup.params), &setup.made);
        verification.fingerprints =
            Some(fingerprinter.of(setup, key, &compared, is_independent)?.into());
    }
    current.outputs = compared;
    Ok(verification)
}
