//! What tells cells apart without colour. The cells and the legend share these.

use std::f64::consts::TAU;

use super::{CellState, Rank, SceneShape};
use crate::analysis::figure::marks::Position;
use crate::analysis::figure::palette::{self, Palette, Rgb};
use crate::analysis::figure::svg::Anchor;
use crate::analysis::figure::text::text_width;
use crate::report::Severity;

#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub low: Position,
    pub high: Position,
}

impl Area {
    pub(crate) fn around([x, y]: Position, [width, height]: [f64; 2]) -> Self {
        Self { low: [x - width / 2.0, y - height / 2.0], high: [x + width / 2.0, y + height / 2.0] }
    }

    pub(crate) fn width(self) -> f64 {
        self.high[0] - self.low[0]
    }

    pub(crate) fn height(self) -> f64 {
        self.high[1] - self.low[1]
    }

    fn side(self) -> f64 {
        self.width().min(self.height())
    }

    pub(crate) fn centre(self) -> Position {
        [0, 1].map(|axis| f64::midpoint(self.low[axis], self.high[axis]))
    }

    pub(crate) fn inset(self, by: f64) -> Self {
        Self { low: self.low.map(|at| at + by), high: self.high.map(|at| at - by) }
    }

    pub(crate) fn filled(self, colour: Rgb) -> SceneShape {
        SceneShape::Rectangle { low: self.low, high: self.high, colour }
    }

    /// Four bars just inside the edges.
    fn frame(self, width: f64, colour: Rgb) -> [SceneShape; 4] {
        let (Self { low, high }, inner) = (self, self.inset(width));
        [
            (low, [high[0], inner.low[1]]),
            ([low[0], inner.high[1]], high),
            (low, [inner.low[0], high[1]]),
            ([inner.high[0], low[1]], high),
        ]
        .map(|(low, high)| SceneShape::Rectangle { low, high, colour })
    }
}

/// A cell with no value: a dot while pending, a slash if skipped, a cross if failed, and an
/// exclamation mark on a solid ground if wrong.
pub(crate) fn state(shapes: &mut Vec<SceneShape>, area: Area, state: CellState, palette: &Palette) {
    let ([x, y], reach) = (area.centre(), (area.side() * 0.3).min(6.5));
    let stroke = |from: Position, to: Position, colour| SceneShape::Line {
        through: [from, to].map(|[dx, dy]| [x + dx * reach, y + dy * reach]).to_vec(),
        width: (reach / 3.0).clamp(0.8, 1.8),
        colour,
    };
    if state == CellState::Pending {
        shapes.extend(
            (area.side() >= 8.0).then(|| area.frame(1.0, palette.outline)).into_iter().flatten(),
        );
        shapes.push(Area::around([x, y], [reach / 2.0; 2]).filled(palette.muted));
        return;
    }
    shapes.push(area.filled(if state == CellState::Wrong { palette.bad } else { palette.raised }));
    let on_bad = palette::legible_on(palette.bad);
    shapes.extend(match state {
        CellState::Skipped => vec![stroke([-1.0, 1.0], [1.0, -1.0], palette.muted)],
        CellState::Failed => {
            [-1.0, 1.0].map(|side| stroke([-1.0, side], [1.0, -side], palette.bad)).to_vec()
        }
        CellState::Wrong => {
            vec![stroke([0.0, -1.1], [0.0, 0.4], on_bad), stroke([0.0, 0.75], [0.0, 1.1], on_bad)]
        }
        _ => vec![stroke([-0.6, 0.0], [0.6, 0.0], palette.muted)],
    });
}

