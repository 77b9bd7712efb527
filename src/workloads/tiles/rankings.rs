//! What a sweep shows: the best, the selector's loss, each tier's loss and the best geometry overall.

use indexmap::IndexMap;

use super::geometry::{Geometry, Goal, Strategy, Tier};
use super::problem::Problem;
use super::trial::CHOICE;
use crate::analysis::figure::ranking::{Ranking, is_tie, tied_text};
use crate::analysis::noise::{Noise, Scope, Time};
use crate::base::units;
use crate::report::{Case, Selection, Side};

/// A choice of the selector's, and its case.
pub(crate) struct Choice {
    pub goal: Goal,
    pub geometry: Geometry,
    /// The index in the report of its own case.
    pub case: usize,
}

/// The entries of one problem on one side.
pub(crate) struct ProblemRanking<'a> {
    pub problem: Problem,
    /// The problem in words, with its mode where there are several.
    pub label: String,
    pub choices: Vec<Choice>,
    /// One case for each geometry: the fixed one's, or else the selector's.
    pub geometries: IndexMap<Geometry, (usize, &'a Case)>,
    pub ranking: Ranking<'a>,
    side: Side,
    /// " so far", while the run has more to measure.
    pub so_far: &'static str,
}

impl<'a> ProblemRanking<'a> {
    /// One for each problem. The cases are of one variant.
    pub(crate) fn of(cases: &Selection<'a>, side: Side) -> Vec<Self> {
        let mut groups = IndexMap::<Problem, Vec<_>>::new();
        for &(id, case) in &cases.cases {
            if let (Ok(problem), Ok(strategy)) =
                (Problem::of_key(&case.key), Strategy::of_key(&case.key))
            {
                groups.entry(problem).or_default().push((id, case, strategy));
            }
        }
        let so_far = if cases.has_pending() { " so far" } else { "" };
        let modes_vary = groups.keys().any(|problem| problem.mode != groups.keys()[0].mode);
        let ranked = |(problem, entries): (Problem, Vec<(usize, &'a Case, Strategy)>)| {
            let (mut choices, mut geometries) = (Vec::new(), IndexMap::new());
            for (id, case, strategy) in entries {
                let chosen = case.detail::<String>(CHOICE).and_then(|id| id.parse().ok());
                match (strategy, chosen) {
                    (Strategy::Fixed(geometry), _) => drop(geometries.insert(geometry, (id, case))),
                    (Strategy::Chosen(goal), Some(Strategy::Fixed(geometry))) => {
                        geometries.entry(geometry).or_insert((id, case));
                        choices.push(Choice { goal, geometry, case: id });
                    }
                    _ => {}
                }
            }
            let ranking =
                Ranking::of(geometries.values().copied(), &cases.report.metric("seconds"));
            let mode = if modes_vary { format!("{} ", problem.mode.name()) } else { String::new() };
            Self {
                label: mode + &problem.name(),
                problem,
                choices,
                geometries,
                ranking,
                side,
                so_far,
            }
        };
        groups.into_iter().map(ranked).collect()
    }

    pub(crate) fn best(&self) -> Option<Geometry> {
        let best = self.ranking.best()?.id;
        self.geometries.iter().find(|(_, (id, _))| *id == best).map(|(geometry, _)| *geometry)
    }

    /// How far a geometry is behind the best, if it is `ok`.
    pub(crate) fn loss(&self, geometry: Geometry) -> Option<Loss> {
        let &(id, case) = self.geometries.get(&geometry)?;
        let is_best = self.ranking.best()?.id == id;
        Some(Loss {
            factor: self.ranking.factor(case.seconds()?),
            is_clear: !is_best && self.ranking.ties().all(|tie| tie.id != id),
        })
    }

    pub(crate) fn choice_loss(&self, goal: Goal) -> Option<Loss> {
        self.loss(self.choices.iter().find(|choice| choice.goal == goal)?.geometry)
    }

    /// The tiers smaller than the one that was swept, each with the loss of its best entry.
    pub(crate) fn smaller_tiers(&self) -> Vec<(Tier, Loss)> {
        let is_chosen = |geometry| self.choices.iter().any(|choice| choice.geometry == geometry);
        let all = || self.geometries.keys().copied();
        let listed = all().filter(|&geometry| !is_chosen(geometry));
        let swept = listed.filter_map(|geometry| Tier::smallest_with(self.side, geometry)).max();
        let loss = |tier: Tier| {
            let held = || all().filter(move |&g| is_chosen(g) || tier.holds(self.side, g));
            // A few geometries that were run by name say nothing about a tier.
            let mut entries = tier.entries(self.side).into_iter();
            let is_whole = entries.all(|entry| match entry {
                Strategy::Fixed(geometry) => self.geometries.contains_key(&geometry),
                Strategy::Chosen(_) => true,
            });
            let least = held()
                .filter_map(|geometry| self.loss(geometry))
                .min_by(|a, b| a.factor.total_cmp(&b.factor));
            Some((tier, least.filter(|_| is_whole)?))
        };
        Tier::ALL.into_iter().filter(|&tier| Some(tier) < swept).filter_map(loss).collect()
    }

    /// The best, the selector's picks and the smaller tiers, in a sentence.
    pub(crate) fn summary(&self) -> Option<String> {
        let time = units::quantity(self.ranking.best()?.value, "s");
        let (label, tied) = (&self.label, tied_text(self.ranking.ties().count()));
        let best = format!("{label}: best{} {} ({time}{tied})", self.so_far, self.best()?);
        let pick = |choice: &Choice| {
            let seconds = self.geometries[&choice.geometry].1.seconds();
            let outcome = match seconds.zip(self.loss(choice.geometry)) {
                Some((seconds, loss)) => {
                    let (rank, all) = (self.ranking.rank(seconds), self.ranking.order.len());
                    format!("ranks {rank} of {all} and loses {loss}")
                }
                None => "is not ok".to_owned(),
            };
            format!("{} ({}) {outcome}", choice.goal.letter(), choice.geometry)
        };
        let tier = |(tier, loss): (Tier, Loss)| format!("the {} tier loses {loss}", tier.name());
        let clauses = std::iter::once(best)
            .chain(self.choices.iter().map(pick))
            .chain(self.smaller_tiers().into_iter().map(tier));
        Some(clauses.collect::<Vec<_>>().join("; ") + ".")
    }
}

/// How far something is behind the best.
#[derive(Clone, Copy)]
pub(crate) struct Loss {
    /// Its time over the best's.
    pub factor: f64,
    /// Whether that is beyond the noise.
    is_clear: bool,
}

impl Loss {
    /// The greatest, unless one is unknown.
    pub(crate) fn worst(losses: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let worse = |a: Self, b: Self| Self {
            factor: a.factor.max(b.factor),
            is_clear: a.is_clear || b.is_clear,
        };
        losses.collect::<Option<Vec<_>>>()?.into_iter().reduce(worse)
    }
}

impl std::fmt::Display for Loss {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let noise = if self.is_clear || self.factor == 1.0 { "" } else { " (within noise)" };
        write!(f, "{}{noise}", percentage(self.factor))
    }
}

