//! An algorithm that a Rust program supplies.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::kind::Algorithm;
use super::off_policy::OffPolicyAlgorithm;
use super::on_policy::OnPolicyAlgorithm;
use crate::Result;
use crate::settings::Code;

/// A program's own algorithm, as a config holds it.
///
/// Only the label is stored. To continue such a run, put the algorithm into the config that goes
/// to [`Agent::restore`](crate::Agent::restore). The run's policy loads without it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnAlgorithm {
    /// What the program calls it.
    pub label: String,
    #[serde(skip)]
    code: Code<Supplied>,
}

pub(super) enum Supplied {
    OnPolicy(Box<dyn OnPolicyAlgorithm>),
    OffPolicy(Box<dyn OffPolicyAlgorithm>),
}

impl OwnAlgorithm {
    pub(super) fn new(label: &str, supplied: Supplied) -> Self {
        Self { label: label.to_owned(), code: Code::new(Arc::new(supplied)) }
    }

    pub(super) fn algorithm(&self) -> Result<Algorithm<'_>> {
        Ok(match self.code.get("algo", "Algo::on_policy or Algo::off_policy")? {
            Supplied::OnPolicy(algorithm) => Algorithm::OnPolicy(&**algorithm),
            Supplied::OffPolicy(algorithm) => Algorithm::OffPolicy(&**algorithm),
        })
    }
}
