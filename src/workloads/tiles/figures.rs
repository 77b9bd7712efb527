//! The sweep's figures and findings.

use indexmap::IndexMap;

use super::DECLARATION;
use super::geometry::{Goal, Strategy};
use super::rankings::{Loss, ProblemRanking, best_overall, overall_losses};
use crate::analysis::figure::heatmap::{Heatmap, Layout, Pick};
use crate::analysis::figure::ranking::tied_text;
use crate::analysis::figure::{Axis, Chart, ColourRole, Figure, Point, Scale, Series, Style};
use crate::base::units;
use crate::report::{Selection, Side};

const SIDES: [(&str, &str, Side); 2] = [("gpu", "GPU", Side::Gpu), ("cpu", "CPU", Side::Cpu)];
/// More problems than this get no heatmap or sentence of their own.
const MAX_DETAILED: usize = 8;
const MAX_OVERALL_SHOWN: usize = 12;

/// One variant's cases.
struct Sweep<'a> {
    variant: &'static str,
    name: &'static str,
    cases: Selection<'a>,
    problems: Vec<ProblemRanking<'a>>,
}

fn sweeps<'a>(cases: &Selection<'a>) -> [Sweep<'a>; 2] {
    SIDES.map(|(variant, name, side)| {
        let cases = cases.variant(variant);
        let is_software = side == Side::Gpu && cases.report.header.environment.software;
        let name = if is_software { "software adapter" } else { name };
        Sweep { variant, name, problems: ProblemRanking::of(&cases, side), cases }
    })
}

pub(crate) fn figures(cases: &Selection<'_>) -> Vec<Figure> {
    let sweeps = sweeps(cases);
    let mut figures: Vec<_> = sweeps.iter().filter_map(Sweep::overview).collect();
    figures.extend(bandwidth(&sweeps));
    for sweep in &sweeps {
        figures.extend(
            sweep.losses().into_iter().chain(sweep.overall_losses()).chain(sweep.details()),
        );
    }
    figures
}

pub(crate) fn findings(cases: &Selection<'_>) -> Vec<String> {
    sweeps(cases).iter().flat_map(Sweep::findings).collect()
}

