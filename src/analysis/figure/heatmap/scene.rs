//! A heatmap lowered to shapes in points, which the window and the exporter both draw.

use super::symbols::{self, Area};
use super::{CellState, Heatmap, HeatmapCell, Subplot, legend};
use crate::analysis::figure::marks::Position;
use crate::analysis::figure::palette::{self, Palette, Rgb};
use crate::analysis::figure::svg::Anchor;
use crate::analysis::figure::text::{text_width, truncate, wrap};

pub(super) const SMALL: f64 = 11.0;
const NORMAL: f64 = 12.5;
const PANEL_GAP: f64 = 18.0;
const TITLE_HEIGHT: f64 = 20.0;
const TICKS_HEIGHT: f64 = 20.0;
const AXIS_NAME: f64 = 22.0;
/// Panels go side by side, at the cost of the values in their cells, to stay under this.
const MAX_HEIGHT: f64 = 760.0;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SceneShape {
    Rectangle {
        low: Position,
        high: Position,
        colour: Rgb,
    },
    /// A convex polygon.
    Polygon {
        corners: Vec<Position>,
        colour: Rgb,
    },
    Line {
        through: Vec<Position>,
        width: f64,
        colour: Rgb,
    },
    /// Centred vertically on `at`.
    Text {
        text: String,
        at: Position,
        size: f64,
        anchor: Anchor,
        colour: Rgb,
    },
    /// Centred on `at`, and reading upwards.
    UprightText {
        text: String,
        at: Position,
        size: f64,
        colour: Rgb,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scene {
    pub shapes: Vec<SceneShape>,
    pub height: f64,
    /// Each panel's top left corner.
    origins: Vec<Position>,
    cell_size: [f64; 2],
}

impl Scene {
    /// The corners of a cell of the `panel`-th panel.
    pub(crate) fn corners(&self, panel: usize, cell: &HeatmapCell) -> [Position; 2] {
        let ([left, top], [width, height]) = (self.origins[panel], self.cell_size);
        let low = [left + cell.x as f64 * width, top + cell.y as f64 * height];
        [low, [low[0] + width, low[1] + height]]
    }

    /// The cell under a point, with the index of its panel.
    pub(crate) fn cell_at<'h>(
        &self,
        heatmap: &'h Heatmap,
        at: Position,
    ) -> Option<(usize, &'h HeatmapCell)> {
        self.origins.iter().zip(&heatmap.panels).enumerate().find_map(|(index, (origin, panel))| {
            let [x, y] = [0, 1].map(|axis| (at[axis] - origin[axis]) / self.cell_size[axis]);
            let place = (x >= 0.0 && y >= 0.0).then_some((y as usize, x as usize))?;
            let found = panel.cells.binary_search_by_key(&place, |cell| (cell.y, cell.x)).ok()?;
            Some((index, &panel.cells[found]))
        })
    }

    pub(super) fn text(
        &mut self,
        text: &str,
        at: Position,
        size: f64,
        anchor: Anchor,
        colour: Rgb,
    ) {
        self.shapes.push(SceneShape::Text { text: text.to_owned(), at, size, anchor, colour });
    }
}

/// How the panels share the width.
#[derive(Clone, Copy)]
struct Grid {
    columns: usize,
    cell_size: [f64; 2],
    /// Room for the labels left of each row of panels, and for the title over each panel.
    labels: f64,
    title: f64,
    steps: [f64; 2],
}

impl Grid {
    fn fit(heatmap: &Heatmap, width: f64) -> Self {
        let widest = |texts: &mut dyn Iterator<Item = String>| {
            texts.map(|text| text_width(&text, SMALL)).fold(0.0, f64::max)
        };
        let values = heatmap.cells().take(400).filter_map(|cell| match cell.state {
            CellState::Value(value) => Some(heatmap.value_text(value)),
            _ => None,
        });
        let readable = widest(&mut values.into_iter()).max(36.0) + 8.0;
        let labels = widest(&mut heatmap.y_labels.iter().cloned()).min(width / 4.0) + 8.0;
        let titled = heatmap.panels.iter().any(|panel| !panel.title.is_empty());
        let steps = [&heatmap.x_labels, &heatmap.y_labels].map(|labels| labels.len().max(1) as f64);
        let panels = heatmap.panels.len().max(1);
        let with_columns = |columns: usize| {
            let room = width - AXIS_NAME - labels - PANEL_GAP * (columns - 1) as f64;
            let across = (room / columns as f64 / steps[0]).min(260.0);
            let rows = panels.div_ceil(columns) as f64;
            let least = if across >= readable && steps[1] <= 24.0 { 26.0 } else { 4.0 };
            let down = (440.0 / rows / steps[1]).min(across).clamp(least, 48.0);
            let title = if titled { TITLE_HEIGHT } else { 0.0 };
            Self { columns, cell_size: [across.max(1.0), down], labels, title, steps }
        };
        // Only counts that fill their rows about evenly.
        let even =
            (1..=panels).filter(|&columns| panels.div_ceil(panels.div_ceil(columns)) == columns);
        let grids: Vec<_> = even.map(with_columns).collect();
        let title_width = widest(&mut heatmap.panels.iter().map(|panel| panel.title.clone()));
        let is_legible = |grid: &Self| {
            grid.cell_size[0] >= readable && grid.panel_size()[0] >= title_width.min(300.0)
        };
        let legible = grids.iter().rposition(is_legible).unwrap_or(0);
        let short = grids[legible..].iter().find(|grid| grid.height(panels) <= MAX_HEIGHT);
        *short.filter(|grid| grid.cell_size[0] >= 3.0).unwrap_or(&grids[legible])
    }

    fn panel_size(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.cell_size[axis] * self.steps[axis])
    }

    fn row_height(&self) -> f64 {
        self.title + self.panel_size()[1] + TICKS_HEIGHT + 6.0
    }

    fn height(&self, panels: usize) -> f64 {
        panels.div_ceil(self.columns) as f64 * self.row_height()
    }
}

