//! The report as one page that needs no other file, and runs no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use plotters::style::RGBColor;

use crate::arms::{Arm, differing_keys};
use crate::chart::{self, MAX_POINTS};
use crate::curve::Bootstrap;
use crate::figures::{chance, figure, interval};
use crate::report::{Ranking, Report, TOP_ARMS};
use crate::statistics::Statistic;

/// The points in all of a page's curves, which keeps them to about 2 MB.
const POINTS_IN_A_PAGE: usize = 250_000;

impl Report {
    /// The whole report, with a chart of every metric that changes.
    pub fn to_html(&self) -> String {
        // A top arm has a line, and two edges of a band.
        let strokes =
            |own: &Ranking| own.metrics().len() * (own.entries.len() + 2 * own.top().len());
        let strokes: usize = self.rankings.iter().map(strokes).sum();
        let points = (POINTS_IN_A_PAGE / strokes.max(1)).clamp(10, MAX_POINTS);

        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { "Rollick report" }
                    link rel="icon" href="data:,";
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { "Rollick report" }
                    p {
                        "Runs with equal settings form an arm. A run's score is its last "
                        code { (self.metric) } ". Curves and the IQM are means of an arm's middle "
                        "half of runs, with 95% bootstrap intervals."
                    }
                    @for caution in self.cautions() { p.caution { (caution) "." } }
                    @for ranking in &self.rankings { (section(ranking, &self.metric, points)) }
                }
            }
        };
        page.into_string()
    }
}

fn section(ranking: &Ranking, score: &str, points: usize) -> Markup {
    let mut bootstrap = Bootstrap::default();
    let mut chart = |metric: &str, points| {
        let svg = chart::bare(ranking, metric, points, &mut bootstrap);
        html! { figure { figcaption { (metric) } (PreEscaped(svg)) } }
    };

    let others = ranking.metrics().into_iter().filter(|&metric| metric != score);
    let (varying, constant): (Vec<_>, Vec<_>) =
        others.partition(|metric| ranking.entries.iter().any(|own| own.arm.varies_in(metric)));

    html! {
        h2 { (ranking.env) }
        .lead { (chart(score, MAX_POINTS)) }
        (scores(ranking))
        @if ranking.entries.len() > TOP_ARMS { p { "The arms after the first " (TOP_ARMS) " are grey." } }
        @if !ranking.compared().is_empty() {
            h3 { "The chance of a better score" }
            p { "Of a run of the row's arm, against a run of the column's. A tie counts half." }
            (chances(ranking))
            details { summary { "Settings that differ" } (settings(ranking)) }
        }
        details { summary { "Each run" } (runs(ranking, score)) }
        h3 { "Other metrics" }
        .charts { @for metric in varying { (chart(metric, points)) } }
        @if !constant.is_empty() {
            details { summary { "Metrics that never change" } (constants(ranking, &constant)) }
        }
    }
}

fn scores(ranking: &Ranking) -> Markup {
    table(html! {
        tr { th { "Arm" } th { "Runs" } th { "IQM" } th { "95% interval" } th.spare { "Mean" } th.spare { "Median" } }
        @for (rank, entry) in ranking.entries.iter().enumerate() {
            tr {
                td { (badge(rank)) " " (entry.arm.name) }
                td { (entry.count()) }
                td { b { (figure(entry.estimate.map(|own| own.value))) } }
                td { (interval(entry.estimate)) }
                td.spare { (figure(entry.summary(Statistic::Mean))) }
                td.spare { (figure(entry.summary(Statistic::Median))) }
            }
        }
    })
}

fn chances(ranking: &Ranking) -> Markup {
    let compared = ranking.compared();
    table(html! {
        tr { th {} @for rank in 0..compared.len() { th { (badge(rank)) } } }
        @for (rank, entry) in compared.iter().enumerate() {
            tr {
                td { (badge(rank)) span.spare { " " (entry.arm.name) } }
                @for other in compared { td { (chance(entry.chance_against(other))) } }
            }
        }
    })
}

fn settings(ranking: &Ranking) -> Markup {
    let keys = differing_keys(ranking.entries.iter().map(|entry| &entry.arm));
    by_arm(ranking, "Setting", &keys, |arm, key| arm.value(key).unwrap_or("–").to_owned())
}

fn constants(ranking: &Ranking, metrics: &[&str]) -> Markup {
    by_arm(ranking, "Metric", metrics, |arm, metric| figure(arm.logged(metric).next()))
}

/// A row for each key, and a column for each arm.
fn by_arm(ranking: &Ranking, title: &str, keys: &[&str], cell: fn(&Arm, &str) -> String) -> Markup {
    table(html! {
        tr { th { (title) } @for rank in 0..ranking.entries.len() { th { (badge(rank)) } } }
        @for key in keys {
            tr { td { (key) } @for entry in &ranking.entries { td { (cell(&entry.arm, key)) } } }
        }
    })
}

fn runs(ranking: &Ranking, score: &str) -> Markup {
    table(html! {
        tr { th { "Run" } th { "Seed" } th { "Steps" } th { "Score" } }
        @for (rank, entry) in ranking.entries.iter().enumerate() {
            @for run in &entry.arm.runs {
                tr {
                    td { (badge(rank)) " " (run.name) }
                    td { (run.seed.as_deref().unwrap_or("–")) }
                    td { (run.steps()) @if run.is_unfinished() { " so far" } }
                    td { (figure(run.last(score))) }
                }
            }
        }
    })
}

fn table(rows: Markup) -> Markup {
    html! { .scrolls { table { (rows) } } }
}

/// An arm's rank, in the colour of its curves.
fn badge(rank: usize) -> Markup {
    let RGBColor(red, green, blue) = chart::colour(rank);
    html! { span.badge style=(format!("background:#{red:02x}{green:02x}{blue:02x}")) { (rank + 1) } }
}
