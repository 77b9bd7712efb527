//! How one image file differs from another.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::DynamicImage;

use super::pair::{MAX_PIXELS, Pair};
use super::source::{self, Source};
use crate::base::outcome::guarded;
use crate::base::{files, units};
use crate::input::picture::{Animation, DAMAGED};

pub(crate) const SIDES: [&str; 2] = ["baseline", "candidate"];
/// The most pixels in all the frames of an animation.
const MAX_ANIMATION_PIXELS: u64 = 8 * MAX_PIXELS;

#[derive(Default)]
pub(crate) struct Changes {
    /// The images that best show the change; absent for a format that is not decoded.
    pub pair: Option<Pair>,
    /// Over all the frames of an animation.
    pub pixels: Option<usize>,
    /// What the count of pixels does not tell. Each is a change by itself.
    pub reasons: Vec<String>,
}

/// Runs a decoder, which may panic on a damaged file, and names the file in any error.
fn reading<T>(path: &Path, side: usize, read: impl FnOnce() -> Result<T>) -> Result<T> {
    guarded(read)
        .with_context(|| format!("cannot read the {}'s {}", SIDES[side], files::name(path)))
}

fn both<T>([baseline, candidate]: [Result<T>; 2]) -> Result<[T; 2]> {
    Ok([baseline?, candidate?])
}

/// Fails unless an image that only the candidate has can be read.
pub(crate) fn check_added(path: &Path) -> Result<()> {
    reading(path, 1, || {
        let source = Source::read(path)?;
        source.format.map_or(Ok(()), |_| source.decode().map(drop))
    })
}

impl Changes {
    pub(crate) fn between(paths: [&Path; 2], tolerance: u8) -> Result<Self> {
        let sources =
            both([0, 1].map(|side| reading(paths[side], side, || Source::read(paths[side]))))?;
        let is_identical = sources[0].bytes == sources[1].bytes;
        if sources.iter().any(|source| source.format.is_none()) {
            let reason = "its bytes differ; this format is not compared by pixels".to_owned();
            return Ok(Self {
                reasons: Vec::from_iter((!is_identical).then_some(reason)),
                ..Self::default()
            });
        }
        let decode = |side: usize| reading(paths[side], side, || sources[side].decode());
        let [(before, old), (after, new)] = both(rayon::join(|| decode(0), || decode(1)).into())?;
        let pair = Pair::new([before, after])?;
        let mut changes = Self {
            pixels: Some(pair.changed_pixels(tolerance)),
            reasons: pair.resizing().into_iter().chain(source::differences([&old, &new])).collect(),
            pair: Some(pair),
        };
        if !is_identical {
            match both([0, 1].map(|side| reading(paths[side], side, || sources[side].animation())))?
            {
                [None, None] => {}
                [None, Some(_)] => changes.reasons.push("it is now animated".to_owned()),
                [Some(_), None] => changes.reasons.push("it is no longer animated".to_owned()),
                [Some(old), Some(new)] => changes.add_frames([old, new], paths, tolerance)?,
            }
        }
        Ok(changes)
    }

    pub(crate) fn any(&self) -> bool {
        self.pixels.is_some_and(|count| count > 0) || !self.reasons.is_empty()
    }

    fn add_frames(
        &mut self,
        mut animations: [Animation<'_>; 2],
        paths: [&Path; 2],
        tolerance: u8,
    ) -> Result<()> {
        let (mut counts, mut decoded, mut changed) = ([0; 2], 0, 0);
        let mut is_retimed = animations[0].plays != animations[1].plays;
        loop {
            let frames = both([0, 1].map(|side| {
                reading(paths[side], side, || {
                    animations[side].frames.next().transpose().context(DAMAGED)
                })
            }))?;
            let Some(frame) = frames.iter().flatten().next() else { break };
            decoded += u64::from(frame.buffer().width()) * u64::from(frame.buffer().height());
            let limit = MAX_ANIMATION_PIXELS;
            ensure!(
                decoded <= limit,
                "its frames are past the limit of {} pixels",
                units::count(limit)
            );
            (0..2).for_each(|side| counts[side] += usize::from(frames[side].is_some()));
            let [Some(old), Some(new)] = frames else { continue };
            is_retimed |= old.delay() != new.delay();
            let pair = Pair::new([old, new].map(|frame| DynamicImage::from(frame.into_buffer())))?;
            let pixels = pair.changed_pixels(tolerance);
            if pixels > 0 && changed == 0 {
                self.reasons.push(format!("the animation differs from frame {}", counts[0]));
                self.pair = Some(pair);
            }
            changed += pixels;
        }
        // The still image is usually the first frame, and must not count twice.
        self.pixels = self.pixels.max(Some(changed));
        let [before, after] = counts;
        if before != after {
            self.reasons.push(format!("the animation went from {before} frames to {after}"));
        }
        self.reasons.extend(is_retimed.then(|| "the animation's timing changed".to_owned()));
        Ok(())
    }
}
