//! The operations that are measured.

use anyhow::anyhow;
use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::report::Case;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = anyhow::Error, parse_err_fn = unknown)]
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
    pub const ALL: [Self; 14] = *Self::VARIANTS.as_array().unwrap();

    /// The value of a case's `op` parameter.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The operation of a case of this workload.
    pub fn of(case: &Case) -> Option<Self> {
        (case.key.workload == super::ID).then(|| case.key.text("op").ok()?.parse().ok())?
    }

    pub(crate) fn is_vector(self) -> bool {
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

fn unknown(_: &str) -> anyhow::Error {
    anyhow!("the operations are {}", Op::ALL.map(Op::name).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::primitives::DECLARATION;

    #[test]
    fn the_help_lists_every_operation_and_each_parses_in_any_case() {
        let option = DECLARATION.options.iter().find(|option| option.name == "op").unwrap();
        assert_eq!(option.help, format!("Any of {}", Op::ALL.map(Op::name).join(", ")));
        assert_eq!(Op::ALL.map(|op| op.name().to_uppercase().parse::<Op>().unwrap()), Op::ALL);
    }
}
