//! Telling a policy with several heads, or with a task embedding, what to do.

use rollick_graph::{Cpu, Element, Executor, Rows, Values};

use super::trained::Policy;
use crate::network::Chosen;
use crate::{Error, Result};

/// What a multi-task policy acts for.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Choice<'a> {
    /// One of the tasks that it was trained on, or one of its heads. An embedding takes its mean.
    Task(usize),
    /// Any point in the space of a task embedding.
    Latent(&'a [f32]),
}

impl Policy {
    /// How many tasks or heads it tells apart; 0 for an ordinary policy.
    pub fn tasks(&self) -> usize {
        self.design.network.conditioning().map_or(0, |own| own.count)
    }

    /// A copy that acts, exports and is saved for this choice.
    pub fn choose(&self, choice: Choice<'_>) -> Result<Self> {
        let refuse = |problem: String| Err(Error::Input(problem));
        let Some(own) = self.design.network.conditioning() else {
            return refuse("this policy has neither several heads nor a task embedding".into());
        };

        let (size, mut numbers) = (own.latent_size, self.executor.to_vec(own.choice));
        match choice {
            Choice::Task(task) if task < own.count => {
                numbers[..2].copy_from_slice(&[f32::from(Chosen::Task as u8), task as f32]);
            }
            Choice::Task(task) => {
                return refuse(format!("the tasks are 0 to {}, not {task}", own.count - 1));
            }
            Choice::Latent(_) if size == 0 => {
                return refuse("this policy has no task embedding, and so no latent".into());
            }
            Choice::Latent(z) if z.len() == size && z.iter().all(|x| x.is_finite()) => {
                numbers[0] = f32::from(Chosen::Latent as u8);
                numbers[2..].copy_from_slice(z);
            }
            Choice::Latent(z) => {
                return refuse(format!("a latent is {size} finite numbers, not {z:?}"));
            }
        }

        let mut chosen = self.clone();
        chosen.executor.write(own.choice, &numbers);
        Ok(chosen)
    }

    /// The mean latent of each task, as `[task][number]`.
    pub fn task_latents(&self) -> Result<Vec<f32>> {
        let own = self.design.network.conditioning().filter(|own| own.latent_size > 0);
        let own = own.ok_or_else(|| Error::Input("this policy has no task embedding".into()))?;

        let mut blueprint = self.design.blueprint.clone();
        let [tasks, means] =
            [1, own.latent_size].map(|width| blueprint.column(Element::F32, &[width], own.count));
        let program = blueprint
            .program(own.count, |outputs| outputs.store(means, own.mean_latent(tasks.read())));

        let mut executor = Cpu::new(&blueprint, 1);
        blueprint
            .named_variables()
            .for_each(|(_, each)| executor.write(each, &self.executor.to_vec(each)));
        executor.write_rows(
            tasks,
            0,
            Values::F32(&Vec::from_iter((0..own.count).map(|task| task as f32))),
        );
        executor.run(program, Rows::Range(0..own.count));

        let mut latents = vec![0.0; own.count * own.latent_size];
        executor.read_rows(means, 0, &mut latents);
        Ok(latents)
    }
}
