//! A buffer that keeps every stacked observation of every episode, and works out the rest.

use rollick_env::{Batch, Outcome, Step};
use rollick_graph::NO_ROW;

use crate::experience::replay::minibatch::Minibatch;
use crate::experience::replay::shape::ReplayShape;

/// All the bytes of a stacked observation, then its mask.
pub type Seen = Vec<u8>;

#[derive(Clone, Debug, PartialEq)]
pub struct Transition {
    pub observation: Seen,
    pub action: Vec<f32>,
    pub reward: f32,
    pub discount: f32,
    pub bootstrap: Seen,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sequence {
    pub state: Vec<f32>,
    pub transitions: Vec<Transition>,
    /// Each target row's observation and, with memory, previous action.
    pub targets: Vec<(Seen, Vec<f32>)>,
}

#[derive(Default)]
pub struct Episode {
    pub observations: Vec<Seen>,
    pub actions: Vec<Vec<f32>>,
    pub rewards: Vec<f32>,
    states: Vec<Vec<f32>>,
    terminated: bool,
}

pub struct Naive {
    pub shape: ReplayShape,
    copies: Vec<Vec<Episode>>,
}

pub fn seen(shape: &ReplayShape, batch: &Batch, row: usize) -> Seen {
    let of_row =
        |bytes: &[u8]| bytes.chunks(bytes.len() / batch.copies()).nth(row).unwrap().to_vec();
    let mut seen: Seen = batch.leaves().iter().flat_map(|leaf| of_row(leaf.as_bytes())).collect();
    if shape.mask_width > 0 {
        seen.extend(batch.masks().map_or(vec![1; shape.mask_width], of_row));
    }
    seen
}

fn part(values: &[f32], width: usize, index: usize) -> Vec<f32> {
    values[index * width..][..width].to_vec()
}

impl Naive {
    pub fn new(shape: ReplayShape) -> Self {
        Self { copies: (0..shape.copies).map(|_| Vec::new()).collect(), shape }
    }

    pub fn begin(&mut self, copy: usize, observations: &Batch) {
        self.copies[copy].retain(|episode| !episode.actions.is_empty());
        self.copies[copy].push(Episode {
            observations: vec![seen(&self.shape, observations, copy)],
            states: vec![vec![0.0; self.shape.state_width]],
            ..Episode::default()
        });
    }

    pub fn record(&mut self, actions: &[f32], rewards: &[f32], states: &[f32], step: &Step) {
        for (copy, &outcome) in step.outcomes.iter().enumerate() {
            if outcome != Outcome::Idle {
                let next =
                    if outcome.is_ending() { &step.final_observations } else { &step.observations };
                let episode = self.copies[copy].last_mut().unwrap();
                episode.observations.push(seen(&self.shape, next, copy));
                episode.actions.push(part(actions, self.shape.action_width, copy));
                episode.rewards.push(rewards[copy]);
                episode.states.push(part(states, self.shape.state_width, copy));
                episode.terminated = outcome == Outcome::Terminated;
            }
            if outcome != Outcome::Continued {
                self.begin(copy, &step.observations);
            }
        }
    }

    /// A copy's episodes, each with how many of its observations no longer fit.
    pub fn episodes(&self, copy: usize) -> impl Iterator<Item = (&Episode, usize)> {
        let total: usize = self.copies[copy].iter().map(|episode| episode.observations.len()).sum();
        let mut excess = total.saturating_sub(self.shape.capacity / self.shape.copies);
        self.copies[copy].iter().map(move |episode| {
            let lost = excess.min(episode.observations.len());
            excess -= lost;
            (episode, lost)
        })
    }

    pub fn len(&self) -> usize {
        let episodes = (0..self.shape.copies).flat_map(|copy| self.episodes(copy));
        episodes.map(|(episode, lost)| episode.actions.len().saturating_sub(lost)).sum()
    }

    /// Whether step `t` can still be shown when its episode has lost its first observations.
    pub fn can_show(&self, t: usize, lost: usize) -> bool {
        let has_frames = (t + 1).saturating_sub(self.shape.frame_stack) >= lost;
        has_frames && (self.shape.state_width == 0 || t.saturating_sub(1) >= lost)
    }

    /// Every sequence that may be sampled.
    pub fn sequences(&self) -> Vec<Sequence> {
        let episodes = (0..self.shape.copies).flat_map(|copy| self.episodes(copy));
        let sequences = episodes.flat_map(|(episode, lost)| {
            let starts = (0..episode.actions.len()).step_by(self.shape.sequence_length);
            starts.filter(move |&t| self.can_show(t, lost)).map(|t| self.sequence(episode, t))
        });
        sequences.collect()
    }

    fn sequence(&self, episode: &Episode, start: usize) -> Sequence {
        let ReplayShape { sequence_length, n_steps, action_width, state_width, .. } = self.shape;
        let end = episode.actions.len().min(start + sequence_length);
        let transitions: Vec<_> = (start..end).map(|t| self.transition(episode, t)).collect();

        let target = |t: usize| {
            let previous = t.checked_sub(1).map(|before| episode.actions[before].clone());
            (episode.observations[t].clone(), previous.unwrap_or(vec![0.0; action_width]))
        };
        let targets = match state_width {
            0 => vec![(transitions[0].bootstrap.clone(), Vec::new())],
            _ => (start..episode.observations.len().min(end + n_steps)).map(target).collect(),
        };
        Sequence { state: episode.states[start].clone(), transitions, targets }
    }

    fn transition(&self, episode: &Episode, t: usize) -> Transition {
        let end = episode.actions.len().min(t + self.shape.n_steps);
        let discount = |to: usize| self.shape.gamma.powi((to - t) as i32);
        let terminates = episode.terminated && end == episode.actions.len();
        Transition {
            observation: episode.observations[t].clone(),
            action: episode.actions[t].clone(),
            reward: (t..end).map(|k| discount(k) * episode.rewards[k]).sum(),
            discount: if terminates { 0.0 } else { discount(end) },
            bootstrap: episode.observations[end].clone(),
        }
    }
}

/// The sequences in a minibatch, read as a learner would.
pub fn read(shape: &ReplayShape, batch: &Minibatch) -> Vec<Sequence> {
    let real = |rows: &[u32]| -> Vec<usize> {
        rows.iter().take_while(|&&row| row != NO_ROW).map(|&row| row as usize).collect()
    };
    let transition = |row: usize| Transition {
        observation: seen(shape, &batch.observations, row),
        action: part(&batch.actions, shape.action_width, row),
        reward: batch.rewards[row],
        discount: batch.discounts[row],
        bootstrap: seen(shape, &batch.observations, batch.bootstrap_rows[row] as usize),
    };
    let target = |row: usize| {
        let width = if shape.state_width > 0 { shape.action_width } else { 0 };
        (seen(shape, &batch.observations, row), part(&batch.previous_actions, width, row))
    };

    let rows = batch.rows.chunks(shape.sequence_length);
    let both = rows.zip(batch.target_rows.chunks(shape.target_length())).enumerate();
    both.map(|(sequence, (rows, target_rows))| Sequence {
        state: part(&batch.states, shape.state_width, sequence),
        transitions: real(rows).into_iter().map(transition).collect(),
        targets: real(target_rows).into_iter().map(target).collect(),
    })
    .collect()
}
