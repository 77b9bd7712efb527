//! The rule that cuts long work into submissions of about 20 ms, sized from its measured speed.

use std::ops::Range;

use anyhow::Result;

/// The GPU has one queue, so a longer submission would delay frames and Cancel.
const SLICE_SECONDS: f64 = 0.02;
/// How many times larger a slice may be than the largest that was timed.
const MAX_GROWTH: u32 = 16;

/// Where slices go.
pub(super) trait SliceQueue {
    /// Seconds on the wall clock.
    fn now(&self) -> f64;

    /// The expected device time of the sliced work that is pending.
    fn pending_seconds(&mut self) -> &mut f64;

    /// Runs what is pending and waits for it, which leaves no pending seconds.
    fn flush(&mut self) -> Result<()>;
}

/// The measured speed of some sliced work.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SpeedEstimate {
    seconds_per_unit: Option<f64>,
    /// The largest slice that was timed; smaller ones leave the GPU partly idle.
    timed_units: u32,
}

impl SpeedEstimate {
    /// Queues `units` of about equal cost. `record` queues a range of them; the ranges grow until
    /// one fills a submission.
    pub(crate) fn run<Q: SliceQueue>(
        &mut self,
        queue: &mut Q,
        units: u32,
        mut record: impl FnMut(&mut Q, Range<u32>) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        while done < units {
            let count = self.next_count(units - done);
            let expected = self.seconds_per_unit.unwrap_or(SLICE_SECONDS) * f64::from(count);
            // A slice is timed while its cost is uncertain, and when it fills a submission anyway.
            let timed = count > self.timed_units || expected > SLICE_SECONDS / 2.0;
            if timed || *queue.pending_seconds() + expected > SLICE_SECONDS {
                queue.flush()?;
            }
            let start = timed.then(|| queue.now());
            record(queue, done..done + count)?;
            *queue.pending_seconds() += expected;
            if let Some(start) = start {
                queue.flush()?;
                self.seconds_per_unit = Some((queue.now() - start) / f64::from(count));
                self.timed_units = self.timed_units.max(count);
            }
            done += count;
        }
        Ok(())
    }

    /// An even share of the units that are left, so that no small slice comes last.
    fn next_count(&self, left: u32) -> u32 {
        let fits = self.seconds_per_unit.map_or(1.0, |cost| SLICE_SECONDS / cost).max(1.0);
        let max_count = (fits as u32).min(self.timed_units.saturating_mul(MAX_GROWTH).max(1));
        left.div_ceil(left.div_ceil(max_count))
    }
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;

    use super::*;

    /// A GPU whose clock moves only by the work that it is given.
    #[derive(Default)]
    struct FakeQueue {
        now: f64,
        pending_seconds: f64,
        queued_seconds: f64,
        /// The duration of each.
        submissions: Vec<f64>,
        cancel_at: Option<f64>,
    }

    impl SliceQueue for FakeQueue {
        fn now(&self) -> f64 {
            self.now
        }

        fn pending_seconds(&mut self) -> &mut f64 {
            &mut self.pending_seconds
        }

        fn flush(&mut self) -> Result<()> {
            let seconds = std::mem::take(&mut self.queued_seconds);
            self.submissions.extend((seconds > 0.0).then_some(seconds));
            (self.now, self.pending_seconds) = (self.now + seconds, 0.0);
            ensure!(self.cancel_at.is_none_or(|at| self.now < at), "cancelled");
            Ok(())
        }
    }

    impl FakeQueue {
        /// The size of each slice.
        fn run(&mut self, estimate: &mut SpeedEstimate, units: u32, cost: f64) -> Result<Vec<u32>> {
            let mut sizes = Vec::new();
            estimate.run(self, units, |queue, slice| {
                assert_eq!(slice.start, sizes.iter().sum::<u32>());
                sizes.push(slice.len() as u32);
                queue.queued_seconds += cost * slice.len() as f64;
                Ok(())
            })?;
            assert_eq!(sizes.iter().sum::<u32>(), units);
            Ok(sizes)
        }

        fn longest(&self) -> f64 {
            self.submissions.iter().copied().fold(0.0, f64::max)
        }
    }

    #[test]
    fn slices_grow_from_one_unit_until_they_fill_a_submission() {
        let mut queue = FakeQueue::default();
        let sizes = queue.run(&mut SpeedEstimate::default(), 100_000, 1e-5).unwrap();
        assert_eq!(sizes[..3], [1, 16, 256]);
        assert!(sizes[3..].iter().all(|size| (1900..=2000).contains(size)), "{sizes:?}");
        assert!(queue.longest() <= SLICE_SECONDS * 1.001);
    }

    #[test]
    fn short_work_of_known_speed_goes_whole_and_shares_submissions() {
        let (mut queue, mut estimate) = (FakeQueue::default(), SpeedEstimate::default());
        for _ in 0..2 {
            queue.run(&mut estimate, 300, 1e-5).unwrap();
        }
        queue.submissions.clear();
        for _ in 0..20 {
            assert_eq!(queue.run(&mut estimate, 300, 1e-5).unwrap(), [300]);
        }
        // Six runs of 3 ms fit in a submission, and the last two are still pending.
        assert_eq!(queue.submissions.len(), 3);
        assert!(queue.longest() <= SLICE_SECONDS);
    }

    #[test]
    fn a_unit_longer_than_a_submission_goes_alone() {
        let mut queue = FakeQueue::default();
        assert_eq!(queue.run(&mut SpeedEstimate::default(), 3, 0.5).unwrap(), [1, 1, 1]);
        assert_eq!(queue.submissions, [0.5; 3]);
    }

    #[test]
    fn slices_shrink_after_one_that_was_slower_than_expected() {
        let (mut queue, mut estimate) = (FakeQueue::default(), SpeedEstimate::default());
        queue.run(&mut estimate, 10_000, 1e-5).unwrap();
        let sizes = queue.run(&mut estimate, 10_000, 1e-4).unwrap();
        assert!(sizes[0] > 1000 && sizes[1..].iter().all(|&size| size <= 200), "{sizes:?}");
    }

    #[test]
    fn cancelling_stops_within_one_slice() {
        let mut queue = FakeQueue { cancel_at: Some(0.1), ..FakeQueue::default() };
        assert!(queue.run(&mut SpeedEstimate::default(), 1_000_000, 1e-5).is_err());
        assert!(queue.now <= 0.1 + SLICE_SECONDS);
    }
}
