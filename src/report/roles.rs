//! What a workload's parameters and variants mean, so that generic code need name none of them.

use super::{CaseKey, Value};

/// The time with upload and read-back.
pub(crate) const HOST_SECONDS: &str = "host_seconds";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AxisRole {
    /// How much work there is. Times are never ranked across its values.
    Size,
    /// Describes the problem otherwise. It counts as a size where the recorded work follows from it.
    Problem,
    /// Which job is done, where a workload has several.
    Job,
    /// How the work is done. Its values are alternatives for one problem.
    Tunable,
}

pub struct Roles {
    /// Parameters by name. The CPU and the GPU are compared along the first size.
    pub(crate) axes: &'static [(&'static str, AxisRole)],
    /// The variant that stands for the GPU.
    pub main_gpu: Option<&'static str>,
    /// The variant that speed-ups are taken over.
    pub cpu_baseline: Option<&'static str>,
    /// How those two are compared. The first that applies to a case's job is used.
    pub(crate) bases: &'static [Basis],
}

/// Which of the GPU's times is the fair match for the CPU's headline time.
pub struct Basis {
    /// The value of the [`AxisRole::Job`] parameter that it applies to, or `None` for any.
    pub job: Option<&'static str>,
    /// What is compared, where the job's own name does not say it.
    pub subject: Option<&'static str>,
    pub metric: &'static str,
    /// What that time covers, such as "without transfers".
    pub covers: &'static str,
}

impl Basis {
    pub(crate) const HOST_TO_HOST: Self = Self::new(HOST_SECONDS, "host to host");

    pub(crate) const fn new(metric: &'static str, covers: &'static str) -> Self {
        Self { job: None, subject: None, metric, covers }
    }

    pub(crate) const fn for_job(self, job: &'static str) -> Self {
        Self { job: Some(job), ..self }
    }

    pub(crate) const fn of(self, subject: &'static str) -> Self {
        Self { subject: Some(subject), ..self }
    }

    /// Such as "copy, without transfers".
    pub(crate) fn describe(&self, job: Option<&str>) -> String {
        match self.subject.or(job) {
            Some(subject) => format!("{subject}, {}", self.covers),
            None => self.covers.to_owned(),
        }
    }
}

impl Roles {
    pub const NONE: Self = Self { axes: &[], main_gpu: None, cpu_baseline: None, bases: &[] };

    pub fn of_axis(&self, name: &str) -> Option<AxisRole> {
        self.axes.iter().find(|(axis, _)| *axis == name).map(|(_, role)| *role)
    }

    pub(crate) fn first_axis(&self, role: AxisRole) -> Option<&'static str> {
        self.axes.iter().find(|(_, own)| *own == role).map(|(axis, _)| *axis)
    }

    pub(crate) fn job<'k>(&self, key: &'k CaseKey) -> Option<&'k str> {
        match key.params.get(self.first_axis(AxisRole::Job)?)? {
            Value::Text(job) => Some(job),
            _ => None,
        }
    }

    pub fn basis(&self, key: &CaseKey) -> Option<&'static Basis> {
        let job = self.job(key);
        self.bases.iter().find(|basis| basis.job.is_none() || basis.job == job)
    }
}
