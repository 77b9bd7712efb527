//! One kernel of a transform: its stages, its threads, and its layout in workgroup memory.

use serde::Serialize;

use super::Budget;
use super::tables::{Constants, TableGrid, Tables};

/// The threads that reach memory together, and the 4-byte banks that serve them.
const WARP: usize = 32;
/// Neighbouring threads should cover at least a 32-byte sector of memory.
const SECTOR_POINTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PassKind {
    Plain,
    /// The whole of Rader's algorithm.
    PrimeConvolution,
    /// Part or all of Bluestein's.
    Chirp {
        enters: bool,
        filters: bool,
        leaves: bool,
    },
}

/// Mirrored by `kernels/fft/pass.wgsl`. A row of `size` points is `columns` interleaved lanes of
/// `length` points each.
#[derive(Debug, Serialize)]
pub(crate) struct FftPass {
    length: usize,
    pub columns: usize,
    /// The lanes of one workgroup.
    pub lanes: usize,
    threads: usize,
    source_pitch: usize,
    pub target_pitch: usize,
    /// The distance between a lane's results.
    output_span: usize,
    /// The two factors of the twiddles that follow an earlier pass.
    entry_roots: Option<[TableGrid; 2]>,
    chirp: Option<TableGrid>,
    /// Rader's order of the inputs, and of the outputs.
    orders: Option<[TableGrid; 2]>,
    stages: Vec<Stage>,
    /// The layout between each stage and the next.
    layouts: Vec<TileLayout>,
    /// Whether real and imaginary parts cross workgroup memory in turn, in half the space.
    split: bool,
    tile_length: usize,
    #[serde(skip)]
    pub tables: Tables,
}

/// DFTs of `radix` points. A radix of 1 only moves data, so that memory is read or written in runs.
#[derive(Debug, Serialize)]
struct Stage {
    radix: usize,
    /// The DFTs of one lane.
    count: usize,
    /// The DFTs of one thread.
    rounds: usize,
    /// Whether neighbouring threads take neighbouring lanes rather than neighbouring points.
    across: bool,
    output_span: usize,
    roots: Option<TableGrid>,
    /// The convolution's filter, in the stage that applies it.
    response: Option<TableGrid>,
}

/// Each `block` of a lane's points is followed by `padding` unused slots.
#[derive(Clone, Copy, Debug, Serialize)]
struct TileLayout {
    block: usize,
    padding: usize,
    lane_pitch: usize,
    /// How many of its points each DFT of the next stage reads in one turn.
    piece_radix: usize,
}

impl FftPass {
    /// `span` is the product of the lengths of the transform's earlier passes.
    pub(crate) fn new(
        n: usize,
        size: usize,
        length: usize,
        span: usize,
        kind: PassKind,
        budget: &Budget,
    ) -> Self {
        let (enters, leaves, response) = match kind {
            PassKind::Plain => (false, false, None),
            PassKind::PrimeConvolution => (true, true, Some(Constants::PrimeResponse { n })),
            PassKind::Chirp { enters, filters, leaves } => {
                (enters, leaves, filters.then_some(Constants::ChirpResponse { n, size }))
            }
        };
        let mut pass = Self {
            length,
            columns: size / length,
            lanes: 1,
            threads: WARP,
            source_pitch: if enters { n } else { size },
            target_pitch: if leaves { n } else { size },
            output_span: if response.is_some() { 1 } else { span },
            entry_roots: None,
            chirp: None,
            orders: None,
            stages: Vec::new(),
            layouts: Vec::new(),
            split: false,
            tile_length: 1,
            tables: Tables::default(),
        };
        let permutes = kind == PassKind::PrimeConvolution;
        pass.add_stages(&budget.radices(length, size), response, permutes);
        pass.choose_threads(budget);
        let count = pass.stages[if enters { 0 } else { pass.stages.len() - 1 }].count;
        if permutes {
            let grids = [
                (Constants::PrimeInputs { n }, count),
                (Constants::PrimeOutputs { n }, pass.threads),
            ];
            pass.orders = Some(grids.map(|(table, columns)| pass.tables.add(table, columns)));
        } else if enters || leaves {
            pass.chirp = Some(pass.tables.add(Constants::Chirp { n }, count * pass.columns));
        }
        if span > 1 {
            let Stage { radix, count, .. } = pass.stages[0];
            let roots = |rows, step| Constants::Roots { rows, step, order: span * length };
            let factors = [roots(radix, count), roots(count, 1)];
            pass.entry_roots = Some(factors.map(|table| pass.tables.add(table, span)));
        }
        pass.choose_layouts(budget);
        pass
    }

