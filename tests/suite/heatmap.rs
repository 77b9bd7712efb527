//! The general heatmap, the explorer and baseline overlays.

use kernelscope::analysis::figure::explorer::{Family, Kind};
use kernelscope::analysis::figure::heatmap::{
    CellState, Heatmap, HeatmapCell, Layout, Rank, Reduce,
};
use kernelscope::analysis::figure::{self, Body, Figure, Scale};
use kernelscope::app::PRESENTERS;
use kernelscope::report::{Case, CaseKey, Report, Round, Status};

use crate::support::Sandbox;

fn key(a: i64, b: i64, c: i64) -> CaseKey {
    CaseKey::new("tuning", "").with("a", a).with("b", b).with("c", c)
}

fn timed(key: CaseKey, samples: &[f64]) -> Case {
    let mut case = Case::new(key);
    case.push_round(Round { samples: samples.to_vec(), ..Round::default() });
    case
}

fn report_of(cases: impl IntoIterator<Item = Case>) -> Report {
    Report { cases: cases.into_iter().collect(), complete: true, ..Report::default() }
}

/// Every a of 1 to 4, b of 1 to 3 and c of 1 to 3.
fn sweep(seconds: impl Fn(i64, i64, i64) -> i64) -> Report {
    let places = (0..36).map(|index| (1 + index / 9, 1 + index / 3 % 3, 1 + index % 3));
    report_of(places.map(|(a, b, c)| timed(key(a, b, c), &[seconds(a, b, c) as f64])))
}

fn cell(heatmap: &Heatmap, x: usize, y: usize) -> &HeatmapCell {
    heatmap.panels[0].cells.iter().find(|cell| (cell.x, cell.y) == (x, y)).unwrap()
}

fn heatmap_of(figure: &Figure) -> &Heatmap {
    let Body::Heatmap(heatmap) = &figure.body else { panic!("{} is no heatmap", figure.name) };
    heatmap
}

#[test]
fn other_parameters_are_fixed_or_reduced_by_a_stated_rule() {
    let mut report = sweep(|a, b, c| 100 * a + 10 * b + c);
    report.cases[9].status = Status::Failed;
    for (reduce, first, word) in [
        (Reduce::Best, 111.0, "best"),
        (Reduce::Median, 112.0, "median"),
        (Reduce::Worst, 113.0, "worst"),
    ] {
        let heatmap =
            Heatmap::of_cases(&report.select_all(), &Layout { reduce, ..Layout::new("a", "b") });
        assert_eq!(cell(&heatmap, 0, 0).state, CellState::Value(first));
        assert_eq!(report.cases[cell(&heatmap, 0, 0).case.unwrap()].seconds(), Some(first));
        assert_eq!(cell(&heatmap, 1, 0).counts.failed, 1);
        assert_eq!(
            heatmap.notes[0],
            format!("Each cell is the {word} time over c: 36 cases, of which 1 failed.")
        );
    }
    let fixed = Heatmap::of_cases(&report.select_all(), &Layout::new("a", "b").fix("c", 1));
    assert_eq!(
        [cell(&fixed, 1, 0).state, cell(&fixed, 3, 2).state],
        [CellState::Failed, CellState::Value(431.0)]
    );
}

#[test]
fn every_outcome_has_its_own_state_and_a_wrong_case_never_wins() {
    let mut report = report_of([
        timed(key(1, 1, 1), &[1.0, 1.1, 1.2].repeat(2)),
        timed(key(2, 1, 1), &[1.05, 1.15, 1.25].repeat(2)),
        timed(key(3, 1, 1), &[1.3; 3]),
        timed(key(4, 1, 1), &[0.1]),
        Case::not_ok(key(5, 1, 1), Status::Failed, "it crashed"),
        Case::not_ok(key(6, 1, 1), Status::Skipped, "too large"),
    ]);
    report.cases[3].status = Status::Wrong;
    report.header.planned = (1..=7).map(|a| key(a, 1, 1)).collect();
    let heatmap = Heatmap::of_cases(&report.select_all(), &Layout::new("a", "b"));
    let states: Vec<_> = heatmap.cells().map(|cell| cell.state).collect();
    assert_eq!(
        states[3..],
        [CellState::Wrong, CellState::Failed, CellState::Skipped, CellState::Pending]
    );
    let ranks: Vec<_> = heatmap.cells().map(|cell| cell.rank).collect();
    assert_eq!(ranks[..4], [Rank::Best, Rank::Tied, Rank::Behind, Rank::Behind]);
    assert!(heatmap.read_out(&heatmap.panels[0], cell(&heatmap, 4, 0)).contains("it crashed"));
}

#[test]
fn problem_facets_each_have_a_best() {
    let report = sweep(|a, b, c| 100 * c + 10 * a + b);
    let bests = |layout: Layout| {
        let heatmap = Heatmap::of_cases(&report.select_all(), &layout);
        heatmap.cells().filter(|cell| cell.rank == Rank::Best).count()
    };
    assert_eq!(bests(Layout::new("a", "b").facet("c")), 1);
    assert_eq!(bests(Layout::new("a", "b").problem_facet("c")), 3);
}

