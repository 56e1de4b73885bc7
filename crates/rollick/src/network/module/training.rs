//! How an algorithm that is a module is trained: its `Update`s and `Target`s.

use rollick_graph::Argument;
use serde::{Deserialize, Serialize};

/// What is left out of a step is the algorithm's setting of the same name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    /// The sizes of the groups into which the trained parameters fall, in order.
    pub groups: Vec<usize>,
    /// A group that acting reads. Further losses join the update that trains it.
    pub acting: usize,
    pub updates: Vec<ModuleUpdate>,
    pub targets: Vec<ModuleTarget>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModuleUpdate {
    pub name: String,
    pub groups: Vec<usize>,
    pub every: u64,
    pub learning_rate: Option<f64>,
    pub max_grad_norm: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModuleTarget {
    pub group: usize,
    pub online: usize,
    pub every: u64,
    pub tau: Option<f64>,
}

impl Training {
    /// Whether it can be run on these trained parameters. It may come from a file.
    pub(super) fn suits(&self, mut parameters: &[Argument]) -> bool {
        let groups = self.groups.iter().map(|&len| parameters.split_off(..len));
        let Some(groups) = groups.collect::<Option<Vec<_>>>() else { return false };
        let shapes =
            |group: usize| Some(Vec::from_iter(groups.get(group)?.iter().map(|own| &own.dims)));

        let is_sound = |(index, own): (usize, &ModuleUpdate)| {
            own.groups.is_sorted_by(|a, b| a < b)
                && own.groups.last().is_some_and(|&last| last < groups.len())
                && own.learning_rate.is_none_or(|rate| rate >= 0.0)
                && own.max_grad_norm.is_none_or(|norm| norm > 0.0)
                && own.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && self.updates[..index].iter().all(|other| other.name != own.name)
        };
        let can_follow = |own: &ModuleTarget| {
            own.group != own.online
                && shapes(own.group).is_some_and(|ours| Some(ours) == shapes(own.online))
                && own.tau.is_none_or(|tau| 0.0 < tau && tau <= 1.0)
        };
        parameters.is_empty()
            && self.acting < groups.len()
            && !self.updates.is_empty()
            && self.updates.iter().enumerate().all(is_sound)
            && self.targets.iter().all(can_follow)
    }
}
