//! What each copy remembers of its episode, and how a new observation compares with that.

use rand::RngExt;
use rollick_env::{Batch, Space, View};
use rollick_graph::{Column, Element, Executor, Tensor, Values};
use rollick_state::{State, StateError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::ObservationInput;
use super::normalizer::Normalizer;
use crate::bonus::history::observation_bytes;
use crate::bonus::setup::Setup;
use crate::bonus::{Tools, Transition};
use crate::learning::RowProgram;

/// The observations that are embedded at once, and the pairs that are compared at once.
const ROWS: usize = 256;
const PAIRS: usize = 1_024;

/// Which entry gives way once a memory is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Replacement {
    /// Any.
    Random,
    /// The oldest.
    Fifo,
}

#[derive(Clone, Copy)]
pub struct MemoryPlan {
    pub capacity: usize,
    pub replacement: Replacement,
    /// The numbers in an observation's code.
    pub width: usize,
    /// Whether a memory starts with its episode's first observation, rather than empty.
    pub keeps_first: bool,
    /// The most entries that a new observation is compared with. They are evenly spaced.
    pub comparisons: usize,
    /// Whether its comparison with itself comes before those.
    pub compares_with_itself: bool,
}

pub struct Judgement {
    pub score: f32,
    pub remembers: bool,
}

pub struct EpisodeMemories {
    plan: MemoryPlan,
    space: Space,
    copies: usize,
    memories: Vec<Memory>,
    /// Whether the codes were made by an earlier model.
    is_stale: bool,
    input: ObservationInput,
    embed: RowProgram,
    pair: [Column; 2],
    compare: RowProgram,
}

/// Observations are kept beside their codes, so that a changed model can embed them again.
#[derive(Clone, Default)]
struct Memory {
    observations: Batch,
    codes: Vec<f32>,
    insertions: u64,
}

impl EpisodeMemories {
    /// `embed` takes encoded leaves. `compare` takes a new code and a remembered one.
    pub fn declare(
        setup: &mut Setup<'_, '_>,
        normalizer: &Normalizer,
        plan: MemoryPlan,
        embed: impl FnOnce(&[Tensor]) -> Tensor,
        compare: impl FnOnce(Tensor, Tensor) -> Tensor,
    ) -> Self {
        let (space, copies) = (setup.spaces().observation, setup.context.env.copies());
        let (input, blueprint) =
            (ObservationInput::declare(setup, normalizer, ROWS), setup.blueprint());
        let pair = [(); 2].map(|()| blueprint.column(Element::F32, &[plan.width], PAIRS));
        Self {
            embed: RowProgram::declare(blueprint, ROWS, plan.width, || embed(&input.read())),
            compare: RowProgram::declare(blueprint, PAIRS, 1, || {
                compare(pair[0].read(), pair[1].read())
            }),
            memories: Vec::new(),
            is_stale: false,
            plan,
            space,
            copies,
            input,
            pair,
        }
    }

