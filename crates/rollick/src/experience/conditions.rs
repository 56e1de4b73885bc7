//! What each copy's open episode was begun with: its task or head, and the noise of its latent.

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_env::Outcome;
use rollick_graph::{Blueprint, Column, Element, Executor, Tensor, Values};
use rollick_state::{Random, State, StateError, stream};

use crate::network::Conditioning;

/// For a network that is told nothing, every call does nothing.
pub struct Conditions {
    /// A row is the task, the noise, and the episode's age.
    plan: Option<(Column, Conditioning)>,
    copies: usize,
    /// `[copy][number]`; empty until it is first needed.
    current: Vec<f32>,
    random: Random,
}

impl Conditions {
    pub fn declare(
        blueprint: &mut Blueprint,
        conditioning: Option<&Conditioning>,
        rows: usize,
        copies: usize,
        seed: u64,
    ) -> Self {
        let plan = conditioning
            .map(|own| (blueprint.column(Element::F32, &[2 + own.latent_size], rows), own.clone()));
        Self { plan, copies, current: Vec::new(), random: stream(seed, "conditions") }
    }

    pub fn read(&self) -> Option<Tensor> {
        self.plan.as_ref().map(|(column, _)| column.read())
    }

    /// The steps that each row's episode had taken before it.
    pub fn ages(&self) -> Option<Tensor> {
        self.read().map(|row| row.slice(row.shape().size() - 1, 1).reshape(&[]))
    }

    /// Copies some copies' conditions into the rows from `first_row` on.
    pub fn write(&mut self, executor: &mut dyn Executor, first_row: usize, copies: Range<usize>) {
        let Some((column, _)) = self.plan else { return };
        let width = column.shape().size();
        if self.current.len() != self.copies * width {
            self.current = vec![0.0; self.copies * width];
            (0..self.copies).for_each(|copy| self.begin(copy));
        }
        let rows = &self.current[copies.start * width..copies.end * width];
        executor.write_rows(column, first_row, Values::F32(rows));
    }

    pub fn follow(&mut self, outcomes: &[Outcome]) {
        let Some((column, _)) = self.plan else { return };
        for (copy, &outcome) in outcomes.iter().enumerate() {
            match outcome {
                Outcome::Continued => self.current[(copy + 1) * column.shape().size() - 1] += 1.0,
                _ => self.begin(copy),
            }
        }
    }

    pub fn forget_all(&mut self) {
        self.current.clear();
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        if self.plan.is_some() {
            state.put("current", &self.current);
            state.put_stream("stream", &self.random);
        }
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        if self.plan.is_some() {
            self.current = state.get("current")?;
        }
        Ok(())
    }

    pub fn restore_stream(&mut self, state: &State<'_>) -> Result<(), StateError> {
        if self.plan.is_some() { state.fill_stream("stream", &mut self.random) } else { Ok(()) }
    }

    fn begin(&mut self, copy: usize) {
        let Some((column, own)) = &self.plan else { return };
        let width = column.shape().size();
        let [task, noise @ .., age] = &mut self.current[copy * width..][..width] else { return };

        *task = match own.follows_tasks {
            true => copy * own.count / self.copies,
            false => self.random.random_range(0..own.count),
        } as f32;
        noise.fill_with(|| self.random.sample(StandardNormal));
        *age = 0.0;
    }
}
