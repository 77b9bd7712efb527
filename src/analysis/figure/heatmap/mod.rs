//! A metric over two parameters, for any report.
//!
//! ```text
//! let layout = Layout::new("tile_m", "tile_n").facet("tile_k").fix("operation", "matmul");
//! Figure::of_heatmap("tiles", "Tile sizes", "Brighter is faster.", Heatmap::of_cases(cases, &layout))
//! ```

mod build;
mod colour;
mod grid;
mod legend;
mod notes;
mod scene;
mod symbols;

use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use colour::ColourBar;
pub(crate) use scene::{Scene, SceneShape};

pub use super::slice::Reduce;
pub(crate) use super::slice::StatusCounts;
use super::slice::value_of;
use crate::base::units;
use crate::report::{Better, Case, CaseKey, Metric, Severity, Value};

/// What a heatmap shows. Any parameter that it does not name is reduced.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub x: String,
    pub y: String,
    /// Each combination of these parameters' values gets a panel.
    pub facets: Vec<String>,
    /// How many of the first facets name different problems, each with its own best.
    pub problem_facets: usize,
    pub metric: String,
    /// Only cases with these values are shown. Unlike a filtered selection, this also narrows the
    /// pending cases and the baseline.
    pub fixed: Vec<(String, Value)>,
    pub reduce: Reduce,
    /// Parameters that only restate others, such as an id, and so are never mentioned.
    pub aliases: Vec<String>,
    /// Parameters that change how much work a case is. Times are never ranked across them.
    pub sizes: Vec<String>,
    pub picks: Vec<Pick>,
}

/// A choice to mark with a letter, such as a selector's.
#[derive(Clone, Debug, PartialEq)]
pub struct Pick {
    pub letter: char,
    pub name: String,
    /// Names the cell.
    pub key: CaseKey,
    /// A case that measured this choice under another key. It fills the cell if no other does.
    pub case: Option<usize>,
}

impl Layout {
    /// The best time in each cell.
    pub fn new(x: &str, y: &str) -> Self {
        Self {
            x: x.to_owned(),
            y: y.to_owned(),
            facets: Vec::new(),
            problem_facets: 0,
            metric: "seconds".to_owned(),
            fixed: Vec::new(),
            reduce: Reduce::Best,
            aliases: Vec::new(),
            sizes: Vec::new(),
            picks: Vec::new(),
        }
    }

    /// Adds panels whose cases compete with those of the others.
    pub fn facet(mut self, name: &str) -> Self {
        self.facets.push(name.to_owned());
        self
    }

    /// Adds panels that are ranked and coloured apart, such as one for each size.
    pub fn problem_facet(mut self, name: &str) -> Self {
        self.facets.insert(self.problem_facets, name.to_owned());
        self.problem_facets += 1;
        self
    }

    pub(crate) fn metric(mut self, name: &str) -> Self {
        name.clone_into(&mut self.metric);
        self
    }

    pub fn fix(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.fixed.push((name.to_owned(), value.into()));
        self
    }

    /// Whether the parameter is an axis or a facet.
    pub(crate) fn places(&self, name: &str) -> bool {
        [&self.x, &self.y].into_iter().chain(&self.facets).any(|placed| placed == name)
    }

    /// Whether the parameter is accounted for, so that nothing is reduced over it.
    pub(crate) fn uses(&self, name: &str) -> bool {
        let fixed = self.fixed.iter().map(|(fixed, _)| fixed);
        self.places(name) || fixed.chain(&self.aliases).any(|used| used == name)
    }

    /// Whether one of the cases can be called the best: a time is no better for being of less work.
    fn can_rank(&self, cases: &[(usize, &Case)], metric: &Metric) -> bool {
        let is_fixed = |name: &String| {
            cases
                .windows(2)
                .all(|pair| value_of(&pair[0].1.key, name) == value_of(&pair[1].1.key, name))
        };
        metric.better != Better::Neither && (metric.unit != "s" || self.sizes.iter().all(is_fixed))
    }

    /// Whether the case has the fixed values.
    pub(crate) fn keeps(&self, key: &CaseKey) -> bool {
        self.fixed.iter().all(|(name, value)| value_of(key, name).as_deref() == Some(value))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Heatmap {
    pub layout: Layout,
    pub metric: Metric,
    pub x_labels: Vec<String>,
    pub y_labels: Vec<String>,
    pub panels: Vec<Subplot>,
    pub bar: ColourBar,
    /// Sentences under the panels: the rule of reduction, the best, and what a workload adds.
    pub notes: Vec<String>,
    /// The cases shown, by their index in the report.
    members: Vec<usize>,
    build_id: BuildId,
}

/// Tells one built heatmap from another without looking at its cells. It is no part of equality.
#[derive(Clone, Copy, Debug)]
struct BuildId(u64);

impl BuildId {
    fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl PartialEq for BuildId {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subplot {
    pub title: String,
    /// In order of `y`, then `x`. A place that no case has is left out.
    pub cells: Vec<HeatmapCell>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellState {
    /// The metric, or its ratio to the baseline's.
    Value(f64),
    Pending,
    Skipped,
    Failed,
    Wrong,
    /// Its cases are `ok`, but lack the metric or a counterpart in the baseline.
    Blank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    Best,
    Tied,
    Behind,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HeatmapCell {
    pub x: usize,
    pub y: usize,
    pub state: CellState,
    /// Its place along the colour bar, from 0 to 1.
    pub level: f64,
    pub rank: Rank,
    /// The letters of the picks that fall here.
    pub letters: String,
    pub counts: StatusCounts,
    /// The worst that the hazard check found in its cases.
    pub hazard: Option<Severity>,
    /// The index in the report of the case that a click opens.
    pub case: Option<usize>,
    /// More lines for the read-out: the rank, the reduced parameters, or why there is no value.
    pub detail: String,
}

impl Heatmap {
    /// The same for its clones and for no other, so that a view can keep its scene.
    pub(crate) fn identity(&self) -> u64 {
        self.build_id.0
    }

    pub fn cells(&self) -> impl Iterator<Item = &HeatmapCell> {
        self.panels.iter().flat_map(|panel| &panel.cells)
    }

    pub(crate) fn value_text(&self, value: f64) -> String {
        units::quantity(value, if self.bar.is_ratio() { "x" } else { &self.metric.unit })
    }

    /// What the pointer says over a cell.
    pub fn read_out(&self, panel: &Subplot, cell: &HeatmapCell) -> String {
        let Layout { x, y, picks, .. } = &self.layout;
        let mut lines = vec![
            panel.title.clone(),
            format!("{x} = {}, {y} = {}", self.x_labels[cell.x], self.y_labels[cell.y]),
            match cell.state {
                CellState::Value(value) => {
                    format!("{}: {}", self.metric.label, self.value_text(value))
                }
                state => self.state_name(state).to_owned(),
            },
            cell.detail.clone(),
        ];
        lines.extend((cell.counts.total() > 1).then(|| cell.counts.text()));
        let name = |letter| Some(picks.iter().find(|pick| pick.letter == letter)?.name.clone());
        lines.extend(cell.letters.chars().filter_map(name));
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }

    fn state_name(&self, state: CellState) -> &'static str {
        match state {
            CellState::Value(_) => "ok",
            CellState::Pending => "pending",
            CellState::Skipped => "skipped",
            CellState::Failed => "failed",
            CellState::Wrong => "wrong",
            CellState::Blank if self.bar.is_ratio() => "no value in both runs",
            CellState::Blank => "no value",
        }
    }
}
