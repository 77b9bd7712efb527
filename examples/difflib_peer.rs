//! Times difflib-fast's join, the peer of the `simjoin` workload, and prints one line of JSON.
//!
//!     cargo run --release --example difflib_peer -- CORPUS [THRESHOLD] [RUNS]

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use difflib_fast::simjoin;
use kernelscope::base::stats::median;
use kernelscope::workloads::simjoin::Corpus;

#[derive(Parser)]
struct Arguments {
    /// Any corpus that `kernelscope run simjoin --input` reads
    corpus: PathBuf,
    #[arg(default_value_t = 0.8)]
    threshold: f64,
    /// The times are the medians of this many runs
    #[arg(default_value_t = 3)]
    runs: usize,
}

fn main() -> Result<()> {
    let Arguments { corpus, threshold, runs } = Arguments::parse();
    let corpus = Corpus::read(&corpus, None)?;
    ensure!(
        corpus.weights.iter().all(|weight| *weight >= 0.0),
        "the peer takes no negative weights"
    );
    let rows: Vec<Vec<_>> = (0..corpus.rows()).map(|row| corpus.row(row).collect()).collect();
    let (mut times, mut pairs) = (Vec::new(), 0);
    for _ in 0..runs {
        let start = Instant::now();
        let built = simjoin::Corpus::from_rows(&rows);
        let build = start.elapsed().as_secs_f64();
        let found = simjoin::cosine_join(&built, threshold);
        times.push((build, start.elapsed().as_secs_f64()));
        pairs = found.len();
    }
    let line = serde_json::json!({
        "peer": "difflib-fast 0.3.5",
        "case": format!("simjoin t={threshold}"),
        "seconds": median(times.iter().map(|time| time.1)).context("no run was asked for")?,
        "build_seconds": median(times.iter().map(|time| time.0)),
        "join_seconds": median(times.iter().map(|time| time.1 - time.0)),
        "rows": rows.len(),
        "pairs": pairs,
        "threads": rayon::current_num_threads(),
    });
    println!("{line}");
    Ok(())
}
