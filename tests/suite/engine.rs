//! The engine, driven by a small workload whose variants misbehave in known ways.

use anyhow::{Result, bail};
use kernelscope::base::files;
use kernelscope::base::outcome::Cancel;
use kernelscope::engine::{
    self, Event, Exec, Plan, Request, Session, Span, Trial, Verification, Workload,
};
use kernelscope::gpu::list::{DispatchList, GpuCommand, Grid, ResourceId, Slicing, Word};
use kernelscope::gpu::{Gpu, LoadedList};
use kernelscope::import;
use kernelscope::report::{
    CaseKey, Clock, Declaration, Declared, Job, Record, Report, RunSpec, Side, Status, Variant,
    Work,
};
use kernelscope::shader::Shader;
use kernelscope::workloads::generate;

use crate::support::{Sandbox, gpu, try_run};

const COUNT: usize = 1000;
const GROUP: u32 = 64;

/// Each variant, and the statement that it runs for element `i`.
const KERNELS: [(&str, &str); 8] = [
    ("right", "output[i] = 2 * input[i];"),
    ("off-by-a-little", "output[i] = 2.001 * input[i];"),
    ("skips-the-last", "if i + 1 < 1000 { output[i] = 2 * input[i]; }"),
    ("keeps-state", "output[i] = 2 * input[i]; input[i] += 1;"),
    ("does-not-compile", "output[i] = missing;"),
    ("too-much-memory", "scratch[i] = input[i]; output[i] = 2 * scratch[i];"),
    ("panics", ""),
    ("errs", ""),
];

const fn on_gpu(name: &'static str) -> Variant {
    Variant { name, side: Side::Gpu, about: "" }
}

struct Doubling;

static DECLARATION: Declaration = Declaration {
    id: "doubling",
    title: "Doubling",
    summary: "Doubles a vector.",
    options: &[],
    variants: &[on_gpu("right"), on_gpu("wants-too-much"), on_gpu("loses-the-device")],
    metrics: &[],
    roles: kernelscope::report::Roles::NONE,
    in_suite: false,
    has_users_kernels: false,
};

impl Declared for Doubling {
    fn declaration(&self) -> &'static Declaration {
        &DECLARATION
    }
}

impl Workload for Doubling {
    fn open(&self, request: &Request<'_>) -> Result<Box<dyn Session>> {
        let variants = request.variants(&KERNELS.map(|(name, _)| name));
        Ok(Box::new(DoublingSession { variants, input: generate::uniform(COUNT, request.seed) }))
    }

    fn shaders(&self) -> Result<Vec<Shader>> {
        Ok(Vec::new())
    }
}

struct DoublingSession {
    variants: Vec<String>,
    input: Vec<f32>,
}

impl Session for DoublingSession {
    fn cases(&self) -> Vec<CaseKey> {
        self.variants
            .iter()
            .map(|variant| CaseKey::new("doubling", variant).with("n", COUNT))
            .collect()
    }

    fn prepare<'s>(
        &'s mut self,
        key: &CaseKey,
        exec: &mut Exec<'_>,
    ) -> Result<Box<dyn Trial + 's>> {
        let mut list = DispatchList::default();
        match key.variant.as_str() {
            "panics" => panic!("a bug"),
            "errs" => bail!("a fault"),
            "wants-too-much" => _ = list.scratch::<f32>("too much", 1 << 40),
            "loses-the-device" => exec.gpu()?.device.destroy(),
            _ => {}
        }
        let (_, statement) =
            KERNELS.iter().find(|(name, _)| *name == key.variant).unwrap_or(&KERNELS[0]);
        let source = format!(
            "var<immediate> first_group: u32;
             var<workgroup> scratch: array<f32, 1000000>;
             @group(0) @binding(0) var<storage, read_write> input: array<f32>;
             @group(0) @binding(1) var<storage, read_write> output: array<f32>;
             @compute @workgroup_size({GROUP})
             fn main(@builtin(global_invocation_id) id: vec3u) {{
                 let i = first_group * {GROUP} + id.x;
                 if i < {COUNT} {{ {statement} }}
             }}"
        );
        exec.set_input_hash(files::hash(bytemuck::cast_slice(&self.input)));
        let (resident, output) =
            (list.input::<f32>("input", COUNT), list.output::<f32>("output", COUNT));
        let pass = list.pass(Shader::new("doubling", source), &[resident, output]);
        let dispatch =
            GpuCommand::dispatch(pass, [Word::SliceStart], Grid::new(Word::slice_len(), 1, 1));
        let slicing = Slicing::new(list.estimate(), (COUNT as u32).div_ceil(GROUP), 1);
        list.push(GpuCommand::Stage("double"));
        list.push(slicing.over([dispatch]));
        let loaded = exec.load(list)?;
        exec.initialise(&loaded, resident, &self.input)?;
        Ok(Box::new(DoublingTrial { input: &self.input, resident, output, loaded }))
    }
}