/// A tab in the top right corner of a cell in which some cases failed, with their count if it fits.
pub(crate) fn failures(
    shapes: &mut Vec<SceneShape>,
    area: Area,
    count: Option<usize>,
    palette: &Palette,
) {
    let [right, top] = [area.high[0], area.low[1]];
    let text = count.map(|count| count.to_string()).unwrap_or_default();
    let width = text_width(&text, 9.0) + 5.0;
    if count.is_some() && area.height() >= 24.0 && area.width() >= 2.0 * width {
        let tab = Area { low: [right - width, top], high: [right, top + 9.5] };
        shapes.extend([tab.inset(-0.75).filled(palette.surface), tab.filled(palette.bad)]);
        let colour = palette::legible_on(palette.bad);
        shapes.push(SceneShape::Text {
            text,
            at: tab.centre(),
            size: 9.0,
            anchor: Anchor::Middle,
            colour,
        });
        return;
    }
    let reach = (area.side() * 0.6).min(9.0);
    for (reach, colour) in [(reach * 1.2, palette.surface), (reach, palette.bad)] {
        let corners = vec![[right - reach, top], [right, top], [right, top + reach]];
        shapes.push(SceneShape::Polygon { corners, colour });
    }
}

/// A triangle in the bottom left corner of a cell with a hazard: solid for an error, and hollow for
/// a warning.
pub(crate) fn hazard(
    shapes: &mut Vec<SceneShape>,
    area: Area,
    severity: Severity,
    palette: &Palette,
) {
    let reach = (area.side() * 0.4).min(7.5);
    let [x, y] = [area.low[0] + 1.2 * reach, area.high[1] - 0.8 * reach];
    let middle = if severity == Severity::Error { palette.bad } else { palette.surface };
    let rim = if severity == Severity::Error { palette.bad } else { palette.warning };
    for (size, colour) in [(1.0, palette.surface), (0.72, rim), (0.3, middle)] {
        let corners = [[0.0, -1.0], [0.87, 0.5], [-0.87, 0.5]]
            .map(|[dx, dy]| [x + dx * size * reach, y + dy * size * reach]);
        shapes.push(SceneShape::Polygon { corners: corners.to_vec(), colour });
    }
}

/// A heavy frame and a star for the best, and a light frame for its ties.
pub(crate) fn rank(shapes: &mut Vec<SceneShape>, area: Area, rank: Rank, foreground: Rgb) {
    match rank {
        Rank::Behind => {}
        Rank::Tied => {
            shapes.extend(area.inset((area.side() / 10.0).min(1.5)).frame(1.0, foreground))
        }
        Rank::Best => {
            shapes.extend(area.frame((area.side() / 5.0).min(2.5), foreground));
            star(shapes, [area.high[0] - 4.0, area.high[1] - 4.0]);
        }
    }
}

fn star(shapes: &mut Vec<SceneShape>, [x, y]: Position) {
    let point =
        |turn: f64, radius: f64| [x + radius * (turn * TAU).sin(), y - radius * (turn * TAU).cos()];
    let corners = (0..20).map(|step| point(f64::from(step) / 20.0, 7.0)).collect();
    shapes.push(SceneShape::Polygon { corners, colour: palette::DARK.on_accent });
    // Each ray reaches across the middle, so that no seam shows between them.
    for turn in (0..5).map(|ray| f64::from(ray) / 5.0) {
        let corners = vec![point(turn, 5.6), point(turn + 0.3, 2.15), point(turn + 0.7, 2.15)];
        shapes.push(SceneShape::Polygon { corners, colour: palette::LIGHT.on_accent });
    }
}

/// A badge for each pick, from the top left corner.
pub(crate) fn letters(shapes: &mut Vec<SceneShape>, area: Area, letters: &str, palette: &Palette) {
    for (index, letter) in letters.chars().enumerate() {
        let at = [area.low[0] + 4.0 + 13.0 * index as f64, area.low[1] + 3.5];
        let badge = Area::around(at, [11.0; 2]);
        shapes.extend([badge.inset(-1.0).filled(palette.surface), badge.filled(palette.text)]);
        let (text, colour) = (letter.to_string(), palette.surface);
        shapes.push(SceneShape::Text { text, at, size: 10.0, anchor: Anchor::Middle, colour });
    }
}
