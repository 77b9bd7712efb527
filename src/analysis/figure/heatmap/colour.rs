//! From values to colours.

use super::{CellState, Subplot};
use crate::analysis::figure::palette::{self, Rgb};
use crate::base::{stats, units};
use crate::report::{Better, Metric};

/// The worst few cells share the last colour, so that they do not flatten the good region.
const SHARE_CLIPPED: f64 = 0.05;
/// The narrowest ranges, so that noise does not look like structure.
const MIN_FACTOR: f64 = 1.1;
const MIN_RATIO: f64 = 1.25;

#[derive(Clone, Debug, PartialEq)]
pub struct ColourBar {
    pub label: String,
    /// At the start, the middle and the end.
    pub ticks: [String; 3],
    diverging: bool,
    /// Whether the good end is the start.
    good_first: bool,
}

impl ColourBar {
    /// Fits a bar to the cells, whose `level` holds the number to colour by, and turns each such
    /// number into a place on the bar. `relative` numbers are factors behind a best.
    pub(super) fn fit(
        panels: &mut [Subplot],
        metric: &Metric,
        relative: bool,
        ratio: bool,
    ) -> Self {
        let cells = panels.iter_mut().flat_map(|panel| &mut panel.cells);
        let cells: Vec<_> =
            cells.filter(|cell| matches!(cell.state, CellState::Value(_))).collect();
        let logarithmic = relative || ratio || cells.iter().all(|cell| cell.level > 0.0);
        let position = |number: f64| if logarithmic { number.ln() } else { number };
        let mut sorted: Vec<_> = cells.iter().map(|cell| position(cell.level)).collect();
        sorted.retain(|position| position.is_finite());
        sorted.sort_by(f64::total_cmp);
        let at = |share| if sorted.is_empty() { 0.0 } else { stats::quantile(&sorted, share) };

        let good_first = relative || metric.better == Better::Lower;
        let clipped = if sorted.len() >= 40 { SHARE_CLIPPED } else { 0.0 };
        let least_span = if logarithmic { MIN_FACTOR.ln() } else { 0.0 };
        let (low, high) = if ratio {
            let reach = at(clipped).abs().max(at(1.0 - clipped).abs()).max(MIN_RATIO.ln());
            (-reach, reach)
        } else if good_first {
            (at(0.0), at(1.0 - clipped).max(at(0.0) + least_span))
        } else {
            (at(clipped).min(at(1.0) - least_span), at(1.0))
        };
        for cell in cells {
            let level = (position(cell.level) - low) / (high - low);
            cell.level = if level.is_nan() { 0.5 } else { level.clamp(0.0, 1.0) };
        }

        let unit = if relative || ratio { "x" } else { &metric.unit };
        let tick = |sign: &str, at: f64| match sorted.is_empty() {
            true => String::new(),
            false => {
                sign.to_owned() + &units::quantity(if logarithmic { at.exp() } else { at }, unit)
            }
        };
        let ticks = [
            tick(if at(0.0) < low { "≤ " } else { "" }, low),
            tick("", f64::midpoint(low, high)),
            tick(if at(1.0) > high { "≥ " } else { "" }, high),
        ];
        let label = match (ratio, relative) {
            (true, _) => format!("{} ÷ baseline's", metric.label),
            (_, true) => format!("{}, behind each problem's best", metric.label),
            _ => metric.label.to_string(),
        };
        Self { label, ticks, diverging: ratio, good_first }
    }

    pub(crate) fn is_ratio(&self) -> bool {
        self.diverging
    }

    /// Good is bright, or blue in a ratio.
    pub(crate) fn colour(&self, level: f64) -> Rgb {
        let goodness = if self.good_first { 1.0 - level } else { level };
        if self.diverging { palette::diverging(goodness) } else { palette::sequential(goodness) }
    }
}