struct DoublingTrial<'s> {
    input: &'s [f32],
    resident: ResourceId,
    output: ResourceId,
    loaded: LoadedList,
}

impl Trial for DoublingTrial<'_> {
    fn spans(&self) -> Vec<Span> {
        vec![Span::DEVICE, Span::HOST]
    }

    fn work(&self) -> Work {
        Work { flops: COUNT as f64, bytes: 8.0 * COUNT as f64, ..Work::default() }
    }

    fn reset(&mut self, exec: &mut Exec<'_>) -> Result<()> {
        exec.reset(&self.loaded)
    }

    fn run(&mut self, span: Span, exec: &mut Exec<'_>) -> Result<()> {
        if span == Span::HOST {
            exec.upload(&self.loaded, self.resident, self.input)?;
        }
        exec.run(&self.loaded)?;
        if span == Span::HOST {
            exec.read::<f32>(&self.loaded, self.output, COUNT)?;
        }
        Ok(())
    }

    fn verify(&mut self, exec: &mut Exec<'_>) -> Result<Verification> {
        let mut verification = Verification::new(COUNT, COUNT, "elements");
        for (i, actual) in
            exec.read::<f32>(&self.loaded, self.output, COUNT)?.into_iter().enumerate()
        {
            let expected = 2.0 * f64::from(self.input[i]);
            verification.expect_close(format_args!("element {i}"), expected, actual.into(), 1e-6);
        }
        Ok(verification)
    }
}

const WORKLOADS: &[&dyn Workload] = &[&Doubling];

fn plan(variants: &[&str], out: Option<std::path::PathBuf>) -> Plan {
    let job = Job {
        variants: variants.iter().map(|&name| name.to_owned()).collect(),
        ..Job::new("doubling")
    };
    Plan::new(WORKLOADS, RunSpec { warmup: Some(1), runs: Some(8), ..RunSpec::new(vec![job]) }, out)
}

#[test]
fn broken_kernels_are_reported_and_have_no_time() {
    let report = try_run(plan(&[], None)).unwrap();
    let outcomes = [
        ("right", Status::Ok, ""),
        ("off-by-a-little", Status::Wrong, "expected"),
        ("skips-the-last", Status::Wrong, "element 999"),
        ("keeps-state", Status::Wrong, "element 0"),
        ("does-not-compile", Status::Failed, "missing"),
        ("too-much-memory", Status::Skipped, "workgroup memory"),
        ("panics", Status::Failed, "a bug"),
        ("errs", Status::Failed, "a fault"),
    ];
    assert_eq!(report.cases.len(), outcomes.len());
    for (case, (variant, status, reason)) in report.cases.iter().zip(outcomes) {
        assert_eq!(
            (case.key.variant.as_str(), case.status),
            (variant, status),
            "{:?}",
            case.reason
        );
        assert!(case.reason.as_deref().unwrap_or_default().contains(reason), "{:?}", case.reason);
        assert_eq!(case.seconds().is_some(), status == Status::Ok);
    }
    assert_eq!(report.cases[2].check.as_ref().unwrap().mismatches[0].actual, "NaN");
}

#[test]
fn a_case_records_rounds_spans_hashes_and_probes() {
    // Only a run of more than a second is probed again at its end.
    let lengthen = &mut |event| {
        if matches!(event, Event::Record(Record::Case { .. })) {
            std::thread::sleep(std::time::Duration::from_millis(1100));
        }
    };
    let report =
        engine::run(plan(&["right"], None), Some(gpu()), &Cancel::default(), lengthen).unwrap();
    let case = &report.cases[0];
    assert_eq!(
        case.rounds().iter().map(|round| round.samples.len()).collect::<Vec<_>>(),
        [2, 2, 1, 1, 1, 1]
    );
    assert_eq!(case.clock, Some(if gpu().timestamps_work() { Clock::Device } else { Clock::Wall }));
    for metric in ["seconds", "host_seconds", "double_seconds", "bandwidth", "setup_seconds"] {
        assert!(case.metric(metric).unwrap() > 0.0, "{metric}");
    }
    assert!(case.ran_kernels && case.kernel_hash.is_some() && case.input_hash.is_some());
    assert_eq!(report.probes.len(), 2);
    assert!(
        report
            .probes
            .iter()
            .all(|probes| probes.bandwidth.unwrap() > 0.0 && probes.flop_rate.unwrap() > 0.0)
    );
}