/// A factor behind the best, as a percentage.
fn percentage(factor: f64) -> String {
    units::quantity(((factor - 1.0) * 1000.0).round() / 1000.0, "%")
}

/// A geometry that is `ok` on every problem.
pub(crate) struct OverallLoss {
    pub geometry: Geometry,
    /// The geometric mean of its factors behind each problem's best.
    pub mean: f64,
    pub worst: f64,
    /// Of `mean`.
    noise: Noise,
}

/// Best first; empty unless several problems have alternatives.
pub(crate) fn overall_losses(problems: &[ProblemRanking<'_>]) -> Vec<OverallLoss> {
    let [first, _, ..] = problems else { return Vec::new() };
    let rate = |&geometry: &Geometry| {
        let times = |p: &ProblemRanking<'_>| {
            let (_, case) = p.geometries.get(&geometry)?;
            let noise = Noise::of(case, Time::Headline, Scope::WithinRun);
            Some((p.ranking.factor(case.seconds()?), noise))
        };
        let (factors, noises): (Vec<_>, Vec<_>) =
            problems.iter().map(times).collect::<Option<_>>()?;
        let count = factors.len() as f64;
        Some(OverallLoss {
            geometry,
            mean: (factors.iter().map(|factor| factor.ln()).sum::<f64>() / count).exp(),
            worst: factors.into_iter().fold(1.0, f64::max),
            noise: Noise::of_mean(&noises),
        })
    };
    let mut all: Vec<_> = first.geometries.keys().filter_map(rate).collect();
    all.sort_by(|a, b| a.mean.total_cmp(&b.mean));
    if all.len() > 1 { all } else { Vec::new() }
}

/// The best geometry overall in words, without and with what it loses.
pub(crate) fn best_overall(problems: &[ProblemRanking<'_>]) -> Option<[String; 2]> {
    let all = overall_losses(problems);
    let (best, alternatives) = all.split_first()?;
    let is_tied = |alternative: &&OverallLoss| {
        is_tie(alternative.mean / best.mean, [best.noise, alternative.noise])
    };
    let tied = tied_text(alternatives.iter().filter(is_tied).count());
    let (geometry, so_far, count) = (best.geometry, problems[0].so_far, problems.len());
    let name =
        |problems: &str| format!("{geometry} is best{so_far} across {problems} problems{tied}");
    let [mean, worst] = [best.mean, best.worst].map(percentage);
    let full = format!("{} (loses {mean} on average, {worst} at worst).", name("all"));
    Some([name(&count.to_string()), full])
}
