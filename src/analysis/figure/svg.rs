//! Draws a figure as SVG.

use std::fmt::Write;

use super::heatmap::{Scene, SceneShape};
use super::marks::{Mark, MarkShape, Position};
use super::palette::{Palette, Rgb};
use super::text::{FONT_NAME, text_width, truncate, wrap};
use super::{Body, Chart, Figure, Scale, Style};
use crate::report::Thumbnail;

const WIDTH: f64 = 960.0;
/// A heatmap, or a chart with a list of names, is as tall as it needs to be instead.
const HEIGHT: f64 = 560.0;
const MARGIN: f64 = 24.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

/// An SVG document being written. All text goes through [`Svg::text`], which escapes it.
pub(crate) struct Svg<'p> {
    body: String,
    size: [f64; 2],
    palette: &'p Palette,
}

fn hex([r, g, b]: Rgb) -> String {
    format!("#{r:02x}{g:02x}{b:02x}")
}

/// Text that XML takes literally. XML has no way to write most control characters.
fn escape(text: &str) -> String {
    let printable =
        text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    html_escape::encode_quoted_attribute(&printable).into_owned()
}

impl<'p> Svg<'p> {
    /// An empty page in the palette's surface colour.
    pub(crate) fn new(palette: &'p Palette, size: [f64; 2]) -> Self {
        Self { body: String::new(), size, palette }
    }

