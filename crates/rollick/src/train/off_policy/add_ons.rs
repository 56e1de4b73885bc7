//! The list of off-policy add-ons.

use super::acting::Acting;
use super::add_on::AddOn;
use super::advice::{Advice, AdviceConfig};
use super::hindsight::HerConfig;
use crate::network::{Builder, OffPolicyNetwork};
use crate::{Context, Result};

/// The tables of the ones that are switched on.
#[derive(Clone, Copy)]
pub struct AddOnConfig<'a> {
    pub advice: Option<&'a AdviceConfig>,
    pub her: Option<HerConfig>,
}

impl AddOnConfig<'_> {
    pub(super) fn declare(
        self,
        builder: &mut Builder<'_>,
        context: Context<'_>,
        network: &dyn OffPolicyNetwork,
        acting: &Acting,
        minibatch_rows: usize,
    ) -> Result<Vec<Box<dyn AddOn>>> {
        let mut add_ons = Vec::<Box<dyn AddOn>>::new();
        if let Some(advice) = self.advice {
            let student =
                Advice::declare(advice, builder, context, network, acting, minibatch_rows);
            add_ons.push(Box::new(student?));
        }
        Ok(add_ons)
    }
}