impl Heatmap {
    /// The shapes for a given width; the height follows from it.
    pub(crate) fn scene(&self, width: f64, palette: &Palette) -> Scene {
        let grid = Grid::fit(self, width);
        let mut scene = Scene { cell_size: grid.cell_size, ..Scene::default() };
        let top = legend::draw(self, &mut scene, width, palette);
        let (left, stride) = (AXIS_NAME + grid.labels, grid.panel_size()[0] + PANEL_GAP);
        for (index, panel) in self.panels.iter().enumerate() {
            let [column, row] = [index % grid.columns, index / grid.columns].map(|n| n as f64);
            scene
                .origins
                .push([left + column * stride, top + row * grid.row_height() + grid.title]);
            self.draw_labels(&mut scene, &grid, index, palette);
            self.draw_cells(&mut scene, index, panel, palette);
        }

        let bottom = top + grid.height(self.panels.len());
        let middle = left + (grid.columns as f64 * stride - PANEL_GAP) / 2.0;
        let x_name = truncate(&self.layout.x, NORMAL, width);
        scene.text(&x_name, [middle, bottom + 4.0], NORMAL, Anchor::Middle, palette.text);
        scene.shapes.push(SceneShape::UprightText {
            text: truncate(&self.layout.y, NORMAL, (bottom - top).max(120.0)),
            at: [8.0, f64::midpoint(top + grid.title, bottom - TICKS_HEIGHT - 6.0)],
            size: NORMAL,
            colour: palette.text,
        });
        scene.height = bottom + AXIS_NAME;
        for line in self.notes.iter().flat_map(|note| wrap(note, NORMAL, width)) {
            scene.text(&line, [0.0, scene.height + 9.0], NORMAL, Anchor::Start, palette.text);
            scene.height += 18.0;
        }
        scene
    }

    fn draw_labels(&self, scene: &mut Scene, grid: &Grid, index: usize, palette: &Palette) {
        let ([left, top], [width, height]) = (scene.origins[index], grid.panel_size());
        let [across, down] = grid.cell_size;
        if grid.title > 0.0 {
            let title = truncate(&self.panels[index].title, SMALL, width + PANEL_GAP / 2.0);
            scene.text(&title, [left, top - 10.0], SMALL, Anchor::Start, palette.text);
        }
        let widest = self.x_labels.iter().map(|label| text_width(label, SMALL)).fold(0.0, f64::max);
        let every = ((widest.min(70.0) + 6.0) / across).ceil() as usize;
        for (step, label) in self.x_labels.iter().enumerate().step_by(every) {
            let at = [left + (step as f64 + 0.5) * across, top + height + 11.0];
            let label = truncate(label, SMALL, across * every as f64 - 4.0);
            scene.text(&label, at, SMALL, Anchor::Middle, palette.muted);
        }
        if index.is_multiple_of(grid.columns) {
            for (step, label) in
                self.y_labels.iter().enumerate().step_by((13.0 / down).ceil() as usize)
            {
                let at = [left - 6.0, top + (step as f64 + 0.5) * down];
                scene.text(
                    &truncate(label, SMALL, grid.labels - 6.0),
                    at,
                    SMALL,
                    Anchor::End,
                    palette.muted,
                );
            }
        }
    }

