//! `kernelscope plot`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::{Exit, open, print};
use crate::analysis::figure::explorer::{CASE, Family, Kind, View};
use crate::analysis::figure::slice::{Reduce, VARIANT, value_of};
use crate::analysis::figure::{self, Figure, export, palette};
use crate::analysis::table::one_line;
use crate::app::PRESENTERS;
use crate::base::files::Guard;
use crate::report::{Report, RunSpec, Selection, Value};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A result, ours or another tool's
    file: PathBuf,
    /// The picture to write, ending in .png or .svg
    #[arg(long, value_name = "FIGURE", required_unless_present_any = ["list", "all"])]
    out: Option<PathBuf>,
    /// Which figure [default: the first]
    #[arg(long, value_name = "NAME")]
    figure: Option<String>,
    /// List the result's figures
    #[arg(long)]
    list: bool,
    /// Write every figure into this folder as PNG
    #[arg(long, value_name = "FOLDER")]
    all: Option<PathBuf>,
    /// Overlay this result on charts, and add its ratio to heatmaps
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Use the dark theme
    #[arg(long)]
    dark: bool,
    #[command(flatten)]
    choices: Choices,
}

/// Any of these replaces the result's own figures with one of the user's making.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "A figure of your own")]
struct Choices {
    /// A chart or a heatmap [default: a heatmap with --y, a chart with --series]
    #[arg(long, value_enum)]
    kind: Option<Kind>,
    /// The parameter along the x axis; "variant" is one, and "case" lists the best cases
    #[arg(long, value_name = "PARAMETER")]
    x: Option<String>,
    /// The parameter down a heatmap
    #[arg(long, value_name = "PARAMETER", conflicts_with = "series")]
    y: Option<String>,
    /// The parameter that gets a line for each value, or "none"
    #[arg(long, value_name = "PARAMETER")]
    series: Option<String>,
    /// The parameters that get a panel or chart for each value, or "none"
    #[arg(long, value_name = "PARAMETER[,..]", value_delimiter = ',')]
    facet: Vec<String>,
    /// Whether each panel has its own best [default: for sizes, devices and variants]
    #[arg(long, value_name = "true|false")]
    rank_apart: Option<bool>,
    /// What to plot [default: seconds]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Keep only the cases with this value; may be repeated
    #[arg(long, value_name = "PARAMETER=VALUE")]
    fix: Vec<String>,
    /// How the remaining parameters are reduced [default: best]
    #[arg(long, value_enum)]
    reduce: Option<Reduce>,
    /// Which workload, where the result has several
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,
}

pub(crate) fn execute(arguments: &Arguments) -> Result<Exit> {
    let report = open(&arguments.file)?;
    let baseline = arguments.baseline.as_deref().map(open).transpose()?;
    if let Some(baseline) = &baseline {
        let shared = !report.workloads().is_disjoint(&baseline.workloads());
        ensure!(shared, "the baseline has no workload in common with this result");
    }
    let figures = match arguments.choices == Choices::default() {
        true => figure::of_report(PRESENTERS, &report, baseline.as_ref()),
        false => arguments.choices.figures(&report, baseline.as_ref())?,
    };
    ensure!(!figures.is_empty(), "{} has no ok case to plot", arguments.file.display());
    let palette = if arguments.dark { &palette::DARK } else { &palette::LIGHT };
    if arguments.list {
        let line =
            |figure: &Figure| one_line(&format!("{:27} {}", figure.name, figure.title)) + "\n";
        print(&figures.iter().map(line).collect::<String>())?;
    }
    let mut exports = IndexMap::new();
    if let Some(folder) = &arguments.all {
        for figure in &figures {
            // Names can come from the file, and must not lead out of the folder.
            let name = figure.name.replace(|c: char| !c.is_alphanumeric(), "-");
            let mut path = folder.join(format!("{name}.png"));
            if exports.contains_key(&path) {
                path.set_file_name(format!("{name}.{}.png", exports.len()));
            }
            exports.insert(path, figure);
        }
    }
    if let Some(out) = &arguments.out {
        let wanted = arguments.figure.as_ref().unwrap_or(&figures[0].name);
        let figure = figures.iter().find(|figure| figure.name.eq_ignore_ascii_case(wanted));
        let figure = figure.with_context(|| {
            let names: Vec<_> = figures.iter().map(|figure| figure.name.as_str()).collect();
            format!("there is no figure \"{wanted}\"; this result has {}", names.join(", "))
        })?;
        exports.insert(out.clone(), figure);
    }
    // A result can be run again only while its inputs stand, and an image may be one of them.
    let specs = std::iter::once(&report).chain(&baseline).flat_map(|report| &report.header.spec);
    let results = std::iter::once(&arguments.file).chain(&arguments.baseline);
    let mut guard = Guard::new(results.chain(specs.flat_map(RunSpec::input_paths)));
    exports.keys().try_for_each(|path| guard.check(path))?;
    exports.iter().try_for_each(|(path, figure)| export::save(figure, palette, path))?;
    Ok(Exit::Success)
}