#[test]
fn a_ratio_matches_cases_by_key_and_prices_the_old_best() {
    let now = sweep(|a, b, c| 10 * (5 - a) + b + c);
    let mut before = sweep(|a, b, c| 10 * a + b + c);
    before.cases.reverse();
    let figures = figure::of_report(PRESENTERS, &now, Some(&before));
    let ratios = heatmap_of(&figures[0]);
    assert_eq!((figures[0].name.as_str(), figures[1].name.as_str()), ("heatmap-ratio", "heatmap"));
    assert_eq!(cell(ratios, 0, 0).state, CellState::Value(42.0 / 12.0));
    assert_eq!((cell(ratios, 0, 0).letters.as_str(), cell(ratios, 3, 0).rank), ("B", Rank::Best));
    assert!(cell(ratios, 0, 0).level > 0.5 && cell(ratios, 3, 0).level < 0.5);
    let cost = "The baseline's best (a = 1, b = 1, c = 1) now costs 3.5× the new best: 42 s against 12 s, rank 28 of 36.";
    assert_eq!(ratios.notes.last().unwrap(), cost);
}

#[test]
fn a_baseline_s_series_are_faded_and_follow_their_categories() {
    let named = |entries: [(&str, f64); 2]| {
        report_of(entries.map(|(name, seconds)| timed(CaseKey::new("other", name), &[seconds])))
    };
    let (now, before) =
        (named([("sort", 1.0), ("hash", 2.0)]), named([("hash", 3.0), ("sort", 4.0)]));
    let Body::Chart(chart) = &figure::of_report(PRESENTERS, &now, Some(&before))[0].body else {
        panic!()
    };
    assert_eq!(chart.x.scale, Scale::Categories(vec!["sort".into(), "hash".into()]));
    let faded = chart.series.iter().find(|series| series.faded).unwrap();
    let points: Vec<_> = faded.points.iter().map(|point| (point.x, point.y, point.case)).collect();
    assert_eq!(points, [(1.0, 3.0, None), (0.0, 4.0, None)]);
}

#[test]
fn the_first_view_suits_the_parameters() {
    let first = |keys: Vec<CaseKey>| {
        let report = report_of(keys.into_iter().map(|key| timed(key, &[1.0])));
        let view = Family::all_of(None, &report.select_all())[0].suggestions().remove(0);
        (view.kind, format!("{} {} {}", view.layout.x, view.layout.y, view.layout.facets.join(" ")))
    };
    let keys = |make: fn(i64) -> CaseKey| (0..24).map(make).collect();
    let sized = |i| CaseKey::new("w", "").with("tile", i % 6).with("n", 1 << (i / 6));
    assert_eq!(first(keys(sized)), (Kind::Chart, "n tile ".to_owned()));
    assert_eq!(first(keys(|i| key(i % 2, i / 2 % 4, i / 8))), (Kind::Heatmap, "b c a".to_owned()));
    assert_eq!(first(keys(|i| key(i, 7 * i, 1))), (Kind::Chart, "case  ".to_owned()));
}

#[test]
fn plot_takes_axes_and_refuses_names_that_are_not_there() {
    let sandbox = Sandbox::new();
    kernelscope::report::file::save(&sweep(|a, b, c| a * b + c), &sandbox.path("r")).unwrap();
    sandbox.expect(0, "plot r --x c --y a --fix b=2 --out own.svg");
    assert!(sandbox.read("own.svg").contains("b = 2: time by c and a"));
    let (listed, _) = sandbox.expect(0, "plot r --x a --series c --facet b --baseline r --list");
    assert_eq!(listed.lines().count(), 3, "{listed}");
    for (options, cause) in [
        ("--x d", "has a, b, c"),
        ("--metric watts", "have seconds"),
        ("--fix a=9", "1, 2, 3, 4"),
        ("--x a --y a", "only one of"),
        ("--kind chart --y a", "--y is for heatmaps"),
    ] {
        sandbox.expect_refusal(&format!("plot r --out x.svg {options}"), cause);
    }
}

#[test]
#[ignore = "needs ../shared/samples"]
fn the_shared_samples_show_ratios_failures_and_the_old_best_s_cost() {
    let folder = crate::support::shared_samples().join("results/kerneltuner");
    let [now, before] = ["A4000", "A100"].map(|card| {
        kernelscope::import::open(&folder.join(format!("convolution_{card}.json.gz"))).unwrap()
    });
    let figures = figure::of_report(PRESENTERS, &now, Some(&before));
    let ratios = heatmap_of(&figures[0]);
    assert_eq!([&ratios.layout.x, &ratios.layout.y], ["block_size_x", "block_size_y"]);
    assert_eq!(ratios.cells().map(|cell| cell.counts.failures()).sum::<usize>(), 161);
    assert!(ratios.notes.last().unwrap().contains("now costs 1.66×"), "{:?}", ratios.notes);
}
