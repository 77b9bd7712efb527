//! One configuration of a user's kernel, as the engine samples it.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::child::Child;
use super::hazards::{Checked, EXCERPTS};
use super::kernel_set::Implementation;
use super::picture::Image;
use super::protocol::{Build, Prepared, SweepRequest, Timed};
use super::session::SOURCES;
use super::{PASSES, pass_stage};
use crate::engine::{Exec, Span, Timing, Trial, Verification};
use crate::gpu::picture::Picture;
use crate::report::{CaseKey, Hazard, Value, Work};

const BY_PASS: Span = Span::device("passes").by_stage();
const UNCHECKED: Span = Span::device("unchecked");
/// Its transfers take longer than all the rest of a round, and no verdict rests on it.
const HOST: Span = Span { rounds: 2, ..Span::HOST };
/// Pictures are large, so only a problem's first right output has one, and its first wrong one.
const MAX_PICTURED: usize = 16;

/// Kernels and their sizes, and whether the pictured output was wrong.
pub(super) type Pictured = HashSet<(String, Vec<Option<Value>>, bool)>;

pub(super) struct CustomTrial<'s> {
    pub child: &'s mut Child,
    pub implementation: &'s Implementation,
    pub pictured: &'s mut Pictured,
    pub key: CaseKey,
    pub prepared: Prepared,
    /// Whether its pictures must be told from those of other kernels.
    pub names_kernel: bool,
    /// The operations that the simulator may spend. Absent where it is not to run.
    pub check_budget: Option<u64>,
    pub checked: Option<Checked>,
    pub has_loaded_unchecked: bool,
    pub pictures: Vec<Picture>,
}

impl CustomTrial<'_> {
    /// The engine samples a span only once the case has been found right.
    fn load_unchecked(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.has_loaded_unchecked, true) {
            self.child.ask::<Prepared>(&SweepRequest::Load(Build::Unchecked), None)?;
        }
        Ok(())
    }

    /// Adds what is known apart from the output.
    fn complete(&mut self, verification: &mut Verification) -> Result<()> {
        if let Some(Checked { check, excerpts, .. }) = self.checked.take() {
            verification.set_hazards(check);
            if !excerpts.is_empty() {
                verification.preview(EXCERPTS, &excerpts)?;
            }
        }
        verification.detail(SOURCES, &self.implementation.sources_hash)?;
        if self.prepared.passes.len() > 1 {
            verification.detail(PASSES, &self.prepared.passes)?;
        }
        verification.sizes.clone_from(&self.implementation.sizes);
        Ok(())
    }

    fn take_pictures(&mut self, is_wrong: bool, exec: &mut Exec<'_>) -> Result<()> {
        let Implementation { kernel, sizes, .. } = self.implementation;
        let problem = sizes.iter().map(|size| self.key.params.get(size).cloned()).collect();
        let taken = self.pictured.iter().filter(|(pictured, ..)| pictured == kernel).count();
        let most = if self.names_kernel { 2 } else { MAX_PICTURED };
        let is_first_wrong =
            is_wrong && !self.pictured.iter().any(|(known, _, wrong)| known == kernel && *wrong);
        if (taken < most || is_first_wrong)
            && self.pictured.insert((kernel.clone(), problem, is_wrong))
        {
            let temporary = tempfile::tempdir()?;
            let request = SweepRequest::Picture {
                with_expected: is_wrong,
                folder: temporary.path().to_owned(),
            };
            let images: Vec<Image> = self.child.ask(&request, None)?;
            for mut picture in images
                .iter()
                .map(|image| image.pictures(exec))
                .collect::<Result<Vec<_>>>()?
                .concat()
            {
                picture.title.extend(self.names_kernel.then(|| format!(", {kernel}")));
                self.pictures.push(picture);
            }
        }
        Ok(())
    }
}

impl Trial for CustomTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        let Prepared { is_in_place, passes, has_unchecked, .. } = &self.prepared;
        let on_device = [
            Some(Span::DEVICE),
            (passes.len() > 1).then_some(BY_PASS),
            has_unchecked.then_some(UNCHECKED),
        ];
        let on_device = on_device.into_iter().flatten();
        on_device
            .map(|span| if *is_in_place { span.unbatched() } else { span })
            .chain([HOST])
            .collect()
    }

    fn work(&self) -> Work {
        self.prepared.work
    }

    fn check(&mut self) -> Result<Option<Verification>> {
        let request = self.check_budget.map(SweepRequest::Check);
        self.checked = request.map(|request| self.child.ask(&request, None)).transpose()?;
        if !self.checked.as_ref().is_some_and(|checked| checked.may_hang) {
            return Ok(None);
        }
        let mut verification = Verification::unverified();
        self.complete(&mut verification)?;
        verification.explain("not run, since it could hang the GPU");
        Ok(Some(verification))
    }

    fn reset(&mut self, _: &mut Exec<'_>) -> Result<()> {
        self.child.ask(&SweepRequest::Reset(Build::Checked), None)
    }

    fn run(&mut self, _: Span, _: &mut Exec<'_>) -> Result<()> {
        bail!("a user's kernel runs only in its own process")
    }

    fn measure(&mut self, span: Span, runs: u32, exec: &mut Exec<'_>) -> Result<Timing> {
        let (build, timed) = match span.name {
            name if name == UNCHECKED.name => {
                self.load_unchecked().map(|()| (Build::Unchecked, Timed::Whole))?
            }
            name if name == BY_PASS.name => (Build::Checked, Timed::ByPass),
            name if name == Span::HOST.name => (Build::Checked, Timed::HostToHost),
            _ => (Build::Checked, Timed::Whole),
        };
        let (seconds, passes, clock): (_, Vec<_>, _) =
            self.child.ask(&SweepRequest::Measure { build, timed, runs }, Some(exec))?;
        Ok(Timing {
            seconds,
            clock,
            stages: (0..).map(pass_stage).take(passes.len()).zip(passes).collect(),
        })
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        let mut verification: Verification =
            self.child.ask(&SweepRequest::Verify(Build::Checked), None)?;
        let has_error = self.checked.iter().flat_map(|it| &it.check.findings).any(Hazard::is_error);
        // The checks can hide a stray write, so the build without them must be right too.
        if self.prepared.has_unchecked && verification.wrong().is_none() && !has_error {
            self.load_unchecked()?;
            self.child.run_once(Build::Unchecked)?;
            let mut unchecked: Verification =
                self.child.ask(&SweepRequest::Verify(Build::Unchecked), None)?;
            if unchecked.wrong().is_some() {
                unchecked.explain("without runtime checks");
                verification = unchecked;
            }
        }
        self.take_pictures(verification.wrong().is_some(), exec)?;
        self.complete(&mut verification)?;
        Ok(verification)
    }

    fn pictures(&self) -> Result<Vec<Picture>> {
        Ok(self.pictures.clone())
    }
}
