//! The colour bar, and a key to the symbols that a heatmap uses.

use indexmap::IndexMap;

use super::scene::SMALL;
use super::symbols::{self, Area};
use super::{CellState, Heatmap, Rank, Scene};
use crate::analysis::figure::palette::{self, Palette};
use crate::analysis::figure::svg::Anchor;
use crate::analysis::figure::text::{text_width, truncate};
use crate::report::Severity;

const BAR_WIDTH: f64 = 220.0;
const BAR_STEPS: u32 = 55;
const SWATCH: [f64; 2] = [22.0, 16.0];

enum LegendKey {
    Rank(Rank),
    Letter(char),
    CellState(CellState),
    Failures,
    Hazard(Severity),
}

/// Draws along the top, and returns the height used.
pub(crate) fn draw(heatmap: &Heatmap, scene: &mut Scene, width: f64, palette: &Palette) -> f64 {
    draw_bar(heatmap, scene, palette);
    let left = BAR_WIDTH + 28.0;
    let (mut x, mut y) = (left, 22.0);
    for (key, name) in keys(heatmap) {
        let needed = SWATCH[0] + 24.0 + text_width(name, SMALL);
        if x + needed > width && x > left {
            (x, y) = (left, y + 22.0);
        }
        let area = Area::around([x + SWATCH[0] / 2.0, y], SWATCH);
        let shapes = &mut scene.shapes;
        let fill =
            if heatmap.bar.is_ratio() { palette::diverging(0.6) } else { palette::sequential(1.0) };
        match key {
            LegendKey::Rank(rank) => {
                shapes.push(area.filled(fill));
                symbols::rank(shapes, area, rank, palette::legible_on(fill));
            }
            LegendKey::Letter(letter) => {
                let corner = Area { low: [x + 11.0, y - 3.5], ..area };
                symbols::letters(shapes, corner, &letter.to_string(), palette);
            }
            LegendKey::CellState(state) => symbols::state(shapes, area, state, palette),
            LegendKey::Hazard(severity) => {
                shapes.push(area.filled(fill));
                symbols::hazard(shapes, area, severity, palette);
            }
            LegendKey::Failures => {
                shapes.push(area.filled(fill));
                symbols::failures(shapes, area, None, palette);
            }
        }
        scene.text(name, [x + SWATCH[0] + 7.0, y], SMALL, Anchor::Start, palette.text);
        x += needed;
    }
    (y + 18.0).max(54.0)
}

fn draw_bar(heatmap: &Heatmap, scene: &mut Scene, palette: &Palette) {
    let bar = &heatmap.bar;
    scene.text(
        &truncate(&bar.label, SMALL, 2.0 * BAR_WIDTH),
        [0.0, 6.0],
        SMALL,
        Anchor::Start,
        palette.text,
    );
    for step in 0..BAR_STEPS {
        let share = |step: u32| f64::from(step) / f64::from(BAR_STEPS);
        // Each step runs under the next, so that no seam shows.
        let [from, to] = [step, (step + 2).min(BAR_STEPS)].map(|step| share(step) * BAR_WIDTH);
        let colour = bar.colour(f64::midpoint(share(step), share(step + 1)));
        scene.shapes.push(Area { low: [from, 16.0], high: [to, 28.0] }.filled(colour));
    }
    let places = [(0.0, Anchor::Start), (0.5, Anchor::Middle), (1.0, Anchor::End)];
    for (tick, (share, anchor)) in bar.ticks.iter().zip(places) {
        scene.text(tick, [share * BAR_WIDTH, 37.0], SMALL, anchor, palette.muted);
    }
}

fn keys(heatmap: &Heatmap) -> Vec<(LegendKey, &str)> {
    let mut keys = Vec::new();
    for (rank, name) in [(Rank::Best, "best"), (Rank::Tied, "tied within noise")] {
        if heatmap.cells().any(|cell| cell.rank == rank) {
            keys.push((LegendKey::Rank(rank), name));
        }
    }
    let picks: IndexMap<_, _> =
        heatmap.layout.picks.iter().map(|pick| (pick.letter, pick.name.as_str())).collect();
    for (letter, name) in picks {
        if heatmap.cells().any(|cell| cell.letters.contains(letter)) {
            keys.push((LegendKey::Letter(letter), name));
        }
    }
    for state in [
        CellState::Pending,
        CellState::Skipped,
        CellState::Failed,
        CellState::Wrong,
        CellState::Blank,
    ] {
        if heatmap.cells().any(|cell| cell.state == state) {
            keys.push((LegendKey::CellState(state), heatmap.state_name(state)));
        }
    }
    if heatmap.cells().any(|c| matches!(c.state, CellState::Value(_)) && c.counts.failures() > 0) {
        keys.push((LegendKey::Failures, "some failed or wrong"));
    }
    for (severity, name) in [(Severity::Error, "hazard"), (Severity::Warning, "hazard warning")] {
        if heatmap.cells().any(|cell| cell.hazard == Some(severity)) {
            keys.push((LegendKey::Hazard(severity), name));
        }
    }
    keys
}