    /// The whole document.
    pub(crate) fn finish(self, title: &str) -> String {
        let Self { body, size: [width, height], palette } = self;
        let (title, ground) = (escape(title), hex(palette.surface));
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="{FONT_NAME}, sans-serif" role="img">
<title>{title}</title>
<rect width="{width}" height="{height}" fill="{ground}"/>
{body}</svg>
"#
        )
    }

    fn element(&mut self, element: std::fmt::Arguments<'_>) {
        // Writing to a string cannot fail.
        writeln!(self.body, "{element}").ok();
    }

    /// Text centred vertically on `at`.
    pub(crate) fn text(
        &mut self,
        text: &str,
        [x, y]: Position,
        size: f64,
        anchor: Anchor,
        colour: Rgb,
    ) {
        self.element(format_args!(
            r#"<text x="{x:.1}" y="{:.1}" font-size="{size}" text-anchor="{anchor}" fill="{}">{}</text>"#,
            y + 0.35 * size,
            hex(colour),
            escape(text),
        ));
    }

    /// Centred text that reads upwards.
    fn upright_text(&mut self, text: &str, [x, y]: Position, size: f64, colour: Rgb) {
        self.element(format_args!(r#"<g transform="rotate(-90 {x:.1} {y:.1})">"#));
        self.text(text, [x, y], size, Anchor::Middle, colour);
        self.element(format_args!("</g>"));
    }

    fn line(&mut self, through: &[Position], colour: Rgb, width: f64, opacity: f32, dashed: bool) {
        let dashes = if dashed { r#" stroke-dasharray="6 5""# } else { "" };
        self.element(format_args!(
            r#"<polyline points="{}" fill="none" stroke="{}" stroke-width="{width}" stroke-linejoin="round" opacity="{opacity}"{dashes}/>"#,
            points(through),
            hex(colour),
        ));
    }

    fn polygon(&mut self, corners: &[Position], colour: Rgb, opacity: f32) {
        let (corners, fill) = (points(corners), hex(colour));
        self.element(format_args!(
            r#"<polygon points="{corners}" fill="{fill}" opacity="{opacity}"/>"#
        ));
    }

    fn marker(&mut self, [x, y]: Position, form: usize, colour: Rgb, opacity: f32) {
        let (corners, radius, turn) =
            [(16, 3.6, 0.0), (4, 4.6, 0.125), (4, 4.8, 0.0), (3, 5.0, 0.0)][form];
        let corner = |index| {
            let angle = std::f64::consts::TAU * (f64::from(index) / f64::from(corners) + turn);
            [x + radius * angle.sin(), y - radius * angle.cos()]
        };
        self.polygon(&(0..corners).map(corner).collect::<Vec<_>>(), colour, opacity);
    }

    /// Returns the height that the legend ends at.
    fn legend(&mut self, chart: &Chart, top: f64) -> f64 {
        const MAX_ROWS: f64 = 4.0;
        let (mut x, mut y) = (MARGIN, top);
        for series in chart.series.iter().filter(|series| !series.name.is_empty()) {
            let name = truncate(&series.name, 13.0, 300.0);
            let width = 44.0 + text_width(&name, 13.0);
            if x + width > WIDTH - MARGIN {
                if y + 20.0 >= top + 20.0 * MAX_ROWS {
                    break;
                }
                (x, y) = (MARGIN, y + 20.0);
            }
            let (colour, opacity) =
                (self.palette.colour(series.colour_role), if series.faded { 0.4 } else { 1.0 });
            if series.style != Style::Points {
                let width = if series.style.is_bar() { 10.0 } else { 2.0 };
                self.line(
                    &[[x, y], [x + 22.0, y]],
                    colour,
                    width,
                    opacity,
                    series.style == Style::Dashed,
                );
            }
            if matches!(series.style, Style::Line | Style::Points) {
                self.marker([x + 11.0, y], series.colour_role.marker_form(), colour, opacity);
            }
            self.text(&name, [x + 28.0, y], 13.0, Anchor::Start, self.palette.text);
            x += width;
        }
        y + 20.0
    }

    fn chart(&mut self, chart: &Chart, top: f64) {
        let (marks, palette) = (chart.marks(), self.palette);
        let (low, high) = (marks.low, marks.high);
        let top = self.legend(chart, top);
        if let Scale::Categories(names) = &chart.y.scale {
            self.size[1] = top + 62.0 + (26.0 * names.len() as f64).clamp(140.0, 1200.0);
        }
        let (bottom, right) = (self.size[1] - 62.0, WIDTH - MARGIN);
        let y_ticks = chart.y.ticks(low[1], high[1], chart.y.max_ticks(bottom - top, 44.0, 16.0));
        let y_texts: Vec<_> =
            y_ticks.iter().map(|&tick| truncate(&chart.y.tick_text(tick), 12.0, 280.0)).collect();
        let left = 56.0 + y_texts.iter().map(|text| text_width(text, 12.0)).fold(0.0, f64::max);
        let x_at = |x: f64| left + (x - low[0]) / (high[0] - low[0]) * (right - left);
        let y_at = |y: f64| bottom - (y - low[1]) / (high[1] - low[1]) * (bottom - top);

        for (tick, text) in y_ticks.into_iter().map(y_at).zip(y_texts) {
            self.line(&[[left, tick], [right, tick]], palette.outline, 1.0, 0.6, false);
            self.text(&text, [left - 8.0, tick], 12.0, Anchor::End, palette.muted);
        }
        let x_ticks = chart.x.ticks(low[0], high[0], chart.x.max_ticks(right - left, 80.0, 40.0));
        for &tick in &x_ticks {
            let text = truncate(
                &chart.x.tick_text(tick),
                12.0,
                (right - left) / x_ticks.len() as f64 - 4.0,
            );
            self.line(&[[x_at(tick), top], [x_at(tick), bottom]], palette.outline, 1.0, 0.6, false);
            self.text(&text, [x_at(tick), bottom + 14.0], 12.0, Anchor::Middle, palette.muted);
        }
        self.line(&[[left, top], [left, bottom], [right, bottom]], palette.muted, 1.0, 0.7, false);
        self.text(
            &chart.x.label,
            [(left + right) / 2.0, bottom + 38.0],
            13.0,
            Anchor::Middle,
            palette.text,
        );
        self.upright_text(&chart.y.label, [MARGIN + 4.0, (top + bottom) / 2.0], 13.0, palette.text);

        for (dimension, at, label) in
            chart.guides.iter().filter_map(|guide| chart.place_guide(guide))
        {
            let (ends, text_at, anchor) = match dimension {
                0 if x_at(at) > (left + right) / 2.0 => (
                    [[x_at(at), top], [x_at(at), bottom]],
                    [x_at(at) - 6.0, top + 10.0],
                    Anchor::End,
                ),
                0 => (
                    [[x_at(at), top], [x_at(at), bottom]],
                    [x_at(at) + 6.0, top + 10.0],
                    Anchor::Start,
                ),
                _ => (
                    [[left, y_at(at)], [right, y_at(at)]],
                    [left + 6.0, y_at(at) - 10.0],
                    Anchor::Start,
                ),
            };
            self.line(&ends, palette.muted, 1.2, 1.0, true);
            self.text(label, text_at, 12.0, anchor, palette.muted);
        }
        for Mark { shape, colour_role, opacity, .. } in marks.marks {
            let colour = palette.colour(colour_role);
            let place = |at: Vec<Position>| {
                at.into_iter().map(|[x, y]| [x_at(x), y_at(y)]).collect::<Vec<_>>()
            };
            match shape {
                MarkShape::Line { through, dashed } => {
                    self.line(&place(through), colour, 2.0, opacity, dashed)
                }
                MarkShape::Fill(corners) => self.polygon(&place(corners), colour, opacity),
                MarkShape::Markers { at, form } => {
                    place(at).into_iter().for_each(|at| self.marker(at, form, colour, opacity));
                }
            }
        }
    }

    fn heatmap(&mut self, scene: Scene, top: f64) {
        self.element(format_args!(r#"<g transform="translate({MARGIN} {top})">"#));
        for shape in scene.shapes {
            match shape {
                SceneShape::Rectangle { low: [x, y], high, colour } => self.element(format_args!(
                    r#"<rect x="{x:.2}" y="{y:.2}" width="{:.2}" height="{:.2}" fill="{}" shape-rendering="crispEdges"/>"#,
                    high[0] - x,
                    high[1] - y,
                    hex(colour),
                )),
                SceneShape::Polygon { corners, colour } => self.polygon(&corners, colour, 1.0),
                SceneShape::Line { through, width, colour } => {
                    self.line(&through, colour, width, 1.0, false);
                }
                SceneShape::Text { text, at, size, anchor, colour } => {
                    self.text(&text, at, size, anchor, colour);
                }
                SceneShape::UprightText { text, at, size, colour } => {
                    self.upright_text(&text, at, size, colour);
                }
            }
        }
        self.element(format_args!("</g>"));
        self.size[1] = (top + scene.height + MARGIN / 2.0).ceil();
    }

    fn image(&mut self, picture: &Thumbnail, top: f64) {
        self.element(format_args!(
            r#"<image x="{MARGIN}" y="{top}" width="{}" height="{}" image-rendering="optimizeSpeed" href="data:image/png;base64,{}"/>"#,
            WIDTH - 2.0 * MARGIN,
            HEIGHT - top - MARGIN,
            escape(&picture.png_base64),
        ));
    }
}

fn points(positions: &[Position]) -> String {
    positions.iter().map(|[x, y]| format!("{x:.1},{y:.1}")).collect::<Vec<_>>().join(" ")
}

pub(crate) fn render(figure: &Figure, palette: &Palette) -> String {
    let mut svg = Svg::new(palette, [WIDTH, HEIGHT]);
    let room = WIDTH - 2.0 * MARGIN;
    svg.text(
        &truncate(&figure.title, 19.0, room),
        [MARGIN, 30.0],
        19.0,
        Anchor::Start,
        palette.text,
    );
    let mut top = 54.0;
    for line in wrap(&figure.caption, 12.5, room) {
        svg.text(&line, [MARGIN, top], 12.5, Anchor::Start, palette.muted);
        top += 18.0;
    }
    match &figure.body {
        Body::Chart(chart) => svg.chart(chart, top + 10.0),
        Body::Heatmap(heatmap) => svg.heatmap(heatmap.scene(room, palette), top + 2.0),
        Body::Image(picture) => svg.image(picture, top + 2.0),
    }
    svg.finish(&figure.title)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::figure::{export, of_report, palette};
    use crate::report::{Case, CaseKey, Report};

    #[test]
    fn names_from_files_stay_text() {
        let hostile = |i: i64| {
            CaseKey::new("w", "").with("<script>", i % 2).with("b", format!("</text>&{}", i / 2))
        };
        let cases = (0..4).map(|i| Case::sampled(hostile(i), &[1.0])).collect();
        let figures = of_report(&[], &Report { cases, ..Report::default() }, None);
        assert!(!figures.is_empty());
        for figure in figures {
            let drawn = render(&figure, &palette::LIGHT);
            assert!(!drawn.contains("<script") && drawn.contains("&lt;/text&gt;&amp;1"));
            export::rasterise(&drawn, 0.1).unwrap();
        }
    }
}
