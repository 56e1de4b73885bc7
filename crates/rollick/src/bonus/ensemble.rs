//! Ensembles of dynamics models. They pay for the members' disagreement (Pathak et al. 2019), or for
//! how much likelier the last update made a transition (Park et al. 2019; Achiam and Sastry 2017).
//! Either way, noise that cannot be learned earns nothing for long.

use std::f32::consts::TAU;

use rand::seq::IndexedRandom;
use rollick_graph::{Adam, Group, Tensor, Variable};
use rollick_state::{State, StateError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::model::{Fitting, Normalizer, TransitionColumns};
use super::settings::{CommonSettings, repeats, rows, settings, width, width_or_zero};
use super::setup::{Method, Setup};
use super::{Bonus, Past, Tools, Transition};
use crate::Result;
use crate::learning::RowProgram;
use crate::log::Metrics;
use crate::network::{Embedder, Encoder, Mlp};
use crate::settings::check;

/// A member with no share would never be responsible for anything again.
const MIN_SHARE: f32 = 1e-3;

settings! {
    /// The settings of the dynamics ensemble.
    pub struct Ensemble {
        /// What is rewarded.
        pub form: EnsembleForm = EnsembleForm::Disagreement,
        /// The models in the ensemble.
        pub members: usize = 2 => members,
        /// The weight of a member's squared weights in its loss.
        pub weight_decay: f64 = 0.01 => check::non_negative,
        /// The least deviation that a member predicts, in standardised units.
        pub min_deviation: f64 = 0.05 => min_deviation,
        /// The transitions that an update trains each member on, for each new step.
        pub n_epochs: usize = 1 => repeats,
    }
    sized {
        /// The frozen, random network whose outputs are modelled: by default `mlp`, which is the
        /// observation itself, `small_cnn` or `nature_cnn`.
        encoder: Encoder = [Encoder::Mlp, Encoder::SmallCnn, Encoder::NatureCnn],
        /// The outputs of a frozen linear layer after it: by default 0 for none, 32, or 128.
        features: usize = [0, 32, 128] => width_or_zero,
        /// A member's two hidden layers: by default 64, or 256 for large images.
        hidden_size: usize = [64, 64, 256] => width,
        /// Adam's step size: by default 1e-3.
        learning_rate: f64 = [1e-3; 3] => check::non_negative,
        /// Transitions in each gradient step: by default 256.
        batch_size: usize = [256; 3] => width,
        /// The latest transitions that updates draw from: by default 65,536, or 8,192 for large
        /// images.
        buffer_size: usize = [65_536, 65_536, 8_192] => rows,
    }
    common {
        weight: 1.0,
        normalize: Discounted,
        clip: f64::INFINITY,
        value_head: true,
        warm_up: 4_096,
        every_steps: 2_048,
    }
}

fn members(key: &str, count: usize) -> Result<()> {
    check::within(key, count, 1..=64)
}

fn min_deviation(key: &str, deviation: f64) -> Result<()> {
    check::within(key, deviation, 1e-6..=1e6)
}

/// What is rewarded. A member's surprise is log P now, less its own log P before the last update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EnsembleForm {
    /// The least surprise among the members.
    Min,
    /// The greatest.
    Max,
    /// Their mean.
    Mean,
    /// The mixture's own gain in log P.
    Mixture,
    /// The variance of the members' means (Pathak et al. 2019).
    Disagreement,
}

#[derive(Clone, Copy)]
struct Gaussian {
    mean: Tensor,
    deviation: Tensor,
}

impl Gaussian {
    fn log_prob(self, x: Tensor) -> Tensor {
        let Self { mean, deviation } = self;
        -(0.5 * ((x - mean) / deviation).square() + deviation.log() + 0.5 * TAU.ln()).sum()
    }
}

/// Each member's prediction, and its share q of the mixture P = Σ qᵢPᵢ.
struct Mixture {
    members: Vec<Gaussian>,
    shares: Tensor,
}

impl Mixture {
    /// log Pᵢ(next), as `[members]`.
    fn member_log_probs(&self, next: Tensor) -> Tensor {
        let log_probs = self.members.iter().map(|member| member.log_prob(next).with_last_axis());
        Tensor::concat(&log_probs.collect::<Vec<_>>())
    }

    fn log_prob(&self, next: Tensor) -> Tensor {
        let terms = self.shares.log() + self.member_log_probs(next);
        let largest = terms.largest().stop_gradient();
        largest + (terms - largest).exp().sum().log()
    }

    /// qᵢPᵢ / P
    fn responsibilities(&self, next: Tensor) -> Tensor {
        (self.shares.log() + self.member_log_probs(next)).log_softmax().exp()
    }

