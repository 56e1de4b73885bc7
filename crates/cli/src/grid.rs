//! The seeds and settings that a batch covers, and a folder name for each combination.

use std::collections::HashSet;
use std::ops::Range;
use std::str::FromStr;

use rollick::config::parse_count;
use rollick::{Error, Result};

const MAX_RUNS: usize = 10_000;
/// Leaves room in the 260 characters that many Windows programs allow a path.
const MAX_NAME_LEN: usize = 100;

/// A setting, and the values to try as they were typed.
#[derive(Clone)]
pub struct Axis {
    pub key: String,
    values: Vec<String>,
}

/// One value from each axis.
#[derive(Clone, Default)]
pub struct Point {
    /// Each as `KEY=VALUE`.
    pub assignments: Vec<String>,
}

impl FromStr for Axis {
    type Err = &'static str;

    /// A comma within brackets, braces or quotes belongs to its value.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "expected KEY=VALUE,VALUE…, such as algo.gamma=0.9,0.99";
        let (key, list) = text.split_once('=').ok_or(FORM)?;

        let (mut values, mut value) = (Vec::new(), String::new());
        for piece in list.split(',') {
            value += piece;
            let text = value.trim();
            if text.starts_with(['[', '{', '"', '\'']) && text.parse::<toml::Value>().is_err() {
                value.push(',');
            } else {
                values.push(std::mem::take(&mut value).trim().to_owned());
            }
        }

        match key.trim() {
            key if key.eq_ignore_ascii_case("seed") => Err("give seeds with --seeds, such as 0..5"),
            key if key.eq_ignore_ascii_case("threads") => Err("threads never change a result"),
            _ if !value.is_empty() => Err("a bracket, brace or quote is not closed"),
            _ if values.iter().any(String::is_empty) => Err(FORM),
            key => Ok(Self { key: key.to_owned(), values }),
        }
    }
}

impl Point {
    /// Every combination, with the last axis changing fastest. No axes give one point.
    pub fn all_of(axes: &[Axis], seeds: usize) -> Result<Vec<Self>> {
        let runs = axes.iter().fold(seeds, |runs, axis| runs.saturating_mul(axis.values.len()));
        if runs > MAX_RUNS {
            return Err(Error::Input(format!("a batch has at most {MAX_RUNS} runs, not {runs}")));
        }
        if let Some(key) = first_repeat(axes.iter().map(|axis| axis.key.clone())) {
            return Err(Error::Input(format!("--grid has {key} twice; list its values in one")));
        }

        let mut points = vec![Self::default()];
        for Axis { key, values } in axes {
            let with = |point: &Self, value| Self {
                assignments: [&point.assignments[..], &[format!("{key}={value}")]].concat(),
            };
            points =
                points.iter().flat_map(|point| values.iter().map(|own| with(point, own))).collect();
        }

        match first_repeat(points.iter().map(Self::folder)) {
            Some(name) => {
                Err(Error::Input(format!("two of --grid's values would share the folder {name}")))
            }
            None => Ok(points),
        }
    }

    /// A name that any file system takes. A long one is cut, and ends in a hash of the whole.
    pub fn folder(&self) -> String {
        let whole = self.assignments.join(",").replace("={}", "=on");
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "=,.-+_".contains(letter);
        let words: Vec<_> =
            whole.split(|letter| !is_plain(letter)).filter(|word| !word.is_empty()).collect();

        let name = words.join("_");
        match name.get(..MAX_NAME_LEN) {
            Some(start) => format!("{start}-{:016x}", rollick_state::derive_seed(0, &whole)),
            None => name,
        }
    }
}

/// `A..B` leaves B out, and `A..=B` takes it in.
pub fn parse_seeds(text: &str) -> Result<Range<u64>, &'static str> {
    let read = || {
        let (start, end) = text.split_once("..")?;
        let end = match end.strip_prefix('=') {
            Some(last) => parse_count(last.trim())?.checked_add(1)?,
            None => parse_count(end.trim())?,
        };
        Some(parse_count(start.trim())?..end)
    };
    let seeds = read().filter(|seeds| !seeds.is_empty() && i64::try_from(seeds.end).is_ok());
    seeds.ok_or("expected a range that is not empty, such as 3..6 for the seeds 3, 4 and 5")
}

/// Some file systems ignore letter case.
fn first_repeat(mut names: impl Iterator<Item = String>) -> Option<String> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(name.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commas_between_values_part_them() {
        let axis: Axis = "a.b = [64, 64],none, {x=1,y='p,q'},tanh".parse().unwrap();
        assert_eq!(axis.values, ["[64, 64]", "none", "{x=1,y='p,q'}", "tanh"]);
    }

    #[test]
    fn a_folder_name_is_one_short_step_of_a_path() {
        let name = |value: &str| Point { assignments: vec![format!("env.id={value}")] }.folder();
        assert_eq!(name("../ALE/Pong-v5"), "env.id=.._ALE_Pong-v5");
        assert_eq!(name("{}"), "env.id=on");

        let long = ["a", "b"].map(|end| name(&("x".repeat(300) + end)));
        assert!(long[0] != long[1] && long[0].len() < 255);
    }
}
