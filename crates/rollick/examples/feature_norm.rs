//! A regulariser that keeps the actor's features small, added from outside the crate:
//! `cargo run --release -p rollick --example feature_norm`

use rollick::regularizer::{Loss, Predictions, Regularizer};
use rollick::{Agent, NativeEnvironments, Result, Settings};

const METRIC: &str = "regularizer/own/feature_norm/loss";

/// Penalises the squared norm of the last hidden layer, so that its tanh does not saturate.
struct FeatureNorm {
    weight: f64,
}

impl Regularizer for FeatureNorm {
    fn losses(&self, predictions: &Predictions<'_>) -> Vec<Loss> {
        let value = predictions.trained.features.square().sum().batch_mean();
        vec![Loss { name: METRIC, weight: self.weight, value }]
    }
}

fn main() -> Result<()> {
    // A weight of 0 only measures.
    for weight in [0.0, 0.01] {
        let text = "steps = '50k'\nenv.id = 'CartPole-v1'";
        let mut config = Settings::from_toml(text, "example")?.resolve()?;
        config.regularizer.add("feature_norm", move |_| FeatureNorm { weight });

        let mut agent = Agent::new(config, &mut NativeEnvironments)?;
        agent.train()?;
        let [norm, score] =
            [agent.metrics().get(METRIC), agent.mean_return()].map(|x| x.unwrap_or(f64::NAN));
        println!("weight {weight}: squared norm {norm:.2}, return {score:.0}");
    }
    Ok(())
}
