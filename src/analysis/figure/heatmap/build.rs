//! Sorts cases into panels and cells.

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;

use super::{
    BuildId, CellState, ColourBar, Heatmap, HeatmapCell, Layout, Pick, Rank, StatusCounts, Subplot,
    notes,
};
use crate::analysis::figure::ranking::Ranking;
use crate::analysis::figure::slice::{Steps, measured, setting_text, value_of};
use crate::base::units;
use crate::report::{Case, CaseKey, Hazard, HazardKind, Metric, Selection, Status};

const MAX_PANELS: usize = 24;
/// Past about this many cells, neighbouring values share one, so that drawing stays quick.
const MAX_CELLS: usize = 10_000;

/// A case, done or pending, or just the place of a pick.
#[derive(Clone, Copy)]
struct Entry<'a> {
    key: &'a CaseKey,
    case: Option<(usize, &'a Case)>,
    /// The same case in the baseline.
    before: Option<&'a Case>,
    letter: Option<char>,
}

impl<'a> Entry<'a> {
    fn new(key: &'a CaseKey, case: Option<(usize, &'a Case)>) -> Self {
        Self { key, case, before: None, letter: None }
    }

    fn is_counted(&self) -> bool {
        self.case.is_some() || self.letter.is_none()
    }

    fn status(&self) -> Option<Status> {
        self.case.map(|(_, case)| case.status)
    }
}

/// The alternatives of one problem.
struct ProblemGroup<'a> {
    ranking: Ranking<'a>,
    tied: HashSet<usize>,
    has_best: bool,
}

impl Layout {
    pub(super) fn shows(&self, key: &CaseKey) -> bool {
        self.keeps(key) && [&self.x, &self.y].iter().all(|name| value_of(key, name).is_some())
    }

    /// The names of the key's problem, or of its panel.
    pub(crate) fn title(&self, key: &CaseKey, facets: usize) -> String {
        let setting = |name: &String| Some(setting_text(name, &*value_of(key, name)?));
        self.facets[..facets].iter().filter_map(setting).collect::<Vec<_>>().join(" · ")
    }
}

impl Heatmap {
    /// The cases that have both axes' parameters and the fixed values, with those still pending.
    pub fn of_cases(cases: &Selection<'_>, layout: &Layout) -> Self {
        let shown = cases.cases.par_iter().filter(|(_, case)| layout.shows(&case.key));
        let entries = shown.map(|&(id, case)| Entry::new(&case.key, Some((id, case)))).collect();
        Self::build(cases, entries, layout, false)
    }

    /// The same cells as ratios to the baseline, with its best marked and what keeping that costs.
    pub(crate) fn against(&self, cases: &Selection<'_>, baseline: &Selection<'_>) -> Self {
        let baseline = baseline.filter(|case| self.layout.shows(&case.key));
        let before: HashMap<_, _> = baseline.iter().map(|case| (&case.key, case)).collect();
        let entry = |&id: &usize| {
            let case = &cases.report.cases[id];
            let before = before.get(&case.key).copied();
            Entry { before, ..Entry::new(&case.key, Some((id, case))) }
        };
        let entries: Vec<_> = self.members.par_iter().map(entry).collect();
        let now = Selection {
            report: cases.report,
            cases: entries.iter().filter_map(|entry| entry.case).collect(),
        };
        let (picks, costs) = notes::baseline_bests(&self.layout, &self.metric, &now, &baseline);
        let mut ratios =
            Self::build(cases, entries, &Layout { picks, ..self.layout.clone() }, true);
        ratios.notes.extend(costs);
        ratios
    }

