//! The observations that a term reads, and those that it runs the policy on.

use rollick_graph::Tensor;

use crate::network::{Encoded, Field, Inputs, Preprocessor, is_single_choice};

pub struct Observations<'a> {
    pub now: &'a Encoded,
    next: Option<Encoded>,
    preprocessor: &'a Preprocessor,
}

impl<'a> Observations<'a> {
    const OF_NEXT: [&'static str; 2] = ["next_obs", "next_legal"];

    /// What it offers besides `obs`.
    pub fn fields(preprocessor: &Preprocessor, has_next: bool) -> Vec<Field> {
        let actions = &preprocessor.spaces.action;
        let masks = ["legal", "next_legal"].map(|name| Field::new(name, actions.width()));
        let masks = masks.into_iter().filter(|_| is_single_choice(actions));
        let all = [Field::new("next_obs", preprocessor.observed().size())].into_iter().chain(masks);
        all.filter(|field| has_next || !Self::OF_NEXT.contains(&field.name)).collect()
    }

    pub fn new(preprocessor: &'a Preprocessor, now: &'a Encoded) -> Self {
        Self { now, next: None, preprocessor }
    }

    pub fn with_next(self, next: Option<Encoded>) -> Self {
        Self { next, ..self }
    }

    pub fn read(&self, field: &str) -> Option<Tensor> {
        match field {
            "obs" => Some(self.now.flat()),
            "legal" => Some(self.now.legal()),
            "next_obs" => self.next.as_ref().map(Encoded::flat),
            "next_legal" => self.next.as_ref().map(Encoded::legal),
            _ => None,
        }
    }

    /// The network's inputs for what a term passes to the policy. Observations that it has made
    /// itself take the place of the present ones, with their masks and their memory.
    pub fn inputs(&self, flat: Tensor) -> Encoded {
        let known = [self.now].into_iter().chain(&self.next).find(|own| own.flat().is(flat));
        known.cloned().unwrap_or_else(|| {
            Encoded(Inputs { leaves: self.preprocessor.split(flat), ..self.now.0.clone() })
        })
    }
}
