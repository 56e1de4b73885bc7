//! The summary for a terminal, a spreadsheet and a program.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};
use serde_json::{Value, json};

use crate::figures::{chance, figure, interval, printable};
use crate::report::{Entry, Ranking, Report};
use crate::run::Run;
use crate::statistics::Statistic;

impl Report {
    /// The arms of each environment, the best first. `beats` is as in [`Report::to_csv`].
    pub fn to_json(&self) -> Value {
        let arm = |ranking: &Ranking, entry: &Entry| {
            let run = |run: &Run| {
                json!({
                    "run": run.name,
                    "steps": run.steps(),
                    "finished": !run.is_unfinished(),
                    "score": run.last(&self.metric),
                })
            };
            let beats = ranking.top().iter().map(|other| entry.chance_against(other));
            json!({
                "arm": entry.arm.name,
                "iqm": entry.estimate.map(|own| own.value),
                "interval": entry.estimate.and_then(|own| own.interval),
                "mean": entry.summary(Statistic::Mean),
                "median": entry.summary(Statistic::Median),
                "beats": Value::from_iter(beats),
                "runs": Value::from_iter(entry.arm.runs.iter().map(run)),
            })
        };
        let environments = self.rankings.iter().map(|ranking| {
            let arms = ranking.entries.iter().map(|entry| arm(ranking, entry));
            json!({ "env": ranking.env, "arms": Value::from_iter(arms) })
        });
        json!({ "metric": self.metric, "environments": Value::from_iter(environments) })
    }

    /// A row for each arm. `beats_N` is the chance of a better score than the arm of rank N.
    pub fn to_csv(&self) -> String {
        let compared = self.rankings.iter().map(|ranking| ranking.top().len()).max().unwrap_or(0);
        let head = "env rank arm metric runs unfinished iqm iqm_low iqm_high mean median folders";
        let head = head.split(' ').map(String::from);
        let mut rows =
            vec![head.chain((1..=compared).map(|rank| format!("beats_{rank}"))).collect()];

        let number = |value: Option<f64>| value.map_or(String::new(), |value| value.to_string());
        for Ranking { env, entries } in &self.rankings {
            for (rank, entry @ Entry { arm, estimate, .. }) in (1..).zip(entries) {
                let end = |end: usize| estimate.and_then(|own| Some(own.interval?[end]));
                let folders: Vec<_> = arm.runs.iter().map(|run| as_text(&run.name)).collect();
                let mut row = vec![
                    as_text(env),
                    rank.to_string(),
                    as_text(&arm.name),
                    as_text(&self.metric),
                    arm.runs.len().to_string(),
                    entry.unfinished().to_string(),
                    number(estimate.map(|own| own.value)),
                    number(end(0)),
                    number(end(1)),
                    number(entry.summary(Statistic::Mean)),
                    number(entry.summary(Statistic::Median)),
                    folders.join(" | "),
                ];
                let against = |other| entry.chance_against(entries.get(other)?);
                row.extend((0..compared).map(against).map(number));
                rows.push(row);
            }
        }

        let mut csv = csv::Writer::from_writer(Vec::new());
        rows.iter().try_for_each(|row: &Vec<_>| csv.write_record(row)).expect("equal rows");
        String::from_utf8(csv.into_inner().expect("a vector takes anything")).expect("text")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ranking in &self.rankings {
            let compared = ranking.compared();
            let head = ["", "Arm", "Runs", "IQM", "95% interval", "Mean"].map(String::from);
            let ranks = (1..=compared.len()).map(|rank| format!("> {rank}"));

            let mut table = Table::new();
            table.load_style(presets::NOTHING).set_header(head.into_iter().chain(ranks));
            for (rank, entry) in (1..).zip(&ranking.entries) {
                let own = [
                    rank.to_string(),
                    printable(&entry.arm.name),
                    entry.count(),
                    figure(entry.estimate.map(|own| own.value)),
                    interval(entry.estimate),
                    figure(entry.summary(Statistic::Mean)),
                ];
                let chances = compared.iter().map(|other| chance(entry.chance_against(other)));
                table.add_row(own.into_iter().chain(chances));
            }
            table
                .column_iter_mut()
                .skip(2)
                .for_each(|own| own.set_cell_alignment(CellAlignment::Right));

            let (env, metric) = (printable(&ranking.env), printable(&self.metric));
            writeln!(f, "{env}, by each run's last {metric}\n{}\n", table.trim_fmt())?;
        }

        write!(f, "IQM is the mean of an arm's middle half of runs.")?;
        if self.rankings.iter().any(|ranking| !ranking.compared().is_empty()) {
            write!(f, " \"> N\" is the chance that a run scores better than one of arm N.")?;
        }
        Ok(())
    }
}

/// Keeps a spreadsheet from taking text for a formula.
fn as_text(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
