//! What the network remembers of each copy's open episode.

use rollick_env::Outcome;
use rollick_graph::{Blueprint, Column, Element, Executor, Outputs, Tensor, Values};
use rollick_state::{State, StateError};

/// A network's states. Each row of experience keeps the ones that it was acted on with, so
/// training can start a sequence anywhere.
pub struct Memories {
    parts: Vec<Part>,
    copies: usize,
}

struct Part {
    before: Column,
    after: Column,
    /// `[copy][number]`; empty stands for zeros.
    current: Vec<f32>,
}

impl Memories {
    pub fn declare(
        blueprint: &mut Blueprint,
        widths: &[usize],
        rows: usize,
        copies: usize,
    ) -> Self {
        let parts = widths.iter().map(|&width| Part {
            before: blueprint.column(Element::F32, &[width], rows),
            after: blueprint.batch_column(Element::F32, &[width], copies),
            current: Vec::new(),
        });
        Self { parts: parts.collect(), copies }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The states before each row.
    pub fn read(&self) -> Vec<Tensor> {
        self.parts.iter().map(|part| part.before.read()).collect()
    }

    /// Makes the acting program hand back the states after each row.
    pub fn store(&self, outputs: &mut Outputs<'_>, states: &[Tensor]) {
        self.parts.iter().zip(states).for_each(|(part, &state)| outputs.store(part.after, state));
    }

    /// Copies some copies' present states into the rows from `first_row` on.
    pub fn write(
        &mut self,
        executor: &mut dyn Executor,
        first_row: usize,
        copies: std::ops::Range<usize>,
    ) {
        for Part { before, current, .. } in &mut self.parts {
            let width = before.shape().size();
            current.resize(self.copies * width, 0.0);
            let states = &current[copies.start * width..copies.end * width];
            executor.write_rows(*before, first_row, Values::F32(states));
        }
    }

    /// Takes up the states that the acting program has just computed.
    pub fn advance(&mut self, executor: &dyn Executor) {
        self.parts.iter_mut().for_each(|part| executor.read_rows(part.after, 0, &mut part.current));
    }

    /// Sets `all` to the present states from number `first` on, as `[copy][state][number]`.
    pub fn gather(&self, first: usize, all: &mut Vec<f32>) {
        all.clear();
        for copy in 0..self.copies {
            for part in &self.parts[first..] {
                let width = part.before.shape().size();
                all.extend_from_slice(&part.current[copy * width..][..width]);
            }
        }
    }

    /// Clears the copies whose next observation starts an episode.
    pub fn forget_ended(&mut self, outcomes: &[Outcome]) {
        for part in &mut self.parts {
            let states = part.current.chunks_mut(part.before.shape().size()).zip(outcomes);
            let ended = states.filter(|(_, outcome)| **outcome != Outcome::Continued);
            ended.for_each(|(state, _)| state.fill(0.0));
        }
    }

    pub fn forget_all(&mut self) {
        self.parts.iter_mut().for_each(|part| part.current.clear());
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        for (index, part) in self.parts.iter().enumerate() {
            state.put(&index.to_string(), &part.current);
        }
        state
    }

    /// The states may be those of another number of copies, whose episodes will not be continued.
    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        for (index, part) in self.parts.iter_mut().enumerate() {
            part.current = state.get(&index.to_string())?;
        }
        Ok(())
    }
}
