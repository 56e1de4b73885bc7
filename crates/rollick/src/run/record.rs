//! Writing down what a policy does, as demonstrations.

use std::io;
use std::path::Path;

use rollick_env::{Batch, DType, Leaf, Outcome, Spaces, Values};
use rollick_state::write_atomically;

use super::environments::Environments;
use super::evaluation::Evaluation;
use super::evaluator::{PlayedStep, Watcher};
use crate::destination::replaceable;
use crate::imitation::{Field, Writer, npz};
use crate::policy::Policy;
use crate::settings::Settings;
use crate::{Error, Result};

const REWARDS: &str = "rewards";

impl Policy {
    /// Like [`Policy::evaluate`], and writes the episodes to an NPZ file, as demonstrations.
    pub fn record_episodes(
        &mut self,
        changes: Settings,
        environments: &mut dyn Environments,
        path: impl AsRef<Path>,
    ) -> Result<Evaluation> {
        let path = path.as_ref();
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz")) {
            return Err(Error::Input(format!(
                "demonstrations go in an .npz file, not in {}",
                path.display()
            )));
        }

        let ours = [
            REWARDS.into(),
            Field::Starts.name(),
            Field::Terminations.name(),
            Field::Truncations.name(),
        ];
        let path = &replaceable(path, "a recording", |path| npz::holds(path, &ours))?;

        let mut recording = Recording {
            spaces: self.spaces().clone(),
            observations: Batch::default(),
            actions: Vec::new(),
            steps: Vec::new(),
        };
        let watcher = Watcher::OfSteps(&mut |each| recording.add(each));
        let evaluation = self.play(changes, environments, watcher)?;
        recording
            .archive()
            .and_then(|bytes| write_atomically(path, &bytes))
            .map_err(Error::writing(path))?;
        Ok(evaluation)
    }
}

/// Steps as they came, with the episodes interleaved.
struct Recording {
    spaces: Spaces,
    observations: Batch,
    actions: Vec<f32>,
    /// Each one's episode, reward and outcome.
    steps: Vec<(usize, f64, Outcome)>,
}

impl Recording {
    fn add(
        &mut self,
        PlayedStep { episode, observation, action, reward, outcome }: PlayedStep<'_>,
    ) {
        self.observations.fit(&self.spaces.observation, self.steps.len() + 1);
        self.observations.put(self.steps.len(), observation);
        self.actions.extend(action);
        self.steps.push((episode, reward, outcome));
    }

    fn archive(&self) -> io::Result<Vec<u8>> {
        let (mut writer, rows) = (Writer::new(), self.steps.len());
        let mut order: Vec<_> = (0..rows).collect();
        order.sort_by_key(|&row| self.steps[row].0);

        let leaves = self.spaces.observation.leaves("").into_iter().zip(self.observations.leaves());
        for ((path, leaf), values) in leaves {
            add_leaf(
                &mut writer,
                Field::Observations(path),
                leaf,
                &order,
                |row, index| match values {
                    Values::Bytes(bytes) => bytes[row * leaf.size() + index].into(),
                    Values::Floats(floats) => floats[row * leaf.size() + index],
                },
            )?;
        }
        let (width, mut first) = (self.spaces.action.size(), 0);
        for (path, leaf) in self.spaces.action.leaves("") {
            add_leaf(&mut writer, Field::Actions(path), leaf, &order, |row, index| {
                self.actions[row * width + first + index]
            })?;
            first += leaf.size();
        }
        if let Some(masks) = self.observations.masks() {
            let (width, positions) =
                (masks.len() / rows, &self.spaces.action.flat_mask_positions());
            let places =
                order.iter().flat_map(|row| positions.iter().map(move |at| row * width + at));
            writer.add(&Field::Masks.name(), &[rows, width], places.map(|at| masks[at] != 0))?;
        }

        let step = |place: usize| self.steps[order[place]];
        let is_start = |place| place == 0 || step(place).0 != step(place - 1).0;
        let has_terminated = |place| step(place).2 == Outcome::Terminated;
        let was_cut = |place| !has_terminated(place) && (place + 1 == rows || is_start(place + 1));
        writer.add(REWARDS, &[rows], (0..rows).map(|place| step(place).1))?;
        writer.add(&Field::Starts.name(), &[rows], (0..rows).map(is_start))?;
        writer.add(&Field::Terminations.name(), &[rows], (0..rows).map(has_terminated))?;
        writer.add(&Field::Truncations.name(), &[rows], (0..rows).map(was_cut))?;
        writer.finish()
    }
}

fn add_leaf(
    writer: &mut Writer,
    field: Field,
    leaf: &Leaf,
    rows: &[usize],
    number: impl Fn(usize, usize) -> f32,
) -> io::Result<()> {
    let (name, shape, number) = (field.name(), [&[rows.len()], &leaf.shape[..]].concat(), &number);
    let numbers =
        rows.iter().flat_map(|&row| (0..leaf.size()).map(move |index| number(row, index)));
    match leaf.dtype {
        DType::Bool => writer.add(&name, &shape, numbers.map(|x| x != 0.0)),
        DType::Uint8 => writer.add(&name, &shape, numbers.map(|x| x as u8)),
        dtype if dtype.is_float() => writer.add(&name, &shape, numbers),
        _ => writer.add(&name, &shape, numbers.map(|x| x as i64)),
    }
}
