//! What a sweep shows: the best, the selector's loss, each tier's loss and the best all-rounder.

use indexmap::IndexMap;

use super::catalogue::{Geometry, Goal, Strategy, Tier};
use super::problem::Problem;
use super::trial::CHOICE;
use crate::figure::ranking::Ranking;
use crate::report::{Case, Selection};
use crate::units;
use crate::workloads::Side;

/// A choice of the selector's, and how it fared.
pub struct Choice {
    pub goal: Goal,
    pub geometry: Geometry,
    /// The index in the report of its own case.
    pub case: usize,
}

/// The entries of one problem on one side.
pub struct Standings<'a> {
    pub problem: Problem,
    /// The problem in words, with its mode where there are several.
    pub label: String,
    pub choices: Vec<Choice>,
    /// One case for each geometry: the catalogue's, or else the selector's.
    pub geometries: IndexMap<Geometry, (usize, &'a Case)>,
    pub ranking: Ranking<'a>,
    side: Side,
}

impl<'a> Standings<'a> {
    /// One for each problem. The cases are of one variant.
    pub fn of(cases: &Selection<'a>, side: Side) -> Vec<Self> {
        let mut groups = IndexMap::<Problem, Vec<_>>::new();
        for &(id, case) in &cases.cases {
            if let (Ok(problem), Ok(strategy)) =
                (Problem::of_key(&case.key), Strategy::of_key(&case.key))
            {
                groups.entry(problem).or_default().push((id, case, strategy));
            }
        }
        let modes_vary = groups.keys().any(|problem| problem.mode != groups.keys()[0].mode);
        let standings = |(problem, entries): (Problem, Vec<(usize, &'a Case, Strategy)>)| {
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
            Self { label: mode + &problem.name(), problem, choices, geometries, ranking, side }
        };
        groups.into_iter().map(standings).collect()
    }

    pub fn best(&self) -> Option<Geometry> {
        let best = self.ranking.best()?.id;
        self.geometries.iter().find(|(_, (id, _))| *id == best).map(|(geometry, _)| *geometry)
    }

    /// How many times longer than the best a geometry takes, if it is `ok`.
    pub fn factor(&self, geometry: Geometry) -> Option<f64> {
        Some(self.ranking.factor(self.geometries.get(&geometry)?.1.seconds()?))
    }

    pub fn choice_factor(&self, goal: Goal) -> Option<f64> {
        self.factor(self.choices.iter().find(|choice| choice.goal == goal)?.geometry)
    }

    /// The tiers smaller than the one that was swept, each with the factor of its best entry.
    pub fn smaller_tiers(&self) -> Vec<(Tier, f64)> {
        let is_chosen = |geometry| self.choices.iter().any(|choice| choice.geometry == geometry);
        let all = || self.geometries.keys().copied();
        let listed = all().filter(|&geometry| !is_chosen(geometry));
        let swept = listed.filter_map(|geometry| Tier::smallest_with(self.side, geometry)).max();
        let factor = |tier: Tier| {
            let held = || all().filter(move |&g| is_chosen(g) || tier.holds(self.side, g));
            // A few geometries that were run by name say nothing about a tier.
            let mut entries = tier.entries(self.side).into_iter();
            let is_whole = entries.all(|entry| match entry {
                Strategy::Fixed(geometry) => self.geometries.contains_key(&geometry),
                Strategy::Chosen(_) => true,
            });
            let least = held().filter_map(|geometry| self.factor(geometry)).reduce(f64::min);
            Some((tier, least.filter(|_| is_whole)?))
        };
        Tier::ALL.into_iter().filter(|&tier| Some(tier) < swept).filter_map(factor).collect()
    }

    /// The best, the selector's picks and the smaller tiers, in a sentence.
    pub fn summary(&self) -> Option<String> {
        let time = units::quantity(self.ranking.best()?.value, "s");
        let tied = match self.ranking.ties().count() {
            0 => String::new(),
            count => format!(", {count} tied"),
        };
        let best = format!("{}: best {} ({time}{tied})", self.label, self.best()?);
        let pick = |choice: &Choice| {
            let fared = match self.geometries[&choice.geometry].1.seconds() {
                Some(seconds) => format!(
                    "ranks {} of {} and loses {}",
                    self.ranking.rank(seconds),
                    self.ranking.order.len(),
                    loss(self.ranking.factor(seconds))
                ),
                None => "is not ok".to_owned(),
            };
            format!("{} ({}) {fared}", choice.goal.letter(), choice.geometry)
        };
        let tier = |(tier, factor): (Tier, f64)| {
            format!("the {} tier loses {}", tier.name(), loss(factor))
        };
        let clauses = std::iter::once(best)
            .chain(self.choices.iter().map(pick))
            .chain(self.smaller_tiers().into_iter().map(tier));
        Some(clauses.collect::<Vec<_>>().join("; ") + ".")
    }
}

/// A factor behind the best, as a percentage.
pub fn loss(factor: f64) -> String {
    units::quantity(((factor - 1.0) * 1000.0).round() / 1000.0, "%")
}

/// A geometry that is `ok` on every problem.
pub struct AllRounder {
    pub geometry: Geometry,
    /// The geometric mean of its factors behind each problem's best.
    pub mean: f64,
    pub range: [f64; 2],
}

/// Best first; empty unless several problems have rivals.
pub fn all_rounders(problems: &[Standings<'_>]) -> Vec<AllRounder> {
    let [first, _, ..] = problems else { return Vec::new() };
    let rate = |&geometry: &Geometry| {
        let factors: Vec<_> = problems.iter().map(|p| p.factor(geometry)).collect::<Option<_>>()?;
        let mean =
            (factors.iter().map(|factor| factor.ln()).sum::<f64>() / factors.len() as f64).exp();
        let range = [f64::min, f64::max].map(|pick| factors.iter().copied().fold(mean, pick));
        Some(AllRounder { geometry, mean, range })
    };
    let mut all: Vec<_> = first.geometries.keys().filter_map(rate).collect();
    all.sort_by(|a, b| a.mean.total_cmp(&b.mean));
    if all.len() > 1 { all } else { Vec::new() }
}

impl AllRounder {
    pub fn summary(&self) -> String {
        let [mean, worst] = [self.mean, self.range[1]].map(loss);
        format!(
            "{} is best across all problems (loses {mean} on average, {worst} at worst)",
            self.geometry
        )
    }
}
