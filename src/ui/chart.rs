//! Draws a chart with egui_plot, with a read-out and a click for each point.

use eframe::egui::{self, Align2, Color32, RichText, Stroke, Ui};
use egui_plot::{AxisHints, GridInput, GridMark, LineStyle, MarkerShape, Plot, PlotPoint, PlotUi};

use super::theme::{self, colour, palette};
use crate::analysis::figure::marks::{MARKER_FORMS, MarkShape, Marks, Target};
use crate::analysis::figure::text::truncate;
use crate::analysis::figure::{Axis, Chart, Series, Style};

const MARKERS: [MarkerShape; MARKER_FORMS] =
    [MarkerShape::Circle, MarkerShape::Square, MarkerShape::Diamond, MarkerShape::Up];
const REACH: f32 = 28.0;

/// Draws the legend and the plot in `height`. Returns the case whose point was clicked.
pub(crate) fn show(
    ui: &mut Ui,
    chart: &Chart,
    marks: &Marks,
    height: f32,
    selected: Option<usize>,
) -> Option<usize> {
    let top = ui.cursor().top();
    let hidden = legend(ui, chart);
    let height = (height - (ui.cursor().top() - top)).max(height * 0.6);
    let (width, tick_colour) = (ui.available_width(), colour(palette(ui).muted));
    let hints = |hints: AxisHints<'static>, axis: &Axis| {
        let axis = axis.clone();
        let hints = hints
            .label(RichText::new(&axis.label).small())
            .label_spacing(1.0..=2.0)
            .tick_label_color(tick_colour);
        hints
            .tick_label_font(egui::FontId::proportional(11.0))
            .formatter(move |mark, _| truncate(&axis.tick_text(mark.value), 11.0, 190.0))
    };
    let ticks = |axis: &Axis, most: usize| {
        let axis = axis.clone();
        move |GridInput { bounds: (low, high), .. }| {
            let mark = |value| GridMark { value, step_size: (high - low) / 4.0 };
            axis.ticks(low, high, most).into_iter().map(mark).collect()
        }
    };
    let plot = Plot::new("chart")
        .height(height)
        .include_x(marks.low[0])
        .include_x(marks.high[0])
        .include_y(marks.low[1])
        .include_y(marks.high[1])
        .set_margin_fraction(egui::Vec2::ZERO)
        .custom_x_axes(vec![hints(AxisHints::new_x(), &chart.x)])
        .custom_y_axes(vec![hints(AxisHints::new_y(), &chart.y).min_thickness(44.0)])
        .x_grid_spacer(ticks(&chart.x, chart.x.max_ticks(f64::from(width - 70.0), 70.0, 60.0)))
        .y_grid_spacer(ticks(&chart.y, chart.y.max_ticks(f64::from(height - 40.0), 30.0, 14.0)))
        .grid_spacing(1.0..=2.0)
        .grid_color(colour(palette(ui).outline))
        .show_background(false)
        .show_x(false)
        .show_y(false)
        .allow_scroll(false);
    let palette = palette(ui);
    let shown = plot.show(ui, |plot| {
        guides(plot, chart, marks, tick_colour);
        for mark in
            marks.marks.iter().filter(|mark| !hidden.contains(&chart.series[mark.series].name))
        {
            draw(
                plot,
                &mark.shape,
                colour(palette.colour(mark.colour_role)).gamma_multiply(mark.opacity),
            );
        }
    });

    let response =
        shown.response.accessible_name(format!("{} against {}", chart.y.label, chart.x.label));
    let on_screen =
        |target: &Target| shown.transform.position_from_point(&PlotPoint::from(target.at));
    // A faded point belongs to the baseline, whose case indices mean nothing here.
    let case_of = |target: &Target| {
        let series = &chart.series[target.series];
        series.points[target.point].case.filter(|_| !series.faded)
    };
    let targets = || {
        marks.targets.iter().filter(|target| !hidden.contains(&chart.series[target.series].name))
    };
    let hovered = response.hover_pos().and_then(|pointer| {
        let distances = targets().map(|target| (on_screen(target).distance(pointer), target));
        distances
            .filter(|(distance, _)| *distance < REACH)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, target)| target)
    });
    let painter = ui.painter_at(*shown.transform.frame());
    for target in
        targets().filter(|target| selected.is_some() && case_of(target) == selected).chain(hovered)
    {
        painter.circle_stroke(on_screen(target), 7.0, Stroke::new(1.5, colour(palette.text)));
    }
    let hovered = hovered?;
    response
        .on_hover_text_at_pointer(chart.read_out(hovered))
        .clicked()
        .then(|| case_of(hovered))?
}

