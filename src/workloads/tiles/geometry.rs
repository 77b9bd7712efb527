//! Launch geometries, their ids, and the tiers that they fall into.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};
use strum::{EnumString, IntoStaticStr, VariantArray, VariantNames};

use crate::report::{CaseKey, Side};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    /// Whether the input goes through workgroup memory.
    pub staged: bool,
    /// Subgroups in a workgroup, stacked vertically; on the CPU, threads.
    pub planes: u32,
    /// Output rows for each plane.
    pub rows: u32,
    /// Output columns for each thread.
    pub cols: u32,
}

impl Geometry {
    pub(crate) const fn in_place(planes: u32, rows: u32, cols: u32) -> Self {
        Self { staged: false, planes, rows, cols }
    }

    fn staging(self) -> &'static str {
        if self.staged { "smem" } else { "in_place" }
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_p{}_r{}_c{}", self.staging(), self.planes, self.rows, self.cols)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    EnumString,
    IntoStaticStr,
    VariantArray,
    VariantNames,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Tier {
    Light,
    Extensive,
    Full,
}

impl Tier {
    pub(crate) const ALL: [Self; 3] = *<Self as VariantArray>::VARIANTS.as_array().unwrap();
    pub(crate) const NAMES: &[&str] = <Self as VariantNames>::VARIANTS;

    pub(crate) const fn name(self) -> &'static str {
        self.into_str()
    }

    pub(crate) fn holds(self, side: Side, geometry: Geometry) -> bool {
        let max = match (self, side) {
            (Self::Light, Side::Gpu) => [8, 8, 1, 8],
            (Self::Extensive, Side::Gpu) => [16, 64, 1, 256],
            (Self::Light, Side::Cpu) => [8, 16, 2, 128],
            (Self::Extensive, Side::Cpu) => [16, 64, 8, 512],
            (Self::Full, _) => [32, 64, 16, 512],
        };
        let Geometry { staged, planes, rows, cols } = geometry;
        let amounts = [planes, rows, cols, planes.saturating_mul(rows).saturating_mul(cols)];
        (side == Side::Gpu || !staged)
            && amounts
                .iter()
                .zip(max)
                .all(|(amount, max)| amount.is_power_of_two() && *amount <= max)
    }

    /// The selector's choices, then the tier's geometries, those of smaller tiers first.
    pub fn entries(self, side: Side) -> Vec<Strategy> {
        let powers = || (0..=6).map(|power| 1 << power);
        let mut geometries = Vec::new();
        for staged in [false, true] {
            for (cols, planes) in powers().flat_map(|cols| powers().map(move |p| (cols, p))) {
                geometries.extend(powers().map(|rows| Geometry { staged, planes, rows, cols }));
            }
        }
        geometries.retain(|&geometry| self.holds(side, geometry));
        geometries.sort_by_key(|&geometry| Self::smallest_with(side, geometry));
        let chosen = Goal::ALL.map(Strategy::Chosen).into_iter().filter(|goal| goal.runs_on(side));
        chosen.chain(geometries.into_iter().map(Strategy::Fixed)).collect()
    }

    pub(crate) fn smallest_with(side: Side, geometry: Geometry) -> Option<Self> {
        Self::ALL.into_iter().find(|tier| tier.holds(side, geometry))
    }
}

/// What the selector aims for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr, VariantArray)]
pub enum Goal {
    #[strum(serialize = "maximize_throughput")]
    Throughput,
    #[strum(serialize = "minimize_latency")]
    Latency,
}

impl Goal {
    pub(crate) const ALL: [Self; 2] = *Self::VARIANTS.as_array().unwrap();

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// Its mark on a heatmap.
    pub(crate) fn letter(self) -> char {
        match self {
            Self::Throughput => 'T',
            Self::Latency => 'L',
        }
    }
}

/// A fixed geometry, or the selector's choice for a goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strategy {
    Chosen(Goal),
    Fixed(Geometry),
}

impl Strategy {
    pub(crate) fn runs_on(self, side: Side) -> bool {
        match self {
            Self::Chosen(goal) => side == Side::Gpu || goal == Goal::Throughput,
            Self::Fixed(geometry) => Tier::Full.holds(side, geometry),
        }
    }

    /// The problem's key with this entry's parameters. A choice depends on the adapter, so its
    /// geometry is left out, and its cases match from one adapter to another.
    pub fn key(self, problem: CaseKey) -> CaseKey {
        let key = problem.with("strategy", self.to_string());
        let Self::Fixed(geometry) = self else { return key };
        key.with("staging", geometry.staging())
            .with("planes", geometry.planes)
            .with("rows", geometry.rows)
            .with("cols", geometry.cols)
    }

    pub(crate) fn of_key(key: &CaseKey) -> Result<Self> {
        key.text("strategy")?.parse()
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Chosen(goal) => f.write_str(goal.name()),
            Self::Fixed(geometry) => geometry.fmt(f),
        }
    }
}

impl FromStr for Strategy {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let id = id.to_lowercase();
        if let Ok(goal) = id.parse() {
            return Ok(Self::Chosen(goal));
        }
        let parse = || {
            let (rest, cols) = id.rsplit_once("_c")?;
            let (rest, rows) = rest.rsplit_once("_r")?;
            let (staging, planes) = rest.rsplit_once("_p")?;
            let [planes, rows, cols] = [planes, rows, cols].map(|number| number.parse().ok());
            let geometry =
                Geometry { staged: staging == "smem", planes: planes?, rows: rows?, cols: cols? };
            (geometry.to_string() == id).then_some(geometry)
        };
        let geometry = parse().context(
            "an id looks like in_place_p4_r2_c1 or smem_p4_r2_c1, \
             or is maximize_throughput or minimize_latency",
        )?;
        if !Tier::Full.holds(Side::Gpu, geometry) {
            bail!(
                "planes, rows and cols are powers of two up to 32, 64 and 16, \
                 and their product is at most 512"
            );
        }
        Ok(Self::Fixed(geometry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiers_have_their_sizes_nest_and_start_with_the_selector() {
        for (side, sizes) in [(Side::Gpu, [22, 66, 312]), (Side::Cpu, [40, 121, 156])] {
            let [light, extensive, full] = Tier::ALL.map(|tier| tier.entries(side));
            assert_eq!([light.len(), extensive.len(), full.len()], sizes);
            assert!(extensive.starts_with(&light) && full.starts_with(&extensive));
            assert_eq!(light[0].to_string(), "maximize_throughput");
            assert_eq!(light[1].to_string() == "minimize_latency", side == Side::Gpu);
            for entry in full {
                assert_eq!(entry.to_string().parse::<Strategy>().unwrap(), entry);
            }
        }
        let staged = Geometry { staged: true, planes: 4, rows: 2, cols: 1 };
        assert_eq!("smem_p4_r2_c1".parse::<Strategy>().unwrap(), Strategy::Fixed(staged));
    }
}