    fn draw_cells(&self, scene: &mut Scene, index: usize, panel: &Subplot, palette: &Palette) {
        let gap = if scene.cell_size.iter().all(|&side| side >= 10.0) { 0.75 } else { 0.0 };
        // Symbols may be larger than tiny cells, so they go over all of the fills.
        let mut over = Vec::new();
        for cell in &panel.cells {
            let [low, high] = scene.corners(index, cell);
            let area = Area { low, high }.inset(gap);
            let CellState::Value(value) = cell.state else {
                symbols::state(&mut scene.shapes, area, cell.state, palette);
                cell.hazard
                    .inspect(|severity| symbols::hazard(&mut over, area, *severity, palette));
                symbols::letters(&mut over, area, &cell.letters, palette);
                continue;
            };
            let fill = self.bar.colour(cell.level);
            let foreground = palette::legible_on(fill);
            scene.shapes.push(area.filled(fill));
            if area.width() >= 24.0 && area.height() >= 14.0 {
                let text = self.value_text(value);
                if text_width(&text, SMALL) + 4.0 <= area.width() {
                    scene.text(&text, area.centre(), SMALL, Anchor::Middle, foreground);
                }
            }
            if cell.counts.failures() > 0 {
                symbols::failures(&mut over, area, Some(cell.counts.failures()), palette);
            }
            symbols::rank(&mut over, area, cell.rank, foreground);
            cell.hazard.inspect(|severity| symbols::hazard(&mut over, area, *severity, palette));
            symbols::letters(&mut over, area, &cell.letters, palette);
        }
        scene.shapes.extend(over);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::analysis::figure::heatmap::Layout;
    use crate::report::{Case, CaseKey, Report};

    /// Each case is its parameters a, b and c, and its time.
    fn report_of(cases: impl Iterator<Item = ([i64; 3], f64)>) -> Report {
        let case = |([a, b, c], seconds): ([i64; 3], f64)| {
            Case::sampled(CaseKey::new("w", "").with("a", a).with("b", b).with("c", c), &[seconds])
        };
        Report { cases: cases.map(case).collect(), ..Report::default() }
    }

    #[test]
    fn a_hundred_thousand_cases_make_a_bounded_scene() {
        let report = report_of((0..100_000).map(|i| ([i, i * 7919 % 1000, i % 3], 1.0 + i as f64)));
        let heatmap = Heatmap::of_cases(&report.select_all(), &Layout::new("a", "b"));
        assert_eq!(heatmap.cells().map(|cell| cell.counts.total()).sum::<usize>(), 100_000);
        assert!(heatmap.notes[0].contains("1000 neighbouring values of a"), "{:?}", heatmap.notes);
        assert!(heatmap.scene(900.0, &palette::DARK).shapes.len() < 11_000);
    }

    proptest! {
        #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_pointer_finds_every_cell_inside_the_scene(
            places in prop::collection::btree_set((0..40_i64, 0..9_i64, 0..30_i64), 1..200),
            width in 320.0..1600.0,
        ) {
            let report = report_of(places.iter().map(|&(a, b, c)| ([a, b, c], (a * b) as f64)));
            let heatmap = Heatmap::of_cases(&report.select_all(), &Layout::new("a", "b").problem_facet("c"));
            let scene = heatmap.scene(width, &palette::LIGHT);
            for (index, panel) in heatmap.panels.iter().enumerate() {
                for cell in &panel.cells {
                    let [low, high] = scene.corners(index, cell);
                    prop_assert!(high[0] <= width + 0.01 && high[1] <= scene.height);
                    prop_assert!((0.0..=1.0).contains(&cell.level));
                    let centre = [0, 1].map(|axis| f64::midpoint(low[axis], high[axis]));
                    prop_assert_eq!(scene.cell_at(&heatmap, centre), Some((index, cell)));
                }
            }
        }
    }
}
