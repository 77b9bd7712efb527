//! The cases that a job's options ask for.

use anyhow::{Result, ensure};

use super::matmul::{Data, Method, Shape, Tile};
use super::{DECLARATION, ID, Op, SINGLE_PASS, TILE_SWEEP_SIDE, peak};
use crate::engine::Request;
use crate::report::CaseKey;

pub(crate) const MAX_ELEMENTS: usize = 1 << 30;
pub(crate) const MAX_BATCH: usize = 256;

struct CaseList<'r> {
    request: &'r Request<'r>,
    elements: Vec<usize>,
    bytes: Vec<usize>,
    shapes: Vec<Shape>,
    data: Data,
    /// Whether the tile sweep is the full one, if there is a sweep.
    full_sweep: Option<bool>,
    cases: Vec<CaseKey>,
}

pub(crate) fn for_request(request: &Request<'_>) -> Result<Vec<CaseKey>> {
    let (job, options) = (request.job, request.options(&DECLARATION));
    let mut list = CaseList {
        request,
        elements: options.sizes("n", 1..=MAX_ELEMENTS)?,
        bytes: options.sizes("bytes", 4..=4 * MAX_ELEMENTS)?,
        shapes: options.list("matmul")?,
        data: options.get("data")?,
        full_sweep: job.options.get("tile-sweep").map(|tier| tier == "full"),
        cases: Vec::new(),
    };
    let whole_words = list.bytes.iter().all(|bytes| bytes % 4 == 0);
    ensure!(whole_words, "--bytes must be multiples of 4, since buffers are copied in words");

    // An option that concerns some operations asks for those.
    let given = |op: &Op| op.options().iter().any(|name| job.options.contains_key(*name));
    let implied: Vec<_> = Op::ALL.into_iter().filter(given).collect();
    let ops = match job.list::<Op>("op")? {
        Some(ops) => ops,
        None if implied.is_empty() => Op::ALL.to_vec(),
        None => implied,
    };
    for name in job.options.keys().filter(|name| *name != "op") {
        let used = ops.iter().any(|op| op.options().contains(&name.as_str()));
        ensure!(used, "--{name} applies to none of the operations that --op names");
    }
    Op::ALL.into_iter().filter(|op| ops.contains(op)).for_each(|op| list.add(op));
    Ok(list.cases)
}

fn key(op: Op, variant: &str) -> CaseKey {
    CaseKey::new(ID, variant).with("op", op.name())
}

impl CaseList<'_> {
    /// Those of `offered` that were asked for; or else those that run by default.
    fn variants(
        &self,
        offered: &[&'static str],
        by_default: impl Fn(&str) -> bool,
    ) -> Vec<&'static str> {
        let asked = &self.request.job.variants;
        let wanted = |name: &&str| {
            if asked.is_empty() {
                by_default(name)
            } else {
                asked.iter().any(|asked| asked == name)
            }
        };
        offered.iter().copied().filter(wanted).collect()
    }

    fn is_given(&self, option: &str) -> bool {
        self.request.job.options.contains_key(option)
    }

    fn add(&mut self, op: Op) {
        let gpu = key(op, "gpu");
        let cases = match op {
            Op::Matmul => return self.add_matmuls(),
            _ if op.is_vector() => return self.add_vectors(op),
            _ if self.variants(&["gpu"], |_| true).is_empty() => return,
            Op::Compile => {
                ["cold", "cached"].map(|source| gpu.clone().with("kind", source)).to_vec()
            }
            Op::Timer => vec![gpu],
            Op::Dispatch => [1, 256].map(|threads| gpu.clone().with("threads", threads)).to_vec(),
            Op::Batch => {
                let sizes: &[usize] = if self.request.quick {
                    &[1, 4, 16, 256]
                } else {
                    &[1, 2, 4, 8, 16, 32, 64, 128, 256]
                };
                sizes.iter().map(|&batch| gpu.clone().with("batch", batch)).collect()
            }
            Op::Fma => {
                let offered = |kind: &_| {
                    self.request.gpu.is_some_and(|gpu| peak::require(*kind, gpu).is_ok())
                };
                peak::MEASURED
                    .into_iter()
                    .filter(offered)
                    .map(|kind| gpu.clone().with("kind", kind.name()))
                    .collect()
            }
            _ => self.bytes.iter().map(|&bytes| gpu.clone().with("bytes", bytes)).collect(),
        };
        self.cases.extend(cases);
    }

    fn add_vectors(&mut self, op: Op) {
        let offered: &[_] =
            if op == Op::Scan { &["gpu", "baseline", SINGLE_PASS, "cpu"] } else { &["gpu", "cpu"] };
        let variants = self.variants(offered, |name| matches!(name, "gpu" | "cpu"));
        for (index, &n) in self.elements.iter().enumerate() {
            self.cases.extend(variants.iter().map(|variant| key(op, variant).with("n", n)));
            let batched = !matches!(op, Op::Sum | Op::Scan) && (index == 0 || !self.request.quick);
            if batched && variants.contains(&"gpu") {
                self.cases.push(key(op, "gpu").with("n", n).with("batch", MAX_BATCH));
            }
        }
    }

    fn add_matmuls(&mut self) {
        let tensor_cores = self.request.gpu.is_some_and(|gpu| gpu.tensor_cores);
        let sweeping = self.full_sweep.is_some();
        let by_default = |name: &str| match Method::of_variant(name) {
            _ if sweeping => name == "gpu",
            Some(Method::F16 | Method::F16x3) => tensor_cores,
            _ => true,
        };
        let variants = self.variants(&Method::ALL.map(Method::variant), by_default);
        let (shapes_given, data_given) = (self.is_given("matmul"), self.is_given("data"));
        let shapes = match sweeping && !shapes_given {
            true => vec![Shape::square(TILE_SWEEP_SIDE.at(self.request.scale()))],
            false => self.shapes.clone(),
        };
        let mut problems: Vec<_> = shapes.iter().map(|&shape| (shape, self.data)).collect();
        if !sweeping && !shapes_given && !data_given {
            problems.insert(2, (shapes[1], Data::Scaled));
        }
        for (shape, data) in problems {
            for method in variants.iter().filter_map(|name| Method::of_variant(name)) {
                let mut key = key(Op::Matmul, method.variant())
                    .with("m", shape.m)
                    .with("n", shape.n)
                    .with("k", shape.k);
                if data != Data::Uniform {
                    if method == Method::F16 && !data_given {
                        continue;
                    }
                    key = key.with("data", data.name());
                }
                let tiles =
                    self.full_sweep.map(|full| Tile::sweep(method, full)).unwrap_or_default();
                self.cases.push(key.clone());
                self.cases.extend(tiles.into_iter().map(|tile| tile.add_to(key.clone())));
            }
        }
    }
}