    fn disagreement(&self) -> Tensor {
        let (count, means) = (self.members.len() as f32, self.members.iter().map(|each| each.mean));
        let centre = means.clone().sum::<Tensor>() / count;
        means.map(|mean| (mean - centre).square()).sum::<Tensor>().sum()
            / (count * centre.shape().size() as f32)
    }
}

impl EnsembleForm {
    fn score(self, new: &Mixture, old: &Mixture, next: Tensor) -> Tensor {
        let surprises = new.log_prob(next) - old.member_log_probs(next);
        match self {
            Self::Min => -(-surprises).largest(),
            Self::Max => surprises.largest(),
            Self::Mean => surprises.mean(),
            Self::Mixture => new.log_prob(next) - old.log_prob(next),
            Self::Disagreement => new.disagreement(),
        }
    }
}

/// The ensemble at one time.
struct Generation {
    members: Vec<(Group, Mlp)>,
    shares: Variable,
}

struct Model {
    config: Ensemble,
    columns: TransitionColumns,
    features: Embedder,
    new: Generation,
    old: Generation,
}

impl Model {
    fn declare(
        config: &Ensemble,
        setup: &mut Setup<'_, '_>,
        normalizer: &Normalizer,
    ) -> Result<Self> {
        let columns = TransitionColumns::declare(setup, normalizer, config.batch_size());
        setup.builder.start_group();
        let features =
            normalizer.embedder(setup, "encoder", &config.encoder(), config.features())?;

        let (width, hidden, count) = (features.width, config.hidden_size(), config.members);
        let widths = [width + columns.action_code.width, hidden, hidden, 2 * width];
        let [new, old] = ["new", "old"].map(|age| {
            let builder = &mut *setup.builder;
            let shares = builder.statistic(&format!("{age}.shares"), count, (count as f32).recip());
            let member =
                |i| (builder.start_group(), Mlp::declare(builder, &format!("{age}.{i}"), &widths));
            Generation { members: (0..count).map(member).collect(), shares }
        });
        Ok(Self { config: config.clone(), columns, features, new, old })
    }

    fn next(&self) -> Tensor {
        self.features.forward(&self.columns.next.read())
    }

    fn predict(&self, member: &Mlp) -> Gaussian {
        let (now, width) =
            (self.features.forward(&self.columns.observations.read()), self.features.width);
        let head = member.forward(&[now, self.columns.actions()]);
        let deviation = head.slice(width, width).softplus() + self.config.min_deviation as f32;
        Gaussian { mean: now + head.slice(0, width), deviation }
    }

    fn mixture(&self, generation: &Generation) -> Mixture {
        let members = generation.members.iter().map(|(_, member)| self.predict(member));
        Mixture { members: members.collect(), shares: generation.shares.read() }
    }

    /// One member's loss, with the others held as they were. To disagree, each learns alone.
    fn loss(&self, index: usize) -> Tensor {
        let (member, mut mixture) = (&self.new.members[index].1, self.mixture(&self.old));
        mixture.members[index] = self.predict(member);
        let log_prob = match self.config.form {
            EnsembleForm::Disagreement => mixture.members[index].log_prob(self.next()),
            _ => mixture.log_prob(self.next()),
        };
        self.config.weight_decay as f32 * member.squared_norm() - log_prob.batch_mean()
    }
}

struct Surprise {
    normalizer: Normalizer,
    model: Model,
    scores: RowProgram,
    responsibilities: RowProgram,
    fittings: Vec<Fitting>,
}

impl Method for Ensemble {
    fn validate(&self, table: &str) -> Result<()> {
        let can_disagree = self.form != EnsembleForm::Disagreement || self.members > 1;
        check::that(can_disagree, &format!("{table}.members"), "must be at least 2 to disagree")
    }

    fn common_settings(&self) -> CommonSettings {
        CommonSettings { buffer_size: self.buffer_size(), ..self.common().after_an_update() }
    }

    fn declare(&self, setup: &mut Setup<'_, '_>) -> Result<Box<dyn Bonus>> {
        let (normalizer, rows) = (Normalizer::declare(setup), self.batch_size());
        let model = Model::declare(self, setup, &normalizer)?;
        let scores = RowProgram::declare(setup.blueprint(), rows, 1, || {
            self.form.score(&model.mixture(&model.new), &model.mixture(&model.old), model.next())
        });
        let responsibilities = RowProgram::declare(setup.blueprint(), rows, self.members, || {
            model.mixture(&model.new).responsibilities(model.next())
        });

        let rule = (Adam::default(), self.learning_rate());
        let fittings = model.new.members.iter().enumerate().map(|(index, &(weights, _))| {
            let name = format!("optimizer.{index}");
            Fitting::declare(setup, &name, &[weights], rule, rows, || {
                vec![("loss", model.loss(index))]
            })
        });
        let fittings = fittings.collect();
        Ok(Box::new(Surprise { normalizer, model, scores, responsibilities, fittings }))
    }
}

