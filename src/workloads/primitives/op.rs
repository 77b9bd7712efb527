//! The operations that are measured.

use std::str::FromStr;

use anyhow::{Context, Result};

use crate::report::Case;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Compile,
    Timer,
    Dispatch,
    Batch,
    Fma,
    Copy,
    Vadd,
    Saxpy,
    Sum,
    Scan,
    Create,
    Upload,
    Readback,
    Matmul,
}

impl Op {
    /// In the order that they run.
    pub const ALL: [Self; 14] = {
        use Op::*;
        [
            Compile, Timer, Dispatch, Batch, Fma, Copy, Vadd, Saxpy, Sum, Scan, Create, Upload,
            Readback, Matmul,
        ]
    };

    /// The value of a case's `op` parameter.
    pub fn name(self) -> &'static str {
        const NAMES: [&str; 14] = [
            "compile", "timer", "dispatch", "batch", "fma", "copy", "vadd", "saxpy", "sum", "scan",
            "create", "upload", "readback", "matmul",
        ];
        NAMES[self as usize]
    }

    /// The operation of a case of this workload.
    pub fn of(case: &Case) -> Option<Self> {
        (case.key.workload == super::ID).then(|| case.key.text("op").ok()?.parse().ok())?
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Copy | Self::Vadd | Self::Saxpy | Self::Sum | Self::Scan)
    }

    /// The workload's options that concern it.
    pub(super) fn options(self) -> &'static [&'static str] {
        match self {
            Self::Matmul => &["matmul", "data", "tile-sweep"],
            Self::Create | Self::Upload | Self::Readback => &["bytes"],
            _ if self.is_vector() => &["n"],
            _ => &[],
        }
    }
}

impl FromStr for Op {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|op| op.name().eq_ignore_ascii_case(name));
        found
            .with_context(|| format!("the operations are {}", Self::ALL.map(Self::name).join(", ")))
    }
}
