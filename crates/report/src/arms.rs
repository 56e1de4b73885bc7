//! Groups runs whose settings are equal, and names each group by what sets it apart.

use std::collections::{BTreeMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use crate::run::Run;

const ALGO: &str = "algo.name";
/// What a table shows as, when it is only asked whether it is there.
const PRESENT: &str = "{}";

/// Runs that repeat one another.
pub struct Arm {
    pub name: String,
    pub runs: Vec<Run>,
}

impl Arm {
    pub fn all_of(runs: Vec<Run>) -> Vec<Self> {
        let mut groups: IndexMap<BTreeMap<String, String>, Vec<Run>> = IndexMap::new();
        for run in runs {
            groups.entry(run.settings.clone().into_iter().collect()).or_default().push(run);
        }

        let mut arms: Vec<_> =
            groups.into_values().map(|runs| Self { name: String::new(), runs }).collect();
        let keys = distinguishing_keys(&arms);
        arms.iter_mut().for_each(|arm| arm.name = arm.name_by(&keys));
        arms
    }

    /// The value of a setting, or whether a table is there.
    pub fn value(&self, key: &str) -> Option<&str> {
        let is_within =
            |own: &String| own.strip_prefix(key).is_some_and(|rest| rest.starts_with('.'));
        let run = &self.runs[0];
        run.setting(key).or_else(|| run.settings.keys().any(is_within).then_some(PRESENT))
    }

    /// All that its runs have logged under a key.
    pub fn logged(&self, metric: &str) -> impl Iterator<Item = f64> {
        self.runs.iter().flat_map(move |run| run.log.series(metric)).map(|(_, value)| value)
    }

    pub fn varies_in(&self, metric: &str) -> bool {
        let mut values = self.logged(metric);
        values.next().is_some_and(|first| values.any(|value| value != first))
    }

    fn name_by(&self, keys: &[String]) -> String {
        let parts = keys.iter().filter_map(|key| match self.value(key)? {
            algo if key == ALGO => Some(algo.to_owned()),
            PRESENT => Some(key.clone()),
            value => Some(format!("{key}={value}")),
        });
        let name = parts.collect::<Vec<_>>().join(", ");
        if name.is_empty() { self.value(ALGO).unwrap_or("runs").to_owned() } else { name }
    }
}

/// Every setting in which some of the arms differ.
pub fn differing_keys<'a>(arms: impl Iterator<Item = &'a Arm> + Clone) -> Vec<&'a str> {
    let keys: IndexSet<_> = arms.clone().flat_map(|arm| arm.runs[0].settings.keys()).collect();
    let differs = |key: &&str| {
        arms.clone().map(|arm| arm.runs[0].setting(key)).collect::<HashSet<_>>().len() > 1
    };
    keys.into_iter().map(String::as_str).filter(differs).collect()
}

/// Enough keys to tell all arms apart. Another algorithm or add-on brings many settings of its own,
/// so those are asked about first, and a key counts only if it tells apart what they have not.
fn distinguishing_keys(arms: &[Arm]) -> Vec<String> {
    let differing = differing_keys(arms.iter());
    let mut tables: Vec<_> =
        differing.iter().filter_map(|key| Some(key.rsplit_once('.')?.0)).collect();
    // `bonus.rnd` says more than `bonus`.
    tables.sort_by_key(|table| !table.contains('.'));
    let candidates: IndexSet<_> =
        [ALGO].into_iter().chain(tables).chain(differing.clone()).collect();

    let (mut keys, mut kinds) = (Vec::new(), vec![0; arms.len()]);
    let mut count = 1;
    for key in candidates {
        let mut finer = IndexSet::new();
        for (kind, arm) in kinds.iter_mut().zip(arms) {
            *kind = finer.insert_full((*kind, arm.value(key))).0;
        }
        if finer.len() > count {
            keys.push(key.to_owned());
            count = finer.len();
        }
    }
    keys
}
