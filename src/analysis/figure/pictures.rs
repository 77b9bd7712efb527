//! Stored pictures as figures. Those shown together are all of one case, and each names it.

use super::{Body, Figure};
use crate::report::{Case, Selection, Status, Thumbnail};

pub(crate) fn of_case(case: &Case) -> Vec<Figure> {
    let caption = match case.status {
        Status::Ok => format!("Of {}.", case.key),
        status => format!("Of {}, which is {}.", case.key, status.name()),
    };
    let figure = |picture: &Thumbnail| {
        let name = picture.title.to_lowercase().replace(' ', "-");
        Figure {
            picture_of: Some((case.key.clone(), case.status)),
            ..Figure::new(&name, &picture.title, &caption, Body::Image(picture.clone()))
        }
    };
    case.thumbnails.iter().map(figure).collect()
}

/// Those of the first wrong case that has any, or else of the last case that does.
pub(super) fn featured(cases: &Selection<'_>) -> Vec<Figure> {
    let pictured = || cases.iter().filter(|case| !case.thumbnails.is_empty());
    if let Some(wrong) = pictured().find(|case| case.status == Status::Wrong) {
        return of_case(wrong);
    }
    let mut figures = pictured().last().map(of_case).unwrap_or_default();
    if cases.count(Status::Wrong) > 0 {
        figures.iter_mut().for_each(|figure| figure.caption += " No wrong case kept a picture.");
    }
    figures
}
