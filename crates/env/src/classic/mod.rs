//! The classic control tasks, with Gymnasium's dynamics, spaces and rewards.

mod acrobot;
mod angles;
mod cart_pole;
mod mountain_car;
mod no_velocity;
mod pendulum;

pub use acrobot::Acrobot;
pub use cart_pole::CartPole;
pub use mountain_car::{MountainCar, MountainCarContinuous};
pub use no_velocity::NoVelocity;
pub use pendulum::Pendulum;
