//! A heatmap of plain numbers, with no cases behind them.

use super::{
    BuildId, CellState, ColourBar, Heatmap, HeatmapCell, Layout, Rank, StatusCounts, Subplot,
};
use crate::report::Metric;

impl Heatmap {
    /// Each axis is a name and its labels; `rows[y][x]` is a cell's value.
    pub(crate) fn of_grid(
        (x_name, x_labels): (&str, Vec<String>),
        (y_name, y_labels): (&str, Vec<String>),
        metric: Metric,
        rows: &[Vec<f64>],
    ) -> Self {
        let cell = |x, y, value: f64| HeatmapCell {
            hazard: None,
            x,
            y,
            state: if value.is_finite() { CellState::Value(value) } else { CellState::Blank },
            level: value,
            rank: Rank::Behind,
            letters: String::new(),
            counts: StatusCounts::default(),
            case: None,
            detail: String::new(),
        };
        let mut cells = Vec::new();
        for (y, row) in rows.iter().take(y_labels.len()).enumerate() {
            let values = row.iter().take(x_labels.len()).enumerate();
            cells.extend(values.map(|(x, &value)| cell(x, y, value)));
        }
        let mut panels = vec![Subplot { title: String::new(), cells }];
        Self {
            layout: Layout::new(x_name, y_name).metric(&metric.name),
            bar: ColourBar::fit(&mut panels, &metric, false, false),
            metric,
            x_labels,
            y_labels,
            panels,
            notes: Vec::new(),
            members: Vec::new(),
            build_id: BuildId::fresh(),
        }
    }
}