    pub(crate) fn radices(&self) -> impl Iterator<Item = usize> {
        self.stages.iter().map(|stage| stage.radix)
    }

    pub(crate) fn twiddle_depth(&self) -> usize {
        let within = self.stages.iter().filter(|stage| stage.roots.is_some()).count();
        within + self.entry_roots.map_or(0, |factors| factors.len())
    }

    fn add_stages(&mut self, radices: &[usize], response: Option<Constants>, permutes: bool) {
        let (strided, length) = (self.columns > 1, self.length);
        let is_scattered = |radix: usize| length / radix < SECTOR_POINTS;
        // A convolution takes the radices ascending and then descending, and shares the largest.
        let ascending = &radices[..if response.is_some() { radices.len() - 1 } else { 0 }];
        let route: Vec<_> = ascending.iter().chain(radices.iter().rev()).copied().collect();
        let copies_in = !permutes && !strided && is_scattered(route[0]);
        let copies_out = permutes || self.output_span == 1 && is_scattered(route[route.len() - 1]);
        let route = copies_in.then_some(1).into_iter().chain(route).chain(copies_out.then_some(1));
        let (mut span, mut response) = (1, response);
        for radix in route {
            let roots = Constants::Roots { rows: radix, step: 1, order: span * radix };
            let roots = (span > 1 && radix > 1).then(|| self.tables.add(roots, span));
            let response = response.take_if(|_| span * radix == length);
            let output_span = if response.is_some() { 1 } else { span };
            self.stages.push(Stage {
                radix,
                count: length / radix,
                rounds: 1,
                across: strided,
                output_span,
                roots,
                response: response
                    .map(|table| self.tables.add(table, length / radix * self.columns)),
            });
            span = output_span * radix;
        }
        let last = self.stages.len() - 1;
        self.stages[last].across = self.output_span > 1;
    }

    /// Few idle threads, with about the budget's points for each thread and workgroup.
    fn choose_threads(&mut self, budget: &Budget) {
        let lane_counts = if self.columns == 1 {
            1..=((4 * budget.tile_points).min(budget.single_pass) / self.length).max(1)
        } else {
            let most = (budget.strided_tile_points / self.length).max(1);
            let wanted = (8 * budget.tile_points / self.length).clamp(2 * SECTOR_POINTS, WARP);
            let lanes = 1 << most.min(wanted).ilog2();
            lanes..=lanes
        };
        let cost = |&(lanes, threads): &(usize, usize)| {
            let held = |stage: &Stage| (lanes * stage.count).div_ceil(threads) * stage.radix;
            let points = (lanes * self.length) as f64;
            let slots = (self.stages.iter().map(held).sum::<usize>() * threads) as f64;
            let most = self.stages.iter().map(held).max().unwrap_or(1) as f64;
            let distance = |actual: f64, wanted: usize| (actual / wanted as f64).log2().powi(2);
            slots / points / self.stages.len() as f64
                + 0.4 * distance(most, budget.thread_points)
                + 0.1 * distance(points, budget.tile_points)
        };
        let thread_counts = (WARP..=budget.threads).step_by(WARP);
        let shapes = lane_counts.flat_map(|lanes| thread_counts.clone().map(move |t| (lanes, t)));
        let scored = shapes.map(|shape| (cost(&shape), shape));
        if let Some((_, shape)) = scored.min_by(|a, b| a.0.total_cmp(&b.0)) {
            (self.lanes, self.threads) = shape;
        }
        for stage in &mut self.stages {
            stage.rounds = (self.lanes * stage.count).div_ceil(self.threads);
        }
    }

