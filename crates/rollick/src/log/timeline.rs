//! Where a run's time goes. Unless a setting asks, no clock is read.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use serde_json::json;
use sysinfo::Process;

use crate::machine::memory_in_use;

/// A trace ends after this many spans, which a viewer still opens quickly.
const MAX_SPANS: usize = 200_000;
const MEMORY_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Act,
    Environment,
    Bonus,
    Advantages,
    Update,
    Critic,
    Evaluate,
    Record,
}

const NAMES: [&str; 8] = [
    "acting",
    "environment",
    "bonuses",
    "advantages",
    "update",
    "critic",
    "evaluation",
    "logs and saving",
];

#[derive(Default)]
pub struct Timeline(Option<Stopwatch>);

struct Stopwatch {
    started: Instant,
    last_lap: Duration,
    totals: [Duration; NAMES.len()],
    trace: Option<Trace>,
}

#[derive(Default)]
struct Trace {
    /// A name, a start and an end.
    spans: Vec<(&'static str, Duration, Duration)>,
    resident_bytes: Vec<(Duration, u64)>,
}

impl Timeline {
    pub fn new(has_timings: bool, has_trace: bool) -> Self {
        Self((has_timings || has_trace).then(|| Stopwatch {
            started: Instant::now(),
            last_lap: Duration::ZERO,
            totals: Default::default(),
            trace: has_trace.then(Trace::default),
        }))
    }

    /// Leaves out the time since the last lap, which was the caller's.
    pub fn resume(&mut self) {
        if let Some(watch) = &mut self.0 {
            watch.last_lap = watch.started.elapsed();
        }
    }

    /// Counts the time since the last lap as spent on `phase`.
    pub fn lap(&mut self, phase: Phase) {
        let Some(watch) = &mut self.0 else { return };
        let (start, end) = (watch.last_lap, watch.started.elapsed());
        watch.totals[phase as usize] += end - start;
        watch.last_lap = end;
        if let Some(trace) = watch.trace.as_mut().filter(|trace| trace.spans.len() < MAX_SPANS) {
            trace.add(phase, start, end);
        }
    }

    /// Time by phase, and then by the kinds of operation that are given.
    pub fn tables(&self, operations: Vec<(&str, Duration)>) -> String {
        let phases = self.0.iter().flat_map(|watch| NAMES.into_iter().zip(watch.totals));
        table("phase", phases.collect()) + "\n" + &table("operation, on all threads", operations)
    }

    /// The timeline in Chrome's trace format, if one is kept.
    pub fn trace(&self) -> Option<String> {
        let trace = self.0.as_ref()?.trace.as_ref()?;
        let micros = |time: Duration| time.as_nanos() as f64 / 1e3;
        let spans = trace.spans.iter().map(|&(name, start, end)| {
            json!({ "name": name, "ph": "X", "ts": micros(start), "dur": micros(end - start), "pid": 1, "tid": 1 })
        });
        let memory = trace.resident_bytes.iter().map(|&(time, bytes)| {
            let args = json!({ "resident MiB": bytes as f64 / f64::from(1 << 20) });
            json!({ "name": "memory", "ph": "C", "ts": micros(time), "args": args, "pid": 1, "tid": 1 })
        });

        let events: Vec<_> = spans.chain(memory).map(|event| event.to_string()).collect();
        Some(format!("{{\"traceEvents\":[\n{}\n]}}\n", events.join(",\n")))
    }
}

impl Trace {
    fn add(&mut self, phase: Phase, start: Duration, end: Duration) {
        // Acting and the environment alternate at every step, so they make one span.
        let is_collecting = matches!(phase, Phase::Act | Phase::Environment);
        let name = if is_collecting { "collection" } else { NAMES[phase as usize] };
        match self.spans.last_mut() {
            Some(last) if (last.0, last.2) == (name, start) => last.2 = end,
            _ => self.spans.push((name, start, end)),
        }

        let is_due =
            self.resident_bytes.last().is_none_or(|&(last, _)| end > last + MEMORY_INTERVAL);
        if is_due && !is_collecting {
            self.resident_bytes.extend(memory_in_use(Process::memory).map(|bytes| (end, bytes)));
        }
    }
}

fn table(title: &str, mut rows: Vec<(&str, Duration)>) -> String {
    rows.retain(|(_, time)| !time.is_zero());
    rows.sort_by_key(|&(_, time)| Reverse(time));
    let total: Duration = rows.iter().map(|&(_, time)| time).sum();

    let lines = rows.into_iter().map(|(name, time)| {
        let share = 100.0 * time.div_duration_f64(total);
        format!("{name:<26}{:>10.3}{share:>7.1}%\n", time.as_secs_f64())
    });
    format!("{title:<26}{:>10}{:>8}\n", "seconds", "share") + &lines.collect::<String>()
}