impl Surprise {
    /// Gives each member its mean responsibility for the transitions as its share.
    fn update_shares(&mut self, tools: &mut Tools<'_>, transitions: &[Transition<'_>]) -> Vec<f32> {
        let count = self.fittings.len();
        let mut table = vec![0.0; transitions.len() * count];
        self.responsibilities.map(tools.executor, transitions, &mut table, |executor, batch| {
            self.model.columns.load(executor, batch);
        });

        let share = |member| {
            let mean =
                table[member..].iter().step_by(count).sum::<f32>() / transitions.len() as f32;
            MIN_SHARE + (1.0 - count as f32 * MIN_SHARE) * mean
        };
        let shares: Vec<_> = (0..count).map(share).collect();
        tools.executor.write(self.model.new.shares, &shares);
        shares
    }
}

impl Bonus for Surprise {
    fn score(&mut self, tools: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]) {
        self.scores.map(tools.executor, transitions, scores, |executor, batch| {
            self.model.columns.load(executor, batch);
        });
    }

    fn learn(&mut self, tools: &mut Tools<'_>, past: Past<'_>, notes: &mut Metrics) -> Result<()> {
        self.normalizer.adjust(tools.executor, past.fresh.iter().map(|each| each.next));
        let Model { config, columns, new, old, .. } = &mut self.model;
        tools.executor.write(old.shares, &tools.executor.to_vec(new.shares));
        for ((snapshot, _), (weights, _)) in old.members.iter().zip(&new.members) {
            tools.executor.blend(*snapshot, *weights, 1.0);
        }

        let draw = |tools: &mut Tools<'_>, count| -> Vec<_> {
            past.kept.choose_iter(tools.random).into_iter().flatten().take(count).copied().collect()
        };
        let mut total_loss = 0.0;
        for fitting in &self.fittings {
            for batch in draw(tools, config.n_epochs * past.fresh.len()).chunks(config.batch_size())
            {
                columns.load(tools.executor, batch);
                fitting.step(tools.executor, batch.len())?;
            }
            let mut member = Metrics::default();
            fitting.conclude(tools.executor, &mut member);
            total_loss += member.get("loss").unwrap_or(0.0);
        }

        notes.set("loss", total_loss / self.fittings.len() as f64);
        if config.form != EnsembleForm::Disagreement {
            let sample = draw(tools, past.fresh.len());
            notes.set(
                "largest_share",
                self.update_shares(tools, &sample).into_iter().fold(0.0, f32::max),
            );
        }
        Ok(())
    }

    fn save(&self) -> State<'_> {
        self.normalizer.save()
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.normalizer.restore(state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::tests::evaluate;

    /// Unit Gaussians with equal shares.
    fn mixture(means: [f32; 2]) -> Mixture {
        let unit = |mean| Gaussian {
            mean: Tensor::constant(&[mean]),
            deviation: Tensor::constant(&[1.0]),
        };
        Mixture { members: means.map(unit).into(), shares: Tensor::constant(&[0.5, 0.5]) }
    }

    fn assert_near(expected: f32, compute: impl FnOnce(&Mixture, Tensor) -> Tensor) {
        let [value] =
            evaluate(|| compute(&mixture([0.0, 2.0]), Tensor::constant(&[0.0])).flatten());
        assert!((value - expected).abs() < 1e-5, "{value} is not {expected}");
    }

    #[test]
    fn unchanged_models_give_the_known_surprises() {
        use EnsembleForm::*;
        assert_near(-1.485158, |models, next| models.log_prob(next));
        assert_near(0.880797, |models, next| models.responsibilities(next).slice(0, 1));
        let forms = [
            (Min, -0.566219),
            (Max, 1.433781),
            (Mean, 0.433781),
            (Mixture, 0.0),
            (Disagreement, 1.0),
        ];
        for (form, expected) in forms {
            assert_near(expected, |models, next| form.score(models, models, next));
        }
    }

    #[test]
    fn progress_is_rewarded_even_where_densities_underflow() {
        let far = || mixture([20.0, 20.0]);
        assert_near(2.0, |_, next| {
            EnsembleForm::Mixture.score(&mixture([0.0; 2]), &far(), next) / 100.0
        });
    }
}
