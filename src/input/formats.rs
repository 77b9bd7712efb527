//! Binary formats that are not read, named so that the message can say what to save instead.

use anyhow::{Result, bail};

const UNPACK: &str = "unpack it, or compress it with gzip";
const SAVE_NPY: &str = "save the array as .npy with numpy.save";
const SAVE_TABLE: &str = "save the table as CSV, or its numbers as .npy with numpy.save";
const FOREIGN: [(&[u8], &str, &str); 14] = [
    (b"\x89HDF\r\n\x1a\n", "an HDF5 file", SAVE_NPY),
    (b"CDF\x01", "a netCDF file", SAVE_NPY),
    (b"CDF\x02", "a netCDF file", SAVE_NPY),
    (b"MATLAB 5.0 MAT-file", "a MATLAB file", "save the matrix as CSV with writematrix"),
    (b"MATLAB 7.3 MAT-file", "a MATLAB file", "save the matrix as CSV with writematrix"),
    (b"PAR1\x15", "a Parquet file", SAVE_TABLE),
    (b"ARROW1\0\0", "an Arrow or Feather file", SAVE_TABLE),
    (b"SQLite format 3\0", "an SQLite database", SAVE_TABLE),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"),
    (b"\x80\x04\x95", "a Python pickle", SAVE_NPY),
    (b"\x80\x05\x95", "a Python pickle", SAVE_NPY),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard", UNPACK),
    (b"\xfd7zXZ\0", "compressed with xz", UNPACK),
    (b"BZh91AY&SY", "compressed with bzip2", UNPACK),
];

pub(crate) fn refuse_foreign(bytes: &[u8]) -> Result<()> {
    match FOREIGN.iter().find(|(magic, ..)| bytes.starts_with(magic)) {
        Some((_, name, advice)) => bail!("it is {name}, which is not read; {advice}"),
        None => Ok(()),
    }
}

/// What a zip archive with no .npy file is, and what to do with it.
pub(crate) fn describe_archive(names: &[String]) -> &'static str {
    let has = |end: &str| names.iter().any(|name| name.ends_with(end));
    if has("xl/workbook.xml") {
        "it is an Excel workbook, which is not read; save the sheet as CSV"
    } else if has("/data.pkl") {
        "it is a PyTorch file, which is not read; save the tensor as .safetensors or .npy"
    } else {
        "it is a zip archive with no .npy file in it; unpack it"
    }
}