fn draw(plot: &mut PlotUi<'_>, shape: &MarkShape, colour: Color32) {
    match shape {
        MarkShape::Line { through, dashed } => {
            let style = if *dashed { LineStyle::dashed_dense() } else { LineStyle::Solid };
            // As a band, a steep line is drawn as a wedge.
            let line = egui_plot::Line::new("", through.clone()).allow_band(false);
            plot.line(line.color(colour).width(1.8).style(style));
        }
        MarkShape::Fill(corners) => {
            plot.polygon(
                egui_plot::Polygon::new("", corners.clone())
                    .fill_color(colour)
                    .stroke(Stroke::new(0.0, colour)),
            );
        }
        MarkShape::Markers { at, form } => {
            let radius = if *form == 0 { 3.0 } else { 3.9 };
            plot.points(
                egui_plot::Points::new("", at.clone())
                    .color(colour)
                    .shape(MARKERS[*form])
                    .radius(radius),
            );
        }
    }
}

fn guides(plot: &mut PlotUi<'_>, chart: &Chart, marks: &Marks, colour: Color32) {
    for (dimension, at, label) in chart.guides.iter().filter_map(|guide| chart.place_guide(guide)) {
        let (place, anchor) = if dimension == 0 {
            plot.vline(
                egui_plot::VLine::new("", at).color(colour).style(LineStyle::dashed_loose()),
            );
            let on_the_right = at > (marks.low[0] + marks.high[0]) / 2.0;
            ([at, marks.high[1]], if on_the_right { Align2::RIGHT_TOP } else { Align2::LEFT_TOP })
        } else {
            plot.hline(
                egui_plot::HLine::new("", at).color(colour).style(LineStyle::dashed_loose()),
            );
            let near_the_top = at > marks.high[1] - 0.1 * (marks.high[1] - marks.low[1]);
            ([marks.low[0], at], if near_the_top { Align2::LEFT_TOP } else { Align2::LEFT_BOTTOM })
        };
        let text = RichText::new(format!("  {label}  ")).small().color(colour);
        plot.text(egui_plot::Text::new("", place.into(), text).anchor(anchor));
    }
}

/// A click on an entry hides its series. Returns the hidden names.
fn legend(ui: &mut Ui, chart: &Chart) -> Vec<String> {
    let id = ui.scope_id().with("hidden series");
    let mut hidden: Vec<String> = ui.data(|data| data.get_temp(id)).unwrap_or_default();
    let named: Vec<_> = chart.series.iter().filter(|series| !series.name.is_empty()).collect();
    if named.is_empty() {
        return hidden;
    }
    ui.scope(|ui| {
        ui.spacing_mut().interact_size.y = 16.0;
        ui.spacing_mut().item_spacing = egui::vec2(12.0, 2.0);
        ui.horizontal_wrapped(|ui| {
            for series in named {
                let was_hidden = hidden.contains(&series.name);
                if legend_entry(ui, series, was_hidden).clicked() {
                    hidden.retain(|name| *name != series.name);
                    hidden.extend((!was_hidden).then(|| series.name.clone()));
                }
            }
        });
    });
    ui.data_mut(|data| data.insert_temp(id, hidden.clone()));
    hidden
}

fn legend_entry(ui: &mut Ui, series: &Series, hidden: bool) -> egui::Response {
    let text_colour = ui.visuals().text_color().gamma_multiply(if hidden { 0.35 } else { 1.0 });
    let name = truncate(&series.name, 11.5, 260.0);
    let text = ui.painter().layout_no_wrap(name, egui::FontId::proportional(11.5), text_colour);
    let (rect, response) =
        ui.allocate_exact_size(egui::vec2(23.0 + text.size().x, 16.0), egui::Sense::click());
    response.widget_info(|| {
        egui::WidgetInfo::selected(
            egui::Role::CheckBox,
            true,
            !hidden,
            format!("Series {}", series.name),
        )
    });
    let tint = theme::colour_of(ui, series.colour_role).gamma_multiply(if hidden || series.faded {
        0.4
    } else {
        1.0
    });
    let ends = [0.0, 18.0].map(|x| rect.left_center() + egui::vec2(x, 0.0));
    let painter = ui.painter();
    match series.style {
        Style::Dashed => {
            painter.extend(egui::Shape::dashed_line(&ends, Stroke::new(2.0, tint), 4.0, 3.0))
        }
        Style::Points => drop(painter.circle_filled(ends[0].lerp(ends[1], 0.5), 3.5, tint)),
        style => drop(
            painter.line_segment(ends, Stroke::new(if style.is_bar() { 9.0 } else { 2.5 }, tint)),
        ),
    }
    painter.galley(rect.left_center() + egui::vec2(23.0, -text.size().y / 2.0), text, text_colour);
    response.on_hover_text("Click to hide or show")
}