    fn build<'a>(
        cases: &Selection<'a>,
        mut entries: Vec<Entry<'a>>,
        layout: &'a Layout,
        is_ratio: bool,
    ) -> Self {
        let members = entries.iter().filter_map(|entry| Some(entry.case?.0)).collect();
        add_pending_and_picks(&mut entries, cases, layout);
        let metric = cases.report.metric(&layout.metric);
        let steps = |name: &String| Steps::of(entries.iter().map(|entry| entry.key), name);
        let facets: Vec<_> = layout.facets.iter().map(steps).collect();
        let mut panels = BTreeMap::<Vec<usize>, Vec<usize>>::new();
        for index in 0..entries.len() {
            let place = facets.iter().map(|facet| facet.step(index)).collect();
            panels.entry(place).or_default().push(index);
        }
        let (x, y) = rayon::join(|| steps(&layout.x), || steps(&layout.y));
        let side = (MAX_CELLS / panels.len().clamp(1, MAX_PANELS)).isqrt();
        let (x, y) = (x.at_most(side), y.at_most(side));

        let problem_groups = problem_groups(&entries, &panels, layout, &metric);
        let reduced = notes::reduced_parameters(entries.iter().map(|entry| entry.key), layout);
        let builder = CellBuilder { layout, metric: &metric, reduced: &reduced, is_ratio };
        let relative =
            problem_groups.len() > 1 && !is_ratio && problem_groups.values().all(|it| it.has_best);
        let panel = |(place, indices): (&Vec<usize>, &Vec<usize>)| {
            let problem_group = &problem_groups[&place[..layout.problem_facets]];
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for &index in indices {
                groups.entry([y.step(index), x.step(index)]).or_default().push(entries[index]);
            }
            let cell = |([y, x], group): ([usize; 2], Vec<_>)| {
                let mut cell = builder.cell([x, y], &group, problem_group);
                if let CellState::Value(value) = cell.state {
                    cell.level = if relative { problem_group.ranking.factor(value) } else { value };
                }
                cell
            };
            let title = layout.title(entries[indices[0]].key, layout.facets.len());
            Subplot { title, cells: groups.into_iter().map(cell).collect() }
        };
        let mut shown: Vec<_> = panels.iter().take(MAX_PANELS).map(panel).collect();
        let bar = ColourBar::fit(&mut shown, &metric, relative, is_ratio);

        let counted = entries.iter().filter(|entry| entry.is_counted());
        let counts = StatusCounts::of(counted.map(Entry::status));
        let crowded = shown.iter().flat_map(|panel| &panel.cells).any(|c| c.counts.total() > 1);
        let mut notes = Vec::new();
        notes.extend(crowded.then(|| notes::rule(layout, &metric, &reduced, [&x, &y], counts)));
        if let [problem_group] = problem_groups.values().collect::<Vec<_>>()[..]
            && problem_group.has_best
        {
            notes.extend(notes::best(layout, &metric, &reduced, &problem_group.ranking, counts));
        }
        if panels.len() > MAX_PANELS {
            let all = units::count(panels.len());
            notes.push(format!(
                "The first {MAX_PANELS} of {all} panels are shown; fix a parameter to see others."
            ));
        }
        Self {
            layout: layout.clone(),
            x_labels: x.labels(),
            y_labels: y.labels(),
            metric,
            panels: shown,
            bar,
            notes,
            members,
            build_id: BuildId::fresh(),
        }
    }
}

fn add_pending_and_picks<'a>(
    entries: &mut Vec<Entry<'a>>,
    cases: &Selection<'a>,
    layout: &'a Layout,
) {
    let report = cases.report;
    if report.cases.len() < report.header.planned.len() {
        let workload = cases.iter().next().map(|case| &case.key.workload);
        let ours = |key: &&CaseKey| workload.is_none_or(|id| *id == key.workload);
        let pending = report.pending().into_iter().filter(ours).filter(|key| layout.shows(key));
        entries.extend(pending.map(|key| Entry::new(key, None)));
    }
    for Pick { letter, key, case, .. } in layout.picks.iter().filter(|pick| layout.shows(&pick.key))
    {
        let is_alone = || entries.iter().all(|entry| entry.key != key);
        let case = case.filter(|_| is_alone()).and_then(|id| Some((id, report.cases.get(id)?)));
        entries.push(Entry { letter: Some(*letter), ..Entry::new(key, case) });
    }
}

