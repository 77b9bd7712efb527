//! Which files are images, and which of them are to be compared.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use image::ImageFormat;
use walkdir::WalkDir;

use crate::base::files;
use crate::import;

const MAX_DEPTH: usize = 64;
/// What egui_kittest adds to the name of a snapshot that failed.
const FAILED_SNAPSHOT: &str = ".new.png";
/// Images that the `image` crate has no name for.
const OTHER_EXTENSIONS: [&str; 14] = [
    "svg", "svgz", "heic", "heif", "jxl", "jp2", "ktx", "ktx2", "astc", "basis", "pfm", "psd",
    "dng", "icns",
];

/// The baseline's file and the candidate's, by their path within the folders.
pub(crate) type Listing = BTreeMap<PathBuf, [Option<PathBuf>; 2]>;

/// A part of a folder that could not be searched.
pub(crate) struct Unlisted {
    pub name: PathBuf,
    pub why: String,
}

fn is_image(path: &Path) -> bool {
    let extension = files::extension(path);
    ImageFormat::from_extension(&extension).is_some() || OTHER_EXTENSIONS.contains(&&*extension)
}

/// The images under `folder`, by their paths within it.
pub(crate) fn images_in(folder: &Path) -> impl Iterator<Item = Result<PathBuf, Unlisted>> {
    let within = move |path: &Path| path.strip_prefix(folder).unwrap_or(path).to_owned();
    let entries = WalkDir::new(folder).follow_links(true).max_depth(MAX_DEPTH).into_iter();
    entries.filter_map(move |entry| match entry {
        Ok(entry) if entry.file_type().is_dir() => (entry.depth() == MAX_DEPTH).then(|| {
            let why = format!("it is past the limit of {MAX_DEPTH} levels");
            Err(Unlisted { name: within(entry.path()), why })
        }),
        Ok(entry) => is_image(entry.path()).then(|| Ok(within(entry.path()))),
        Err(error) => {
            // A link that loops has no error of the system's, and leads to nothing new.
            let (why, path) = (error.io_error()?.to_string(), error.path().unwrap_or(folder));
            let may_be_folder = path.is_dir() || path.extension().is_none();
            match is_image(path) && !may_be_folder {
                true => Some(Ok(within(path))),
                false => may_be_folder.then(|| Err(Unlisted { name: within(path), why })),
            }
        }
    })
}

/// Whether the path is an image, or a folder of them. Folders of results hold plots too.
pub fn holds_images(path: &Path) -> bool {
    let is_raster = |name: PathBuf| files::extension(&name) != "svg";
    match path.is_dir() {
        true => images_in(path).flatten().any(is_raster) && !import::is_criterion_folder(path),
        false => is_image(path),
    }
}

/// The accepted snapshot and the failed one, if `path` is the latter.
pub(crate) fn failed_snapshot(path: &Path) -> Option<[PathBuf; 2]> {
    let accepted =
        path.with_file_name(format!("{}.png", files::name(path).strip_suffix(FAILED_SNAPSHOT)?));
    Some([accepted, path.to_owned()])
}

/// Each failed snapshot among a folder's images, beside the accepted one if there is one yet.
pub(crate) fn failed_snapshots(listing: &Listing) -> Listing {
    let pair = |(name, [_, failed]): (&PathBuf, &[Option<PathBuf>; 2])| {
        let [accepted, _] = failed_snapshot(name)?;
        let accepted = listing.get(&accepted).and_then(|[path, _]| path.clone());
        Some((name.clone(), [accepted, failed.clone()]))
    };
    listing.iter().filter_map(pair).collect()
}
