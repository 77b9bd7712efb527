//! One case through a folder of results.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::analysis::figure::{
    Axis, Chart, ColourRole, Figure, Guide, Point, Scale, Series, Style,
};
use crate::analysis::table::{Cell, Column, Row, Table};
use crate::base::units;
use crate::import;
use crate::report::Case;

struct Observation {
    path: PathBuf,
    title: String,
    when: jiff::Timestamp,
    case: Case,
}

pub(crate) struct History {
    name: String,
    /// Oldest first.
    entries: Vec<Observation>,
}

impl History {
    /// Finds the case named `name` in every result in `folder`. Other files are passed over.
    /// `title` says what to call a result.
    pub(crate) fn read(folder: &Path, name: &str, title: fn(&Path) -> String) -> Result<Self> {
        let listing =
            folder.read_dir().with_context(|| format!("cannot list {}", folder.display()))?;
        let paths: Vec<_> = listing.flatten().map(|entry| entry.path()).collect();
        let entry = |path: &PathBuf| {
            let report = import::open(path).ok()?;
            let modified =
                || jiff::Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok();
            let case = report.cases.into_iter().find(|case| case.key.to_string() == name)?;
            Some(Observation {
                path: path.clone(),
                title: title(path),
                when: report.header.started.or_else(modified)?,
                case,
            })
        };
        let mut entries: Vec<_> = paths.par_iter().filter_map(entry).collect();
        ensure!(
            !entries.is_empty(),
            "no result in {} has a case named \"{name}\"",
            folder.display()
        );
        entries.sort_by(|a, b| (a.when, &a.title).cmp(&(b.when, &b.title)));
        Ok(Self { name: name.to_owned(), entries })
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.iter().map(|entry| &entry.path)
    }

    pub(crate) fn figure(&self) -> Option<Figure> {
        let dates = self.entries.iter().map(|entry| units::local_time(entry.when, "%-d %b %H:%M"));
        let mut chart = Chart::new(
            Axis::categories("run, oldest first", dates),
            Axis::new("time", "s", Scale::Linear),
        );
        let point = |(place, entry): (usize, &Observation)| {
            let range = entry.case.summary().map(|times| [times.low, times.high]);
            Some(Point {
                range,
                note: Some(entry.title.clone()),
                ..Point::new(place as f64, entry.case.seconds()?)
            })
        };
        let points: Vec<_> = self.entries.iter().enumerate().filter_map(point).collect();
        let faults =
            self.entries.iter().enumerate().filter(|(_, entry)| entry.case.status.is_failure());
        let faults = faults.map(|(place, entry)| Guide::Vertical {
            x: place as f64,
            label: entry.case.status.name().to_owned(),
        });
        chart.guides.extend(faults);
        chart.add(Series::new("", ColourRole::Series(0), Style::Line, points));
        Figure::of_chart("history", "History", &self.name, chart)
    }

    pub(crate) fn table(&self) -> Table {
        let row = |(id, entry): (usize, &Observation)| {
            let status = entry.case.status;
            let when = Cell::Text(units::local_time(entry.when, "%Y-%m-%d %H:%M:%S"));
            Row {
                id,
                cells: vec![
                    when,
                    Cell::Text(entry.title.clone()),
                    Cell::Badge(status.name(), entry.case.colour_role()),
                    entry.case.seconds().into(),
                ],
            }
        };
        let mut columns = Vec::from(["started", "result", "status"].map(Column::plain));
        columns.push(Column::new("seconds", "time", "s"));
        Table { columns, rows: self.entries.iter().enumerate().map(row).collect() }
    }
}
