//! `rollick list`

use rollick::Recipe;
use rollick::config::Algo;
use rollick::env::Native;

use crate::arguments::Catalogue;

pub fn list(what: Catalogue) -> String {
    let rows: Vec<(&str, String)> = match what {
        Catalogue::Envs => Native::ALL.iter().map(|native| (native.id, describe(native))).collect(),
        Catalogue::Algos => {
            Algo::ALL.iter().map(|&(name, summary)| (name, summary.into())).collect()
        }
        Catalogue::Recipes => {
            Recipe::ALL.iter().map(|recipe| (recipe.algo, recipe.env.into())).collect()
        }
    };

    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    rows.iter().map(|(name, text)| format!("{name:width$}  {text}")).collect::<Vec<_>>().join("\n")
}

fn describe(native: &Native) -> String {
    let keywords: String =
        native.settings.iter().map(|each| format!(", {} = {}", each.name, each.default)).collect();
    format!(
        "{}: {}, up to {} steps{keywords}",
        native.summary,
        native.make(1, None).spaces(),
        native.time_limit
    )
}