#[test]
fn cold_cache_samples_are_single_runs() {
    let mut plan = plan(&["right"], None);
    (plan.spec.cold_cache, plan.spec.runs) = (true, Some(1));
    let report = try_run(plan).unwrap();
    assert_eq!((report.cases[0].status, report.cases[0].rounds()[0].batch), (Status::Ok, None));
}

#[test]
fn events_rebuild_the_report_and_the_file_keeps_up() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("live");
    let mut rebuilt = Report::default();
    let report =
        engine::run(plan(&[], Some(path.clone())), Some(gpu()), &Cancel::default(), &mut |event| {
            match event {
                Event::Started(report) => rebuilt = *report,
                Event::Record(record) => {
                    rebuilt.apply(record);
                    assert_eq!(import::open(&path).unwrap().cases.len(), rebuilt.cases.len());
                }
                _ => {}
            }
        })
        .unwrap();
    let json = |report: &Report| serde_json::to_string(&report.cases).unwrap();
    assert_eq!(json(&rebuilt), json(&report));
    assert_eq!(json(&import::open(&path).unwrap()), json(&report));
    assert!(rebuilt.complete);
}

#[test]
fn a_cancelled_run_resumes_without_repeating_itself() {
    let sandbox = Sandbox::new();
    let (path, cancel) = (sandbox.path("cancelled"), Cancel::default());
    let stop_at_first_case = &mut |event| {
        if let Event::Record(Record::Case { .. }) = event {
            cancel.request();
        }
    };
    engine::run(plan(&[], Some(path.clone())), Some(gpu()), &cancel, stop_at_first_case).unwrap();
    let stopped = import::open(&path).unwrap();
    assert!(stopped.can_resume());
    assert_eq!((stopped.cases.len(), stopped.pending().len()), (1, KERNELS.len() - 1));

    try_run(Plan::resume(WORKLOADS, stopped.clone(), &path).unwrap()).unwrap();
    let finished = import::open(&path).unwrap();
    assert!(finished.complete && finished.pending().is_empty());
    assert_eq!(finished.cases[0].rounds()[0], stopped.cases[0].rounds()[0]);
    assert_eq!(finished.cases[0].samples().count(), 8);
}

#[test]
fn a_lost_device_or_a_full_one_loses_no_finished_case() {
    let sandbox = Sandbox::new();
    let (path, doomed) = (sandbox.path("lost"), Gpu::open(None).unwrap());
    let plan = plan(&["wants-too-much", "right", "loses-the-device"], Some(path.clone()));
    let error = engine::run(plan, Some(&doomed), &Cancel::default(), &mut |_| {}).unwrap_err();
    assert!(error.to_string().contains("device was lost"), "{error}");
    let kept = import::open(&path).unwrap();
    let statuses: Vec<_> = kept.cases.iter().map(|case| case.status).collect();
    assert_eq!(statuses, [Status::Skipped, Status::Ok, Status::Failed]);
    assert!(kept.can_resume() && kept.notes.is_empty());
}

#[test]
fn extending_adds_rounds_to_the_named_cases_only() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("extended");
    let report = try_run(plan(&["right"], Some(path.clone()))).unwrap();
    let resumed = try_run(Plan::resume(WORKLOADS, report.clone(), &path).unwrap()).unwrap();
    assert_eq!(resumed.cases[0].rounds().len(), 6);
    let mut longer = Plan::resume(WORKLOADS, report.clone(), &path).unwrap();
    longer.extended.insert(report.cases[0].key.clone());
    try_run(longer).unwrap();
    assert_eq!(import::open(&path).unwrap().cases[0].rounds().len(), 18);
}

/// Measures a process of its own, since other tests share this one's memory.
#[cfg(target_os = "linux")]
#[test]
fn two_hundred_runs_do_not_grow_memory() {
    const ALONE: &str = "KERNELSCOPE_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        let output =
            alone.args(["two_hundred_runs", "--nocapture"]).env(ALONE, "1").output().unwrap();
        let printed =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        return assert!(printed.contains("1 passed"), "{printed}");
    }
    let resident_kib = || -> i64 {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let run = |_| {
        let mut plan = plan(&["right"], None);
        (plan.spec.quick, plan.spec.runs) = (true, Some(1));
        assert!(try_run(plan).unwrap().cases[0].is_ok());
        resident_kib()
    };
    let resident: Vec<_> = (0..200).map(run).collect();
    let lowest = |runs: &[i64]| *runs.iter().min().unwrap();
    let growth = lowest(&resident[175..]) - lowest(&resident[50..75]);
    assert!(growth < 8 * 1024, "grew by {growth} KiB: {resident:?}");
}
