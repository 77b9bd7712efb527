//! Results that were recorded on a data-centre GPU, so that there is something to see before the
//! first run. `docs/performance.md` says how to record them again.

use std::path::Path;

use anyhow::Result;

use crate::report::{Report, file};

const FILES: [(&str, &[u8]); 3] = [
    ("Example: transpose", include_bytes!("../../assets/recorded/transpose.kscope.gz")),
    ("Example: first run", include_bytes!("../../assets/recorded/suite-0.kscope.gz")),
    ("Example: second run", include_bytes!("../../assets/recorded/suite-1.kscope.gz")),
];

/// Each result with its title.
pub fn all() -> impl Iterator<Item = Result<(&'static str, Report)>> {
    FILES.into_iter().map(|(title, bytes)| {
        let text = std::io::read_to_string(flate2::read::GzDecoder::new(bytes))?;
        Ok((title, file::parse(&text, Path::new("example"))?))
    })
}
