//! People share results, so an imported file's hosts, users and folders stay behind.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::base::files::redact_paths;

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

/// The text with `~` for each home folder. Other folders stay, since they may tell cases apart.
pub(crate) fn without_home(text: &str) -> Cow<'_, str> {
    static HOME: LazyLock<Regex> = LazyLock::new(|| {
        let home = r#"/(?:home|Users)/[^\s"'/]+|/root\b|[A-Za-z]:[\\/]Users[\\/][^"':\\/\n]+"#;
        Regex::new(&format!(r"(^|[^\w./]|-[A-Za-z])(?:{home})")).expect("the pattern is valid")
    });
    HOME.replace_all(text, "$1~")
}

fn is_private_name(name: &str) -> bool {
    name.split(|c: char| !c.is_alphanumeric())
        .any(|word| PRIVATE_WORDS.iter().any(|private| word.eq_ignore_ascii_case(private)))
}

/// The named values that are not a host, a user, a path or an address, and do not repeat one.
pub(crate) fn shareable(mut facts: Vec<(&str, String)>) -> Vec<(&str, String)> {
    let private: Vec<_> = facts.extract_if(.., |(name, _)| is_private_name(name)).collect();
    let repeats = |value: &str| {
        let mut names = private.iter().map(|(_, name)| name);
        names.any(|name| name.contains(char::is_alphabetic) && value.contains(name))
    };
    facts.retain(|(_, value)| {
        !repeats(value)
            && !value.contains("://")
            && !value.starts_with('/')
            && redact_paths(value) == *value
    });
    facts
}