const NONE: &str = "none";

impl Choices {
    /// Of the first workload and family that has every parameter named.
    fn figures(&self, report: &Report, baseline: Option<&Report>) -> Result<Vec<Figure>> {
        let mut workloads = report.workloads();
        if let Some(wanted) = &self.workload {
            let known = Vec::from_iter(workloads.iter().copied()).join(", ");
            workloads.retain(|workload| workload == wanted);
            ensure!(
                !workloads.is_empty(),
                "there is no workload \"{wanted}\"; this result has {known}"
            );
        }
        let fixed = self.fixed(&report.select_all())?;
        let axes = self.x.iter().chain(&self.y).chain(&self.series).chain(&self.facet);
        let named: Vec<_> = axes.filter(|name| ![CASE, NONE].contains(&name.as_str())).collect();
        named.iter().try_for_each(|name| values_of(&report.select_all(), name).map(drop))?;
        for workload in workloads {
            let has_fixed = |case: &crate::report::Case| {
                fixed
                    .iter()
                    .all(|(name, value)| value_of(&case.key, name).as_deref() == Some(value))
            };
            let cases = report.select(workload).filter(has_fixed);
            let families = Family::all_of(crate::app::declaration(workload), &cases);
            if let Some(family) = families.iter().find(|f| named.iter().all(|name| f.knows(name))) {
                let mut view = self.view(family)?;
                view.layout.fixed = fixed;
                let baseline = baseline.map(|baseline| baseline.select(workload));
                return Ok(view.figures(family, &cases, baseline.as_ref()));
            }
        }
        bail!("no case has all of these parameters and values")
    }

    fn fixed(&self, cases: &Selection<'_>) -> Result<Vec<(String, Value)>> {
        let parse = |setting: &String| {
            let (name, text) = setting.split_once('=').context("--fix takes PARAMETER=VALUE")?;
            let values = values_of(cases, name)?;
            let is_meant =
                |value: &&Value| **value == Value::parse(text) || value.to_string() == text;
            let value = values.iter().find(is_meant).with_context(|| {
                let some: Vec<_> = values.iter().take(20).map(Value::to_string).collect();
                format!("no case has {setting}; its values include {}", some.join(", "))
            })?;
            Ok((name.to_owned(), value.clone()))
        };
        self.fix.iter().map(parse).collect()
    }

    fn view(&self, family: &Family) -> Result<View> {
        let is_chart =
            self.series.is_some() || self.x.as_deref() == Some(CASE) && !family.knows(CASE);
        let implied = self.y.as_ref().map(|_| Kind::Heatmap).or(is_chart.then_some(Kind::Chart));
        let kind = self.kind.or(implied);
        ensure!(
            implied.is_none() || kind == implied,
            "--y is for heatmaps; --series and --x case are for charts"
        );
        let mut view =
            kind.map_or_else(|| family.suggestions().remove(0), |kind| family.view(kind));
        let second = self.y.as_ref().or(self.series.as_ref());
        let mut given: Vec<_> = self.x.iter().chain(second).chain(&self.facet).collect();
        given.retain(|name| *name != NONE);
        let distinct = IndexSet::<_>::from_iter(&given).len() == given.len();
        ensure!(distinct, "a parameter can be only one of --x, --y, --series and --facet");

        self.x.iter().for_each(|x| view.set_x(x));
        second.inspect(|name| view.set_y(if *name == NONE { "" } else { name }));
        if !self.facet.is_empty() {
            let facets = self.facet.iter().filter(|name| *name != NONE).map(String::as_str);
            view.set_facets(family, &facets.collect::<Vec<_>>());
        }
        let layout = &mut view.layout;
        let has_axes =
            layout.x != layout.y && [&layout.x, &layout.y].iter().all(|n| family.knows(n));
        ensure!(has_axes || view.kind == Kind::Chart, "a heatmap needs two different parameters");
        if let Some(apart) = self.rank_apart {
            layout.problem_facets = if apart { layout.facets.len() } else { 0 };
        }
        if let Some(metric) = &self.metric {
            layout.metric = family.metric(metric)?.name.to_string();
        }
        layout.reduce = self.reduce.unwrap_or_default();
        Ok(view)
    }
}

/// The values that a parameter takes; an error names the parameters that there are.
fn values_of(cases: &Selection<'_>, name: &str) -> Result<IndexSet<Value>> {
    let values = cases.iter().filter_map(|case| value_of(&case.key, name));
    let values: IndexSet<_> = values.map(std::borrow::Cow::into_owned).collect();
    if values.is_empty() {
        let names = cases.iter().flat_map(|case| case.key.params.keys().map(String::as_str));
        let names: IndexSet<_> = names.chain([VARIANT]).collect();
        bail!(
            "there is no parameter \"{name}\"; this result has {}",
            Vec::from_iter(names).join(", ")
        );
    }
    Ok(values)
}