    /// A small tile lets more workgroups share a multiprocessor, which gains more than the further
    /// barriers cost. So points cross it in turns: a piece, or a part, at a time.
    fn choose_layouts(&mut self, budget: &Budget) {
        // A stage that only copies has one point, and so takes it in one piece.
        let copies_out = self.stages[self.stages.len() - 1].radix == 1;
        let is_large = self.lanes * self.length > 5 * budget.tile_points;
        let pieces = if is_large { 4 } else { 2 };
        for split in [copies_out, true] {
            let slot_bytes = if split { 4 } else { 8 };
            let max_pitch = budget.workgroup_bytes / slot_bytes / self.lanes;
            let pieces = if copies_out { 1 } else { pieces };
            let layout = |pair| self.best_layout(pair, pieces, 4 * WARP / slot_bytes, max_pitch);
            if let Some(layouts) = self.stages.array_windows().map(layout).collect() {
                (self.layouts, self.split) = (layouts, split);
                let pitch = self.layouts.iter().map(|layout| layout.lane_pitch).max();
                self.tile_length = pitch.map_or(1, |pitch| pitch * self.lanes);
                return;
            }
        }
        unreachable!("the budget admits only passes that fit");
    }

    /// The padding that meets the fewest bank conflicts, of those that fit.
    fn best_layout(
        &self,
        [writer, reader]: &[Stage; 2],
        pieces: usize,
        banks: usize,
        max_pitch: usize,
    ) -> Option<TileLayout> {
        let (span, block) = (writer.output_span, writer.output_span * writer.radix);
        let piece_radix = reader.radix.div_ceil(pieces);
        let blocks = piece_radix * reader.count / block;
        let paddings = 0..if block == 1 || blocks == 1 { 1 } else { banks };
        let layouts = paddings.flat_map(|padding| {
            let gaps = 0..if self.lanes == 1 { 1 } else { banks };
            let filled = blocks * (block + padding);
            gaps.map(move |gap| TileLayout {
                block,
                padding,
                lane_pitch: filled + gap,
                piece_radix,
            })
        });
        let cost = |layout: &TileLayout| {
            let written = |t: usize| t / span % blocks * (block + layout.padding) + t % span;
            let read = |t: usize| t + t / block * layout.padding;
            // Memory that padding takes could have held another workgroup.
            let overhead = layout.lane_pitch as f64 / (blocks * block) as f64;
            self.bank_conflict_degree(writer, layout, banks, written)
                + self.bank_conflict_degree(reader, layout, banks, read)
                + 2.0 * overhead
        };
        let fitting = layouts.filter(|layout| layout.lane_pitch <= max_pitch);
        let scored = fitting.map(|layout| (cost(&layout), layout));
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, best)| best)
    }

    /// The mean number of cycles that the banks need to serve neighbouring threads.
    fn bank_conflict_degree(
        &self,
        stage: &Stage,
        layout: &TileLayout,
        banks: usize,
        place: impl Fn(usize) -> usize,
    ) -> f64 {
        let items = (self.lanes * stage.count).min(4 * WARP);
        let cycles = |first: usize| {
            let mut queues = [0; WARP];
            for item in first..items.min(first + banks) {
                let (lane, t) = match stage.across {
                    true => (item % self.lanes, item / self.lanes),
                    false => (item / stage.count, item % stage.count),
                };
                queues[(lane * layout.lane_pitch + place(t)) % banks] += 1;
            }
            queues.into_iter().max().unwrap_or(0)
        };
        (0..items).step_by(banks).map(cycles).sum::<usize>() as f64 / items.div_ceil(banks) as f64
    }
}
