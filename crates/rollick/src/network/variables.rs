//! An executor's named variables as a state tree.

use rollick_graph::{Blueprint, Executor, Variable};
use rollick_state::{State, StateError};

use super::builder::Builder;
use crate::Error;

/// Adam moves a weight by about the learning rate a step, so no healthy run comes near this.
const MAX_WEIGHT: f32 = 1e5;

/// Every trained weight, by name.
pub fn weights(blueprint: &Blueprint) -> Vec<(String, Variable)> {
    blueprint.named_variables().filter(|(name, _)| name.starts_with(Builder::TRAINED)).collect()
}

/// Refuses weights that have diverged. `buffer` is scratch space.
pub fn check_weights(
    weights: &[(String, Variable)],
    executor: &dyn Executor,
    buffer: &mut Vec<f32>,
) -> Result<(), Error> {
    for &(_, variable) in weights {
        buffer.resize(variable.shape().size(), 0.0);
        executor.read(variable, buffer);
        if !buffer.iter().fold(true, |sane, weight| sane & (weight.abs() < MAX_WEIGHT)) {
            return Err(Error::diverged(format_args!("a weight has passed {MAX_WEIGHT}")));
        }
    }
    Ok(())
}

pub fn save(blueprint: &Blueprint, executor: &dyn Executor) -> State<'static> {
    let mut state = State::default();
    for (name, variable) in blueprint.named_variables() {
        state.put_shaped(&name, variable.shape().dims(), executor.to_vec(variable));
    }
    state
}

/// Checks that `state` has every variable. A blueprint that passes is no larger than the file.
pub fn check_shapes(blueprint: &Blueprint, state: &State<'_>) -> Result<(), StateError> {
    blueprint
        .named_variables()
        .try_for_each(|(name, variable)| state.expect_shape::<f32>(&name, variable.shape().dims()))
}

pub fn restore(
    blueprint: &Blueprint,
    executor: &mut dyn Executor,
    state: &State<'_>,
) -> Result<(), StateError> {
    check_shapes(blueprint, state)?;
    for (name, variable) in blueprint.named_variables() {
        executor.write(variable, &state.get(&name)?);
    }
    Ok(())
}
