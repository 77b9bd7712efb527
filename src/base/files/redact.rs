//! Taking absolute paths out of text that people share, since they name users and projects.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// Top folders that mark a path from any machine. A name such as `/api/users` has none of them.
const TOP_FOLDERS: [&str; 20] = [
    "Users",
    "Volumes",
    "app",
    "build",
    "builds",
    "data",
    "github",
    "home",
    "media",
    "mnt",
    "nix",
    "opt",
    "private",
    "root",
    "scratch",
    "srv",
    "tmp",
    "usr",
    "var",
    "workspace",
];

/// The folders of a path, which may hold spaces, and then its last part.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let before = r#"(?<before>^|[^\w./\\…)\]~*<+-]|-[A-Z]|file://)"#;
    let root = r"(?:/(?<top>[\w.-]+)/|(?:\\\\\?\\)?[A-Za-z]:[/\\]|\\\\)";
    // A word that starts with a dash is the next option of a command, not more of a folder's name.
    let (letter, initial) = (r#"[^/\\:;"<>|\s]"#, r#"[^/\\:;"<>|\s-]"#);
    let folder = format!("{letter}+(?: +(?:- +)?{initial}{letter}*)*");
    let rest = format!(r"(?<folders>(?:(?:{folder})?[/\\])*)(?<last>{letter}*)");
    Regex::new(&[before, root, &rest].concat()).expect("the pattern is valid")
});

/// `text` with each absolute path cut down to `…/` and its file name.
pub(crate) fn redact_paths(text: &str) -> Cow<'_, str> {
    if !text.contains(['/', '\\']) {
        return text.into();
    }
    PATH.replace_all(text, |found: &Captures<'_>| {
        let top = found.name("top").map(|top| top.as_str());
        if top.is_some_and(|top| !TOP_FOLDERS.contains(&top) && !Path::new("/").join(top).is_dir())
        {
            return found[0].to_owned();
        }
        let parent = found["folders"].trim_end_matches(['/', '\\']);
        let parent = if parent.is_empty() { top.unwrap_or_default() } else { parent };
        let is_user = ["home", "Users"].contains(&parent);
        format!("{}…/{}", &found["before"], if is_user { "" } else { &found["last"] })
    })
}

#[cfg(test)]
mod tests {
    use super::redact_paths;

    #[test]
    fn paths_keep_only_their_file_name() {
        for (text, redacted) in [
            ("cannot read /home/ann/in-3.npy: gone", "cannot read …/in-3.npy: gone"),
            ("/Users/ann/My Project - Copy (2)/x.npy: gone", "…/x.npy: gone"),
            ("copy /tmp/a/x to /var/b/y", "copy …/x to …/y"),
            ("file = \"/mnt/q/x.npy\"", "file = \"…/x.npy\""),
            ("cc -I/opt/sdk/include --out=/tmp/o", "cc -I…/include --out=…/o"),
            (r"in C:\Users\ann\x.npy", "in …/x.npy"),
            (r"in \\?\C:\Users\ann\x.npy", "in …/x.npy"),
            (r"in \\server\share\x.npy", "in …/x.npy"),
            ("cd /home/ann", "cd …/"),
            (r"cd C:\Users\ann", "cd …/"),
        ] {
            assert_eq!(redact_paths(text), redacted);
        }
    }

    #[test]
    fn other_slashes_stay() {
        for text in [
            "BM_copy/tmp/64",
            "GET /api/users/7",
            "y[i] = x[i] /n/ 2; // a/b",
            "../data/x.npy",
            "12 GB/s",
            "https://example.org/home/page",
            "…/x.npy",
        ] {
            assert_eq!(redact_paths(text), text);
        }
    }
}
