//! A sortable, filterable table that draws only the rows in view.

use std::sync::Arc;

use eframe::egui::{self, Align, Layout, RichText, Ui};
use egui_extras::{Column, TableBuilder};

use super::derived::Derived;
use super::widgets::{self, quiet_button, strong};
use super::{AppHandle, dialogs, theme};
use crate::analysis::table::{Cell, Table};
use crate::base::units;

const ROW_HEIGHT: f32 = 22.0;
const MAX_HEIGHT: f32 = 380.0;
/// The rows that are looked at to choose the columns' widths.
const ROWS_MEASURED: usize = 200;

/// Which rows are shown, and how.
#[derive(Clone, Default, PartialEq)]
struct RowQuery {
    filter: String,
    /// A column's name, and whether it descends.
    sort: Option<(String, bool)>,
}

/// Compares by identity, so that a rebuilt table is noticed without reading it.
#[derive(Clone)]
struct TableIdentity(Arc<Table>);

impl PartialEq for TableIdentity {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

struct QueryResult {
    rows: Vec<usize>,
    /// Each column's width, and whether it holds numbers.
    columns: Vec<(f32, bool)>,
}

impl RowQuery {
    /// A row passes if each word of the filter is in one of its cells.
    fn of(&self, table: &Table) -> QueryResult {
        let filter = self.filter.to_lowercase();
        let has = |cell: &Cell, word: &str| match cell {
            Cell::Exact(number) => word.parse() == Ok(*number),
            _ => cell.words().to_lowercase().contains(word),
        };
        let passes = |row: &usize| {
            filter
                .split_whitespace()
                .all(|word| table.rows[*row].cells.iter().any(|cell| has(cell, word)))
        };
        let mut rows: Vec<_> = (0..table.rows.len()).filter(passes).collect();
        if let Some((name, descending)) = &self.sort
            && let Some(column) = table.columns.iter().position(|column| column.name == *name)
        {
            rows.sort_by(|&a, &b| {
                let (a, b) = (&table.rows[a].cells[column], &table.rows[b].cells[column]);
                let both_filled = *a != Cell::Empty && *b != Cell::Empty;
                if *descending && both_filled { b.order(a) } else { a.order(b) }
            });
        }
        let measure = |(index, column): (usize, &crate::analysis::table::Column)| {
            let sample = table.rows.iter().step_by(table.rows.len().div_ceil(ROWS_MEASURED).max(1));
            let lengths = sample.map(|row| row.cells[index].display(column).chars().count());
            let longest = lengths.fold(column.label.chars().count() + 2, usize::max);
            ((longest as f32 * 7.0 + 4.0).min(440.0), table.is_numeric(index))
        };
        QueryResult { rows, columns: table.columns.iter().enumerate().map(measure).collect() }
    }
}

#[derive(Default)]
pub(crate) struct TableView {
    query: RowQuery,
    shown_rows: Derived<(TableIdentity, RowQuery), QueryResult>,
}

impl TableView {
    pub(crate) fn set_filter(&mut self, filter: &str) {
        filter.clone_into(&mut self.query.filter);
    }

