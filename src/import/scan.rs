//! Finds the rows of a JSON result that may be cut short or damaged.
//!
//! Every such format is one long list, alone or in an object with a few fields. Only those two
//! are walked here; jiter reads each value, so that a damaged row costs no other.

use std::ops::Range;

use anyhow::{Result, anyhow};
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, JsonValue};

use crate::input;

const LISTS: &[&str] = &["benchmarks", "cache", "results", "rows"];
const INNER_LISTS: &[&str] = &["states"];
/// Stands for the key of a list that is the whole document.
pub(crate) const BARE_LIST: &str = "[]";

pub(crate) struct ScannedJson<'t> {
    pub text: &'t str,
    pub top: Section<'t>,
    pub issues: Vec<ScanIssue>,
    /// Where text begins that follows the JSON, and can hold no case.
    pub trailer: Option<usize>,
}

/// An object, with its list set apart.
pub(crate) struct Section<'t> {
    pub fields: JsonValue<'t>,
    /// The list's key in lower case; empty if there is none.
    pub list: String,
    pub rows: Vec<Range<usize>>,
    /// Takes the place of `rows` where the list's items have lists of their own.
    pub sections: Vec<Section<'t>>,
}

#[derive(Clone, Debug)]
pub(crate) enum ScanIssue {
    /// The text ends early, perhaps inside the row that begins here.
    CutShort { row: Option<usize> },
    /// A row or a field that begins here could not be read.
    Unreadable { at: usize, why: String },
    /// A part that has no line, with its name and its fault in words.
    Part(String),
}

impl ScanIssue {
    pub(crate) fn describe(&self, text: &str) -> String {
        match self {
            Self::CutShort { row: None } => "the file is cut short or still growing".to_owned(),
            Self::CutShort { row: Some(at) } => format!(
                "the file is cut short or still growing; the unfinished case at line {} was left out",
                input::line_at(text, *at)
            ),
            Self::Unreadable { at, why } => format!("line {}: {why}", input::line_at(text, *at)),
            Self::Part(description) => description.clone(),
        }
    }
}

impl<'t> ScannedJson<'t> {
    /// Scans the object or the array at `start`. With `nested`, the rows are one list deeper.
    pub(crate) fn scan(text: &'t str, start: usize, nested: bool) -> Self {
        let mut scanner =
            Scanner { text, at: start, issues: Vec::new(), stopped: false, inner: None };
        let top = match scanner.peek() {
            Some(b'[') => scanner.bare_list(),
            _ => scanner.section(LISTS, nested),
        };
        let mut trailer = None;
        if !scanner.stopped && scanner.peek().is_some() {
            match text[scanner.at..].trim_end() {
                ";" => {}
                rest if rest.contains(['{', '"']) => {
                    scanner.stop("what follows the end of the JSON was left out")
                }
                _ => trailer = Some(scanner.at),
            }
        }
        Self { text, top, issues: scanner.issues, trailer }
    }

    /// Enough rows to tell what wrote them.
    pub(crate) fn first_rows(&self) -> impl Iterator<Item = JsonValue<'t>> {
        const SAMPLE_ROWS: usize = 20;
        let rows = self.top.rows.iter().take(SAMPLE_ROWS);
        rows.filter_map(|row| parse_json(&self.text[row.clone()]).ok())
    }
}

struct Scanner<'t> {
    text: &'t str,
    at: usize,
    issues: Vec<ScanIssue>,
    stopped: bool,
    /// Where the section with an inner list began, while the scanner is inside it.
    inner: Option<usize>,
}

fn is_end_of_text(error: &JiterError) -> bool {
    use JsonErrorType as Kind;
    matches!(
        error.error_type,
        JiterErrorType::JsonError(
            Kind::EofWhileParsingList
                | Kind::EofWhileParsingObject
                | Kind::EofWhileParsingString
                | Kind::EofWhileParsingValue
        )
    )
}

pub(crate) fn parse_json(text: &str) -> Result<JsonValue<'_>> {
    JsonValue::parse(text.as_bytes(), true)
        .map_err(|error| anyhow!(explain(&JiterErrorType::JsonError(error.error_type))))
}

fn explain(error: &JiterErrorType) -> String {
    match error {
        JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
            "the JSON is nested past the limit of 200 levels".to_owned()
        }
        other => format!("the JSON is damaged ({other})"),
    }
}

impl<'t> Scanner<'t> {
    /// The next byte that is not a space or a comma.
    fn peek(&mut self) -> Option<u8> {
        let rest = self.text[self.at..].trim_start_matches([' ', '\t', '\r', '\n', ',']);
        self.at = self.text.len() - rest.len();
        rest.bytes().next()
    }

    /// Whether there is another item before `closer`, which is consumed if it is next.
    fn has_more(&mut self, closer: u8) -> bool {
        match self.peek() {
            _ if self.stopped => return false,
            None => self.end_with(ScanIssue::CutShort { row: None }),
            Some(byte) if byte == closer => self.at += 1,
            Some(_) => return true,
        }
        false
    }

    fn end_with(&mut self, issue: ScanIssue) {
        self.issues.push(issue);
        self.stopped = true;
    }