impl Sweep<'_> {
    /// The parameters that vary among the cases, done or planned.
    fn varying(&self) -> Vec<String> {
        let planned = self.cases.report.header.planned.iter();
        let planned =
            planned.filter(|key| key.workload == super::ID && key.variant == self.variant);
        crate::analysis::figure::slice::varying(
            planned.chain(self.cases.iter().map(|case| &case.key)),
        )
    }

    fn varies(&self, name: &str) -> bool {
        self.varying().iter().any(|varying| varying == name)
    }

    fn heatmap(&self, mut layout: Layout, problems: &[ProblemRanking<'_>]) -> Heatmap {
        for ranked in problems {
            layout.picks.extend(ranked.choices.iter().map(|choice| Pick {
                letter: choice.goal.letter(),
                name: choice.goal.name().to_owned(),
                key: Strategy::Fixed(choice.geometry).key(ranked.problem.key(self.variant)),
                case: Some(choice.case),
            }));
        }
        let mut heatmap = Heatmap::of_cases(&self.cases, &layout);
        heatmap.notes.retain(|note| !note.starts_with("Best"));
        heatmap
            .notes
            .extend(problems.iter().take(MAX_DETAILED).filter_map(ProblemRanking::summary));
        heatmap
    }

    fn layout(&self) -> Layout {
        let mut layout = Layout::new("rows", "planes").fix("variant", self.variant);
        layout.aliases = vec!["strategy".to_owned(), "align_corners".to_owned()];
        layout.sizes = ["problem", "mode", "align_corners"].map(String::from).into();
        if self.varies("staging") { layout.facet("staging") } else { layout }
    }

    fn overview(&self) -> Option<Figure> {
        if !["planes", "rows"].iter().any(|name| self.varies(name)) {
            return None;
        }
        let apart: Vec<_> =
            ["mode", "problem"].into_iter().filter(|name| self.varies(name)).collect();
        let mut layout =
            apart.iter().fold(self.layout(), |layout, name| layout.problem_facet(name));
        if apart.is_empty() && self.varies("cols") {
            layout = layout.facet("cols");
        }
        let mut heatmap = self.heatmap(layout, &self.problems);
        heatmap.notes.extend(best_overall(&self.problems).map(|[_, full]| full));
        let mode = self.problems.first().filter(|_| !apart.contains(&"mode"));
        let mode = mode.map(|first| format!(", {}", first.problem.mode.name())).unwrap_or_default();
        let title = format!("Resize time by geometry on the {}{mode}", self.name);
        Figure::of_heatmap(&format!("{}-sweep", self.variant), &title, CAPTION, heatmap)
    }

    /// A heatmap for each problem, where the overview had to reduce `cols`.
    fn details(&self) -> Vec<Figure> {
        if !(2..=MAX_DETAILED).contains(&self.problems.len()) || !self.varies("cols") {
            return Vec::new();
        }
        let figure = |ranked: &ProblemRanking<'_>| {
            let mut layout = self.layout().facet("cols");
            layout.fixed.extend(ranked.problem.key(self.variant).params);
            let heatmap = self.heatmap(layout, std::slice::from_ref(ranked));
            let name = format!("{}-{}", self.variant, ranked.label.replace(' ', "-"));
            let title = format!("Resize time on the {} for {}", self.name, ranked.label);
            Figure::of_heatmap(&name, &title, CAPTION, heatmap)
        };
        self.problems.iter().filter_map(figure).collect()
    }

    fn losses(&self) -> Option<Figure> {
        self.problems.iter().any(|ranked| ranked.geometries.len() > 2).then_some(())?;
        let mut series = IndexMap::<String, Vec<Point>>::new();
        for (index, ranked) in self.problems.iter().enumerate() {
            let goals = Goal::ALL.into_iter();
            let goals =
                goals.filter_map(|goal| Some((goal.name().into(), ranked.choice_loss(goal)?)));
            let tiers = ranked.smaller_tiers().into_iter();
            let tiers =
                tiers.map(|(tier, loss)| (format!("best of the {} tier", tier.name()), loss));
            for (name, Loss { factor, .. }) in goals.chain(tiers) {
                series.entry(name).or_default().push(Point::new(factor - 1.0, index as f64));
            }
        }
        let problems = Axis::categories("", self.problems.iter().map(|ranked| &ranked.label));
        let mut chart =
            Chart::new(Axis::new("time lost to the sweep's best", "%", Scale::Linear), problems);
        let count = series.len() as f64;
        for (index, (name, mut points)) in series.into_iter().enumerate() {
            // Equal losses would hide each other.
            points
                .iter_mut()
                .for_each(|point| point.y += 0.1 * ((count - 1.0) / 2.0 - index as f64));
            chart.add(Series::new(&name, ColourRole::Series(index + 2), Style::Points, points));
        }
        chart
            .guides
            .push(crate::analysis::figure::Guide::Vertical { x: 0.0, label: "best".to_owned() });
        let title = format!("What the selector and smaller tiers lose on the {}", self.name);
        let caption = "The selector chooses with no timing; every tier includes its choices.";
        Figure::of_chart(&format!("{}-losses", self.variant), &title, caption, chart)
    }

    fn overall_losses(&self) -> Option<Figure> {
        let mut best = overall_losses(&self.problems);
        best.truncate(MAX_OVERALL_SHOWN);
        best.reverse();
        let names = Axis::categories("", best.iter().map(|entry| entry.geometry));
        let mut chart =
            Chart::new(Axis::new("time lost to each problem's best", "%", Scale::Linear), names);
        let points = |factor: fn(&super::rankings::OverallLoss) -> f64| {
            best.iter()
                .enumerate()
                .map(|(y, entry)| Point::new(factor(entry) - 1.0, y as f64))
                .collect()
        };
        let colour_role = ColourRole::of_variant(&DECLARATION, &self.cases, self.variant);
        chart.add(Series::new(
            "geometric mean",
            colour_role,
            Style::Points,
            points(|entry| entry.mean),
        ));
        chart.add(Series::new(
            "worst problem",
            ColourRole::Bad,
            Style::Points,
            points(|entry| entry.worst),
        ));
        let title = format!("One {} geometry for every problem", self.name);
        let caption = "The geometries that are ok on all problems and lose least, best at the top.";
        Figure::of_chart(&format!("{}-overall", self.variant), &title, caption, chart)
    }

    fn findings(&self) -> Vec<String> {
        let swept: Vec<_> = self.problems.iter().filter(|p| p.ranking.order.len() > 1).collect();
        let mut clauses = Vec::new();
        match &self.problems[..] {
            [only] => {
                clauses.extend(only.best().zip(only.ranking.best()).map(|(geometry, best)| {
                    let verb = if swept.is_empty() {
                        "takes".to_owned()
                    } else {
                        format!("is best{} at", only.so_far)
                    };
                    let (time, tied) =
                        (units::quantity(best.value, "s"), only.ranking.ties().count());
                    format!("{geometry} {verb} {time}{}", tied_text(tied))
                }))
            }
            all => clauses.extend(best_overall(all).map(|[name, _]| name)),
        }
        let within = if swept.len() > 1 { "at most " } else { "" };
        let worst = Loss::worst(swept.iter().map(|p| p.choice_loss(Goal::Throughput)));
        clauses.extend(worst.map(|worst| format!("the selector loses {within}{worst}")));
        let tiers: Vec<_> = swept.iter().map(|ranked| ranked.smaller_tiers()).collect();
        for tier in super::Tier::ALL {
            let losses = tiers.iter().map(|all| Some(all.iter().find(|(of, _)| *of == tier)?.1));
            clauses.extend(
                Loss::worst(losses).map(|worst| format!("tier {} {within}{worst}", tier.name())),
            );
        }
        let sentence =
            (!clauses.is_empty()).then(|| format!("{}: {}", self.name, clauses.join(", ")));
        sentence.into_iter().collect()
    }
}

const CAPTION: &str =
    "Planes are stacked in a workgroup, and each takes this many rows. Brighter is faster.";

fn bandwidth(sweeps: &[Sweep<'_>]) -> Option<Figure> {
    let mut labels = indexmap::IndexSet::new();
    let mut all = Vec::new();
    for sweep in sweeps {
        let point = |ranked: &ProblemRanking<'_>| {
            let best = ranked.ranking.best()?;
            let y = labels.insert_full(ranked.label.clone()).0 as f64;
            let note = Some(format!("{}, {}", ranked.best()?, units::quantity(best.value, "s")));
            Some(Point {
                case: Some(best.id),
                note,
                ..Point::new(best.case.metric("bandwidth")?, y)
            })
        };
        let points = sweep.problems.iter().filter_map(point).collect();
        let colour_role = ColourRole::of_variant(&DECLARATION, &sweep.cases, sweep.variant);
        all.push(Series::new(sweep.variant, colour_role, Style::Points, points));
    }
    let mut chart =
        Chart::new(Axis::new("bandwidth", "B/s", Scale::Log10), Axis::categories("", labels));
    all.into_iter().for_each(|series| chart.add(series));
    let caption = "The output and the input rows that it needs, over the best geometry's time.";
    Figure::of_chart("bandwidth", "Bandwidth of the best geometry", caption, chart)
}