fn problem_groups<'a, 'p>(
    entries: &[Entry<'a>],
    panels: &'p BTreeMap<Vec<usize>, Vec<usize>>,
    layout: &Layout,
    metric: &Metric,
) -> HashMap<&'p [usize], ProblemGroup<'a>> {
    let mut alternatives = HashMap::<_, Vec<_>>::new();
    for (place, indices) in panels {
        let cases = indices.iter().filter_map(|&index| entries[index].case);
        alternatives.entry(&place[..layout.problem_facets]).or_default().extend(cases);
    }
    let problem_group = |(problem, cases): (_, Vec<_>)| {
        let has_best = layout.can_rank(&cases, metric);
        let ranking = Ranking::of(cases, metric);
        (
            problem,
            ProblemGroup { tied: ranking.ties().map(|tie| tie.id).collect(), ranking, has_best },
        )
    };
    alternatives.into_iter().map(problem_group).collect()
}

struct CellBuilder<'a> {
    layout: &'a Layout,
    metric: &'a Metric,
    reduced: &'a [String],
    is_ratio: bool,
}

impl CellBuilder<'_> {
    fn cell(
        &self,
        [x, y]: [usize; 2],
        group: &[Entry<'_>],
        problem_group: &ProblemGroup<'_>,
    ) -> HeatmapCell {
        let cases = || group.iter().filter_map(|entry| entry.case);
        let counts =
            StatusCounts::of(group.iter().filter(|entry| entry.is_counted()).map(Entry::status));
        let best = problem_group.ranking.best().map(|best| best.id);
        let rank = match problem_group.has_best {
            false => Rank::Behind,
            _ if cases().any(|(id, _)| Some(id) == best) => Rank::Best,
            _ if cases().any(|(id, _)| problem_group.tied.contains(&id)) => Rank::Tied,
            _ => Rank::Behind,
        };
        let (state, case, mut detail) = self.value(group, problem_group).unwrap_or_else(|| {
            let worst = cases().min_by_key(|(_, case)| case.status);
            let state = match worst.map(|(_, case)| case.status) {
                Some(Status::Wrong) => CellState::Wrong,
                Some(Status::Failed) => CellState::Failed,
                _ if counts.pending > 0 => CellState::Pending,
                Some(Status::Skipped) if counts.ok == 0 => CellState::Skipped,
                _ => CellState::Blank,
            };
            let reason = worst.and_then(|(_, case)| case.reason.clone());
            (state, worst.map(|(id, _)| id), reason.unwrap_or_default())
        });
        let letters = group.iter().filter_map(|entry| entry.letter).collect();
        let hazards = cases()
            .flat_map(|(_, case)| case.hazards())
            .filter(|it| it.kind != HazardKind::NotChecked);
        let worst = hazards.min_by_key(|hazard| std::cmp::Reverse(hazard.severity));
        if let Some(heading) =
            worst.map(Hazard::heading).filter(|heading| !detail.contains(heading))
        {
            detail.extend([if detail.is_empty() { "" } else { "\n" }, &heading]);
        }
        let hazard = worst.map(|hazard| hazard.severity);
        HeatmapCell { x, y, state, level: 0.0, rank, letters, counts, hazard, case, detail }
    }

    /// The cell's value, the case behind it and its read-out, unless no case has one.
    fn value(
        &self,
        group: &[Entry<'_>],
        problem_group: &ProblemGroup<'_>,
    ) -> Option<(CellState, Option<usize>, String)> {
        let (mut now, mut before) = (Vec::new(), Vec::new());
        for entry in group {
            let Some((id, case)) = entry.case else { continue };
            let Some(value) = measured(case, self.metric) else { continue };
            let earlier = entry.before.and_then(|case| measured(case, self.metric));
            // A ratio is fair only over the cases that both runs measured.
            if earlier.is_some() || !self.is_ratio {
                now.push((value, (id, case)));
                before.extend(earlier.map(|value| (value, ())));
            }
        }
        let (reduce, better) = (self.layout.reduce, self.metric.better);
        let (value, (id, case)) = reduce.pick(&mut now, better)?;
        let text = |value| units::quantity(value, &self.metric.unit);
        let (shown, mut detail) = match reduce.pick(&mut before, better) {
            Some((earlier, ())) => (
                if value == earlier { 1.0 } else { value / earlier },
                format!("{} now, {} in the baseline", text(value), text(earlier)),
            ),
            None if problem_group.has_best => {
                (value, notes::rank_text(&problem_group.ranking, value))
            }
            None => (value, String::new()),
        };
        if now.len() > 1 && !self.reduced.is_empty() {
            detail += &format!("\nwith {}", notes::settings(&case.key, self.reduced));
        }
        shown.is_finite().then_some((CellState::Value(shown), Some(id), detail))
    }
}