    fn stop(&mut self, why: &str) {
        self.end_with(ScanIssue::Unreadable { at: self.at, why: why.to_owned() });
    }

    fn read<T>(
        &mut self,
        read: impl FnOnce(&mut Jiter<'t>) -> Result<T, JiterError>,
    ) -> Result<T, JiterError> {
        let mut jiter = Jiter::new(&self.text.as_bytes()[self.at..]).with_allow_inf_nan();
        let value = read(&mut jiter)?;
        self.at += jiter.current_index();
        Ok(value)
    }

    /// A key and its colon.
    fn key(&mut self) -> Result<String, JiterError> {
        let key = self.read(|jiter| jiter.next_str().map(str::to_owned))?;
        self.at += usize::from(self.peek() == Some(b':'));
        Ok(key)
    }

    fn section(&mut self, lists: &[&str], nested: bool) -> Section<'t> {
        let (mut list, mut fields, mut rows, mut sections) =
            (String::new(), vec![], vec![], vec![]);
        self.peek();
        self.at += 1;
        let inner = self.inner;
        while self.inner == inner && self.has_more(b'}') {
            let field = self.key().and_then(|key| {
                let lower = key.to_ascii_lowercase();
                match self.peek() {
                    Some(opener @ (b'[' | b'{'))
                        if lists.contains(&lower.as_str())
                            && (list.is_empty() || list == lower) =>
                    {
                        list = lower;
                        self.at += 1;
                        if nested {
                            self.sections(&mut sections)
                        } else {
                            self.rows(opener, &mut rows)
                        }
                    }
                    _ => fields.push((key.into(), self.read(Jiter::next_value)?)),
                }
                Ok(())
            });
            match field {
                Ok(()) => {}
                Err(error) if is_end_of_text(&error) => {
                    self.end_with(ScanIssue::CutShort { row: None })
                }
                Err(error) => self.give_up(&error),
            }
        }
        Section { fields: JsonValue::Object(fields.into()), list, rows, sections }
    }

    fn bare_list(&mut self) -> Section<'t> {
        let mut rows = Vec::new();
        self.at += 1;
        self.rows(b'[', &mut rows);
        Section { fields: JsonValue::Null, list: BARE_LIST.to_owned(), rows, sections: Vec::new() }
    }

    fn give_up(&mut self, error: &JiterError) {
        let why = format!("{}, and the rest of the file was left out", explain(&error.error_type));
        self.end_with(ScanIssue::Unreadable { at: self.at + error.index, why });
    }

    fn sections(&mut self, out: &mut Vec<Section<'t>>) {
        while self.has_more(b']') {
            match self.peek() {
                Some(b'{') => {
                    self.inner = Some(self.at);
                    out.push(self.section(INNER_LISTS, false));
                    self.inner = None;
                }
                _ => self.stop("an object was expected, and the rest of the file was left out"),
            }
        }
    }

    /// The items of an array, or the values of an object.
    fn rows(&mut self, opener: u8, out: &mut Vec<Range<usize>>) {
        let (keyed, closer) = if opener == b'{' { (true, b'}') } else { (false, b']') };
        let mut lost_key = false;
        while self.has_more(closer) {
            let mut start = self.at;
            let key =
                if keyed && !std::mem::take(&mut lost_key) { self.key().map(drop) } else { Ok(()) };
            let row = key.and_then(|()| {
                self.peek();
                start = self.at;
                self.read(Jiter::next_skip)
            });
            let error = match row {
                Ok(()) => {
                    out.push(start..self.at);
                    continue;
                }
                Err(error) if is_end_of_text(&error) => {
                    return self.end_with(ScanIssue::CutShort { row: Some(start) });
                }
                Err(error) => error,
            };
            let issue = ScanIssue::Unreadable { at: start, why: explain(&error.error_type) };
            let next_section = self.inner.and_then(|section| self.next_like(section, start));
            let next_row = self.next_like(out.first().map_or(start, |first| first.start), start);
            match (next_row, next_section) {
                (Some(row), section) if section.is_none_or(|section| row < section) => {
                    (self.at, lost_key) = (row, true);
                }
                (_, Some(section)) => (self.at, self.inner) = (section, None),
                _ => return self.give_up(&error),
            }
            self.issues.push(issue);
            if next_section == Some(self.at) {
                return;
            }
        }
    }

    /// Where the first object after `damaged` begins that is like the one at `model`. A list's items
    /// all begin alike, up to the end of their first key.
    fn next_like(&self, model: usize, damaged: usize) -> Option<usize> {
        const MAX_OPENING_BYTES: usize = 256;
        let model = Some(&self.text[model..]).filter(|model| model.starts_with('{'))?;
        let quotes =
            model.bytes().take(MAX_OPENING_BYTES).enumerate().filter(|(_, byte)| *byte == b'"');
        let opening = &model[..=quotes.map(|(at, _)| at).nth(1)?];
        // Nested objects share their first key, so only their indentation tells them apart.
        if self.inner.is_some() && !opening.contains("  ") && !opening.contains('\t') {
            return None;
        }
        let from = self.text.ceil_char_boundary(damaged + 1);
        Some(from + self.text[from..].find(opening)?)
    }
}