    /// Goes through the transitions in order. `judge` gets the comparisons of each one's next
    /// observation with what its episode remembers from before it.
    pub fn score(
        &mut self,
        tools: &mut Tools<'_>,
        transitions: &[Transition<'_>],
        scores: &mut [f32],
        judge: impl Fn(&Transition<'_>, &mut [f32]) -> Judgement,
    ) {
        self.refresh(tools.executor);
        let next: Vec<_> = transitions.iter().map(|transition| transition.next).collect();
        let (width, codes) = (self.plan.width, self.codes(tools.executor, &next));
        let (mut codes, mut scores) = (codes.chunks(width), scores.iter_mut());

        // The copies of one step are compared in one batch.
        for step in transitions.chunk_by(|a, b| a.copy < b.copy) {
            step.iter().for_each(|transition| self.begin(tools, transition));
            let step: Vec<_> = step.iter().zip(codes.by_ref()).collect();
            let mut comparisons = self.comparisons(tools.executor, &step);

            let mut rest = &mut comparisons[..];
            for ((transition, code), score) in step.into_iter().zip(scores.by_ref()) {
                let len = self.memories[transition.copy].codes.len() / width;
                let len =
                    len.min(self.plan.comparisons) + usize::from(self.plan.compares_with_itself);
                let judgement = judge(transition, rest.split_off_mut(..len).expect("one for each"));
                *score = judgement.score;
                if transition.outcome.is_ending() {
                    self.memories[transition.copy] = Memory::default();
                } else if judgement.remembers {
                    self.insert(tools, transition.copy, transition.next, code);
                }
            }
        }
    }

    /// The model has changed, so the codes will be made anew.
    pub fn mark_stale(&mut self) {
        self.is_stale = true;
    }

    pub fn forget_all(&mut self) {
        self.memories.clear();
    }

    pub fn planned_bytes(&self) -> u128 {
        // An entry, its code, and a comparison with the two slices that ask for it.
        let entry = observation_bytes(&self.space) + 4 * self.plan.width + 36;
        self.copies as u128 * self.plan.capacity as u128 * entry as u128
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put(
            "insertions",
            self.memories.iter().map(|each| each.insertions).collect::<Vec<_>>(),
        );
        for (copy, memory) in self.memories.iter().enumerate().filter(|(_, it)| it.insertions > 0) {
            state.put_child(&copy.to_string(), memory.observations.save());
        }
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.mark_stale();
        for (copy, insertions) in (0..self.copies).zip(state.counts("insertions")?) {
            let mut memory = Memory { insertions, ..Memory::default() };
            if insertions > 0 {
                memory.observations.fit(&self.space, self.plan.capacity.min(insertions as usize));
                memory.observations.restore(&state.child(&copy.to_string()))?;
            }
            self.memories.push(memory);
        }
        Ok(())
    }

    fn refresh(&mut self, executor: &mut dyn Executor) {
        let mut memories = std::mem::take(&mut self.memories);
        memories.resize(self.copies, Memory::default());
        if std::mem::take(&mut self.is_stale) {
            for Memory { observations, codes, .. } in &mut memories {
                *codes = self.codes(executor, &observations.views().collect::<Vec<_>>());
            }
        }
        self.memories = memories;
    }

    fn begin(&mut self, tools: &mut Tools<'_>, transition: &Transition<'_>) {
        if self.plan.keeps_first && self.memories[transition.copy].insertions == 0 {
            let code = self.codes(tools.executor, &[transition.observation]);
            self.insert(tools, transition.copy, transition.observation, &code);
        }
    }

    fn codes(&mut self, executor: &mut dyn Executor, views: &[View<'_>]) -> Vec<f32> {
        let mut codes = vec![0.0; views.len() * self.plan.width];
        self.embed.map(executor, views, &mut codes, |executor, views| {
            self.input.load(executor, views.iter().copied());
        });
        codes
    }

    fn comparisons(
        &self,
        executor: &mut dyn Executor,
        step: &[(&Transition<'_>, &[f32])],
    ) -> Vec<f32> {
        let pairs = step.iter().flat_map(|&(transition, new)| {
            let (Memory { codes, insertions, .. }, width) =
                (&self.memories[transition.copy], new.len());
            let next = if self.plan.replacement == Replacement::Fifo { *insertions } else { 0 };
            let entries = evenly_spaced(self.plan.comparisons, codes.len() / width, next as usize);
            let old = entries.map(move |entry| &codes[entry * width..][..width]);
            self.plan
                .compares_with_itself
                .then_some(new)
                .into_iter()
                .chain(old)
                .map(move |old| [new, old])
        });
        let pairs: Vec<_> = pairs.collect();

        let (mut comparisons, mut side) = (vec![0.0; pairs.len()], Vec::new());
        self.compare.map(executor, &pairs, &mut comparisons, |executor, pairs| {
            for (index, column) in self.pair.into_iter().enumerate() {
                side.clear();
                pairs.iter().for_each(|pair| side.extend_from_slice(pair[index]));
                executor.write_rows(column, 0, Values::F32(&side));
            }
        });
        comparisons
    }

    fn insert(&mut self, tools: &mut Tools<'_>, copy: usize, observation: View<'_>, code: &[f32]) {
        let (memory, MemoryPlan { capacity, width, .. }) = (&mut self.memories[copy], self.plan);
        let (len, turn) = (memory.observations.copies(), memory.insertions as usize % capacity);
        let place = match self.plan.replacement {
            Replacement::Random if len == capacity => tools.random.random_range(0..capacity),
            _ => turn,
        };

        memory.insertions += 1;
        memory.observations.fit(&self.space, len.max(place + 1));
        memory.observations.observation(place).copy_from(observation);
        memory.codes.resize(memory.observations.copies() * width, 0.0);
        memory.codes[place * width..][..width].copy_from_slice(code);
    }
}

/// The ends of `most` equal parts of a ring of `len` that starts at `first`, or all of the ring if
/// it is no longer.
fn evenly_spaced(most: usize, len: usize, first: usize) -> impl Iterator<Item = usize> {
    let count = most.min(len);
    (1..=count).map(move |part| (first % len + part * len / count - 1) % len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_entry_compared_is_the_latest_even_once_the_ring_has_wrapped() {
        let entries = |most, len, first| evenly_spaced(most, len, first).collect::<Vec<_>>();
        assert_eq!(entries(3, 0, 0), [0; 0]);
        assert_eq!(entries(3, 2, 2), [0, 1]);
        assert_eq!(entries(3, 6, 6), [1, 3, 5]);
        // The ninth insertion went into place 2.
        assert_eq!(entries(3, 6, 9), [4, 0, 2]);
    }
}
