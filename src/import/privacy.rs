//! People share results, so an imported file's hosts, users and folders stay behind.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::Regex;

const PRIVATE_WORDS: [&str; 10] = [
    "host",
    "hostname",
    "node",
    "runner",
    "user",
    "username",
    "login",
    "author",
    "email",
    "executable",
];
/// What may stand before a path, so that `GB/s` and `a/b/c` are none.
const BOUNDARY: &str = r#"(^|[\s"'`=(\[<>,;:]|\s-[A-Za-z])"#;

fn after_boundary(pattern: &str) -> Regex {
    Regex::new(&format!("{BOUNDARY}(?:{pattern})")).expect("the pattern is valid")
}

fn replace<'t>(text: &'t str, pattern: &LazyLock<Regex>, with: &str) -> Cow<'t, str> {
    if text.contains(['/', '\\']) { pattern.replace_all(text, with) } else { text.into() }
}

/// The text with each absolute path cut down to its last part.
pub fn without_folders(text: &str) -> Cow<'_, str> {
    static FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
        after_boundary(r#"(?:[A-Za-z]:[\\/]|\\\\)(?:[^"':\\/\n]+[\\/]+)+|~?/(?:[^\s"'/]+/+)+|~/"#)
    });
    match without_home(text) {
        Cow::Borrowed(text) => replace(text, &FOLDERS, "$1"),
        Cow::Owned(text) => replace(&text, &FOLDERS, "$1").into_owned().into(),
    }
}

/// The text with `~` for each home folder. Other folders stay, since they may tell cases apart.
pub fn without_home(text: &str) -> Cow<'_, str> {
    static HOME: LazyLock<Regex> = LazyLock::new(|| {
        after_boundary(r#"/(?:home|Users)/[^\s"'/]+|/root\b|[A-Za-z]:[\\/]Users[\\/][^"':\\/\n]+"#)
    });
    replace(text, &HOME, "$1~")
}

fn is_private_name(name: &str) -> bool {
    name.split(|c: char| !c.is_alphanumeric())
        .any(|word| PRIVATE_WORDS.iter().any(|private| word.eq_ignore_ascii_case(private)))
}

/// The named values that are not a host, a user, a path or an address, and do not repeat one.
pub fn shareable(mut facts: Vec<(&str, String)>) -> Vec<(&str, String)> {
    let private: Vec<_> = facts.extract_if(.., |(name, _)| is_private_name(name)).collect();
    let repeats = |value: &str| {
        let mut names = private.iter().map(|(_, name)| name);
        names.any(|name| name.contains(char::is_alphabetic) && value.contains(name))
    };
    facts.retain(|(_, value)| {
        !repeats(value) && !value.contains("://") && without_folders(value) == *value
    });
    facts
}
