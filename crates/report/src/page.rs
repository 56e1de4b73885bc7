//! The report as one page that needs no other file, and runs no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use plotters::style::RGBColor;

use crate::arms::differing_keys;
use crate::chart::{self, MAX_POINTS};
use crate::curve::Tracer;
use crate::figures::{chance, figure, interval};
use crate::report::{Contest, LEADERS, Report};
use crate::statistics::Statistic;

/// The points in all of a page's curves, which keeps them to about 2 MB.
const POINTS_IN_A_PAGE: usize = 250_000;

impl Report {
    /// The whole report, with a chart of every metric.
    pub fn to_html(&self) -> String {
        // A leader has a line, and two edges of a band.
        let strokes =
            |own: &Contest| own.metrics().len() * (own.entries.len() + 2 * own.leaders().len());
        let strokes: usize = self.contests.iter().map(strokes).sum();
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
                    @for contest in &self.contests { (section(contest, &self.metric, points)) }
                }
            }
        };
        page.into_string()
    }
}

fn section(contest: &Contest, score: &str, points: usize) -> Markup {
    let mut tracer = Tracer::default();
    let mut chart = |metric: &str, points| {
        let svg = chart::bare(contest, metric, points, &mut tracer);
        html! { figure { figcaption { (metric) } (PreEscaped(svg)) } }
    };

    html! {
        h2 { (contest.env) }
        .lead { (chart(score, MAX_POINTS)) }
        (scores(contest))
        @if contest.entries.len() > LEADERS { p { "The arms after the first " (LEADERS) " are grey." } }
        @if !contest.rivals().is_empty() {
            h3 { "The chance of a better score" }
            p { "Of a run of the row's arm, against a run of the column's. A tie counts half." }
            (chances(contest))
            details { summary { "Settings that differ" } (settings(contest)) }
        }
        details { summary { "Each run" } (runs(contest, score)) }
        h3 { "Other metrics" }
        .charts {
            @for metric in contest.metrics() {
                @if metric != score { (chart(metric, points)) }
            }
        }
    }
}

fn scores(contest: &Contest) -> Markup {
    table(html! {
        tr { th { "Arm" } th { "Runs" } th { "IQM" } th { "95% interval" } th.spare { "Mean" } th.spare { "Median" } }
        @for (rank, entry) in contest.entries.iter().enumerate() {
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

fn chances(contest: &Contest) -> Markup {
    let rivals = contest.rivals();
    table(html! {
        tr { th {} @for rank in 0..rivals.len() { th { (badge(rank)) } } }
        @for (rank, entry) in rivals.iter().enumerate() {
            tr {
                td { (badge(rank)) span.spare { " " (entry.arm.name) } }
                @for rival in rivals { td { (chance(entry.chance_against(rival))) } }
            }
        }
    })
}

fn settings(contest: &Contest) -> Markup {
    let arms = contest.entries.iter().map(|entry| &entry.arm);
    table(html! {
        tr { th { "Setting" } @for rank in 0..arms.len() { th { (badge(rank)) } } }
        @for key in differing_keys(arms.clone()) {
            tr { td { (key) } @for arm in arms.clone() { td { (arm.value(key).unwrap_or("–")) } } }
        }
    })
}

fn runs(contest: &Contest, score: &str) -> Markup {
    table(html! {
        tr { th { "Run" } th { "Seed" } th { "Steps" } th { "Score" } }
        @for (rank, entry) in contest.entries.iter().enumerate() {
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