    /// Draws the table as a card. Returns the id of the row that was clicked.
    pub(crate) fn show(
        &mut self,
        ui: &mut Ui,
        title: &str,
        table: &Arc<Table>,
        selected: Option<usize>,
        handle: &AppHandle,
    ) -> Option<usize> {
        let (source, wanted) = (Arc::clone(table), self.query.clone());
        let key = (TableIdentity(Arc::clone(table)), wanted.clone());
        let ((TableIdentity(table), _), shown_rows) =
            self.shown_rows.get(handle, key, || move || wanted.of(&source))?;
        widgets::card(ui, |ui| {
            // Inside the page's own scrolling, only the room down to the window's edge is offered.
            ui.set_max_height(MAX_HEIGHT + 6.0 * ROW_HEIGHT);
            widgets::title_row(ui, title, |ui| {
                for (format, extension) in [("Markdown", "md"), ("CSV", "csv")] {
                    if quiet_button(ui, format)
                        .on_hover_text(format!("Save the rows shown as {format}"))
                        .clicked()
                    {
                        let rows =
                            shown_rows.rows.iter().map(|&row| table.rows[row].clone()).collect();
                        let shown = Table { columns: table.columns.clone(), rows };
                        dialogs::save(
                            handle,
                            &format!("{}.{extension}", title.to_lowercase()),
                            move |path| shown.save(path),
                        );
                    }
                }
                ui.add(widgets::text_field(&mut self.query.filter, "Filter", 160.0))
                    .accessible_name(format!("Filter {title}"));
                let (shown, all) = (shown_rows.rows.len(), units::counted(table.rows.len(), "row"));
                ui.label(
                    RichText::new(if shown == table.rows.len() {
                        all
                    } else {
                        format!("{} of {all}", units::count(shown))
                    })
                    .small()
                    .weak(),
                );
            });
            let scroll = egui::ScrollArea::horizontal().id_salt(title);
            scroll
                .show(ui, |ui| grid(ui, title, table, shown_rows, &mut self.query.sort, selected))
                .inner
        })
    }
}

fn grid(
    ui: &mut Ui,
    title: &str,
    table: &Table,
    shown_rows: &QueryResult,
    sort: &mut Option<(String, bool)>,
    selected: Option<usize>,
) -> Option<usize> {
    ui.style_mut().interaction.selectable_labels = false;
    ui.spacing_mut().item_spacing = egui::vec2(14.0, 0.0);
    let needed = ROW_HEIGHT * shown_rows.rows.len() as f32;
    let mut builder =
        TableBuilder::new(ui).id_salt(title).striped(true).sense(egui::Sense::click());
    builder = builder.min_scrolled_height(needed.min(MAX_HEIGHT)).max_scroll_height(MAX_HEIGHT);
    for &(width, _) in &shown_rows.columns {
        builder = builder.column(Column::exact(width).clip(true));
    }
    let layout = |column: usize| match shown_rows.columns[column].1 {
        true => Layout::right_to_left(Align::Center),
        false => Layout::left_to_right(Align::Center),
    };
    let body = builder.header(ROW_HEIGHT + 4.0, |mut header| {
        for (index, column) in table.columns.iter().enumerate() {
            let descending = sort
                .as_ref()
                .filter(|(name, _)| *name == column.name)
                .map(|(_, descending)| *descending);
            let arrow = descending.map_or("", |descending| if descending { " ↓" } else { " ↑" });
            header.col(|ui| {
                let label =
                    egui::Button::new(strong(format!("{}{arrow}", column.label), 12.0).weak())
                        .frame(false);
                let button = ui.with_layout(layout(index), |ui| ui.add(label)).inner;
                if button.accessible_name(format!("Sort by {}", column.label)).clicked() {
                    *sort = (descending != Some(true))
                        .then(|| (column.name.clone(), descending.is_some()));
                    ui.ctx().request_repaint();
                }
            });
        }
    });
    let mut clicked = None;
    body.body(|body| {
        body.rows(ROW_HEIGHT, shown_rows.rows.len(), |mut line| {
            let row = &table.rows[shown_rows.rows[line.index()]];
            line.set_selected(selected == Some(row.id));
            for (index, (cell, column)) in row.cells.iter().zip(&table.columns).enumerate() {
                line.col(|ui| {
                    if *cell == Cell::Empty || !ui.is_rect_visible(ui.max_rect()) {
                        return;
                    }
                    let text = match cell {
                        Cell::Badge(word, colour_role) => {
                            strong(*word, 12.0).color(theme::colour_of(ui, *colour_role))
                        }
                        _ => RichText::new(cell.display(column)).size(12.5),
                    };
                    ui.with_layout(layout(index), |ui| ui.add(egui::Label::new(text).truncate()));
                });
            }
            if line.response().clicked() {
                clicked = Some(row.id);
            }
        });
    });
    clicked
}
