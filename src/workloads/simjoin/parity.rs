//! How a variant's pairs differ from the exact ones.

use serde::{Deserialize, Serialize};

use super::join::{Pair, min_matching_score};
use super::rows::UnitRows;
use crate::analysis::figure::ColourRole;
use crate::base::{stats, units};
use crate::engine::Verification;
use crate::report::{Case, Status};

/// f32's spacing just below 1.
const STEP: f64 = f32::EPSILON as f64 / 2.0;
pub(crate) const BINS_PER_STEP: f64 = 2.0;
const BINS_EACH_SIDE: i64 = 128;
const NEAR_KEPT: usize = 150;

/// Each pair that either sorted list has, with the score that each gives it.
fn outer_join<'p>(
    exact: &'p [Pair],
    actual: &'p [Pair],
) -> impl Iterator<Item = ([u32; 2], Option<f64>, Option<f64>)> + 'p {
    let (mut exact, mut actual) = (exact.iter().peekable(), actual.iter().peekable());
    std::iter::from_fn(move || {
        let rows = exact.peek().into_iter().chain(actual.peek()).map(|pair| pair.rows).min()?;
        let [exact, actual] = [&mut exact, &mut actual]
            .map(|pairs| pairs.next_if(|pair| pair.rows == rows).map(|pair| pair.score));
        Some((rows, exact, actual))
    })
}

fn report_mismatch(
    out: &mut Verification,
    [i, j]: [u32; 2],
    expected: Option<f64>,
    actual: Option<f64>,
) {
    let text = |score: Option<f64>| score.map_or("no pair".to_owned(), |score| score.to_string());
    out.mismatch(format_args!("pair ({i}, {j})"), text(expected), text(actual));
}

/// The pairs and the bits of their scores must be the same.
pub fn check_identical(exact: &[Pair], actual: &[Pair], out: &mut Verification) {
    for (rows, expected, actual) in outer_join(exact, actual) {
        if expected.map(f64::to_bits) != actual.map(f64::to_bits) {
            report_mismatch(out, rows, expected, actual);
        }
    }
}

/// A pair near the threshold, as f32 saw it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct NearPair {
    pub rows: [u32; 2],
    pub exact: f64,
    /// Unknown for a pair that was dropped.
    pub rounded: Option<f64>,
}

/// What f32 did to a join, kept for the figures.
#[derive(Default, Serialize, Deserialize)]
pub struct Drift {
    /// How many scores erred by each whole number of bins.
    pub errors: Vec<(i64, u64)>,
    /// Of each kind, those nearest the threshold.
    pub kept: Vec<NearPair>,
    pub dropped: Vec<NearPair>,
    pub added: Vec<NearPair>,
}

/// Differences must stay within f32's rounding.
pub fn check_rounded(
    exact: &[Pair],
    actual: &[Pair],
    unit: &UnitRows,
    threshold: f64,
    out: &mut Verification,
) -> Drift {
    let (mut drift, least) = (Drift::default(), min_matching_score(threshold));
    let (mut dropped, mut added, mut gap) = (0, 0, 0.0);
    let mut bins = [0; 2 * BINS_EACH_SIDE as usize + 1];
    let keep_nearest = |near: &mut Vec<NearPair>| {
        near.sort_by(|a, b| (a.exact - least).abs().total_cmp(&(b.exact - least).abs()));
        near.truncate(NEAR_KEPT);
    };
    let mut previous = None;
    for (rows, listed, rounded) in outer_join(exact, actual) {
        let (exact, margin) = (listed.unwrap_or_else(|| unit.score(rows)), unit.f32_margin(rows));
        let error = rounded.map_or(0.0, |rounded| rounded - exact);
        let crossed = listed.is_none() || rounded.is_none();
        let in_order = rows[0] < rows[1] && previous.replace(rows) < Some(rows);
        if !(in_order && error.abs() <= margin && (!crossed || (exact - least).abs() <= margin)) {
            report_mismatch(out, rows, Some(exact), rounded);
            continue;
        }
        gap = stats::worst(gap, error.abs());
        let bin =
            ((error / STEP * BINS_PER_STEP).round() as i64).clamp(-BINS_EACH_SIDE, BINS_EACH_SIDE);
        bins[(bin + BINS_EACH_SIDE) as usize] += u64::from(rounded.is_some());
        dropped += u64::from(rounded.is_none());
        added += u64::from(listed.is_none());
        let near = match (listed, rounded) {
            (None, _) => &mut drift.added,
            (_, None) => &mut drift.dropped,
            _ => &mut drift.kept,
        };
        near.push(NearPair { rows, exact, rounded });
        if near.len() > 16 * NEAR_KEPT {
            keep_nearest(near);
        }
    }
    [&mut drift.kept, &mut drift.dropped, &mut drift.added].into_iter().for_each(keep_nearest);
    drift.errors = (-BINS_EACH_SIDE..).zip(bins).filter(|&(_, count)| count > 0).collect();
    out.metric("pairs_dropped", dropped as f64);
    out.metric("pairs_added", added as f64);
    out.metric("differing_share", (dropped + added) as f64 / exact.len().max(1) as f64);
    out.metric("score_gap", gap);
    drift
}

/// A GPU join's verdict beside the CPU's.
pub(crate) struct Badge {
    pub verdict: &'static str,
    pub colour_role: ColourRole,
    pub text: String,
}

impl Badge {
    pub(crate) fn of(case: &Case) -> Self {
        let count = |name| case.metric(name).unwrap_or_default() as u64;
        let (dropped, added) = (count("pairs_dropped"), count("pairs_added"));
        let pairs = units::counted(count("pairs"), "pair");
        let (verdict, colour_role, text) = match (case.status, case.metric("score_gap")) {
            (Status::Ok, None) => ("identical", ColourRole::Good, format!("{pairs}, bit for bit")),
            (Status::Ok, Some(gap)) if dropped + added == 0 => {
                let text = format!("the same {pairs}, scores within {}", units::quantity(gap, ""));
                ("same pairs", ColourRole::Series(0), text)
            }
            (Status::Ok, Some(_)) => {
                let share =
                    units::quantity(case.metric("differing_share").unwrap_or_default(), "%");
                let [dropped, added] = [dropped, added].map(units::count);
                (
                    "within rounding",
                    ColourRole::Warning,
                    format!("{dropped} dropped, {added} added ({share})"),
                )
            }
            (status, _) => {
                (status.name(), status.colour_role(), case.reason.clone().unwrap_or_default())
            }
        };
        Self { verdict, colour_role, text }
    }
}
