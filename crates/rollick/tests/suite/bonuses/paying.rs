//! From scores to the values that are learned, with a bonus whose scores are known.

use rollick::bonus::{Bonus, Past, Tools, Transition};
use rollick::{Agent, Metrics, Saved, State, StateError};

use crate::off_policy::brisk;
use crate::probe::Probe;
use crate::{config, metric};

/// Scores a transition by its next observation and the updates so far.
#[derive(Clone, Copy)]
struct Known {
    score: fn(next: f32, updates: u64) -> f32,
    is_episodic: bool,
    updates: u64,
}

impl Known {
    fn new(score: fn(f32, u64) -> f32) -> Self {
        Self { score, is_episodic: false, updates: 0 }
    }
}

impl Bonus for Known {
    fn is_episodic(&self) -> bool {
        self.is_episodic
    }

    fn score(&mut self, _: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]) {
        for (transition, score) in transitions.iter().zip(scores) {
            *score = (self.score)(transition.next.floats(0)[0], self.updates);
        }
    }

    fn learn(
        &mut self,
        _: &mut Tools<'_>,
        past: Past<'_>,
        notes: &mut Metrics,
    ) -> rollick::Result<()> {
        self.updates += 1;
        notes.set("fresh", past.fresh.len() as f64);
        Ok(())
    }

    fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_one("updates", self.updates);
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        state.get_one("updates").map(|updates| self.updates = updates)
    }
}

const PPO: &str = "env.id=probe; steps=12k; env.n_envs=3; network.hidden=[16]; algo.n_steps=30;
    algo.gamma=0.9; algo.learning_rate={linear=[1e-2, 0]}; algo.max_grad_norm=inf";

/// Shows its age, and pays 1 for each of its three steps.
fn counter() -> Probe {
    Probe { observe: |age| age, terminates_at: 3.0, ..Probe::default() }
}

fn try_training(bonus: Known, settings: &str) -> rollick::Result<Agent> {
    let mut config = config(settings);
    config.bonus.add("known", move |_| bonus);
    let mut agent = Agent::new(config, &mut counter().environments())?;
    agent.train().map(|_| agent)
}

fn trained(bonus: Known, settings: &str) -> Agent {
    try_training(bonus, settings).unwrap()
}

#[track_caller]
fn assert_first_value(agent: &mut Agent, expected: f32) {
    let value = agent.policy().value(&Probe::observation(0.0), &Default::default()).unwrap()[0];
    assert!((value - expected).abs() < 0.05, "{value} is not {expected}");
}

#[test]
fn the_learned_value_has_both_rewards_and_the_logged_return_only_the_tasks() {
    let weights = "bonus={task_weight=0.5, own.known={weight=2, clip=2.5}}; eval={}";
    let algorithms =
        [PPO.to_owned(), brisk("dqn"), brisk("dqn") + "; algo.n_steps=2; env.n_envs=2; steps=4k"];
    for (algo, is_episodic) in algorithms.iter().flat_map(|algo| [(algo, false), (algo, true)]) {
        let bonus = Known { is_episodic, ..Known::new(|next, _| next) };
        let mut agent = trained(bonus, &format!("{algo}; {weights}"));

        // The last score is of the true final observation, 3, and is clipped.
        assert_first_value(&mut agent, 2.5 + 0.9 * 4.5 + 0.81 * 5.5);
        for key in ["rollout/ep_rew_mean", "eval/mean_reward"] {
            assert_eq!(metric(&agent, key), 3.0);
        }
        assert_eq!(metric(&agent, "bonus/task_reward"), 1.0);
        assert!((metric(&agent, "bonus/own/known/score") - 2.0).abs() < 0.03);
        assert!((metric(&agent, "bonus/own/known/reward") - 11.0 / 3.0).abs() < 0.06);
    }
}

#[test]
fn replay_keeps_an_episodic_bonus_and_pays_any_other_anew() {
    // All of the first 4,000 steps earn 1 when they are taken, and the last 2,000 nothing.
    let settings = brisk("dqn")
        + "; steps=6k; algo.batch_size=128; bonus={task_weight=0, own.known.every_steps=4000}";
    let fading = Known::new(|next, updates| f32::from(next == 1.0 && updates == 0));
    assert_first_value(&mut trained(fading, &settings), 0.0);
    assert_first_value(&mut trained(Known { is_episodic: true, ..fading }, &settings), 0.69);
}

#[test]
fn a_bonus_with_a_value_head_stays_out_of_the_tasks_value() {
    let mut agent = trained(
        Known::new(|_, _| 1.0),
        &format!("{PPO}; steps=36k; bonus.own.known={{value_head=true, gamma=0.5}}"),
    );
    assert_first_value(&mut agent, 2.71);
    let loss = metric(&agent, "bonus/own/known/value_loss");
    assert!(loss < 1e-3, "{loss}");
}

#[test]
fn scores_are_divided_by_what_is_asked_for() {
    let reward = |keys: &str| {
        let settings = format!("{PPO}; algo.n_epochs=1; bonus.own.known={{{keys}}}");
        metric(&trained(Known::new(|next, _| next), &settings), "bonus/own/known/reward")
    };
    // Scores run 1, 2, 3, so their discounted sums at γ = ½ settle on 24/7, 26/7 and 34/7.
    let cases = [
        ("normalize='deviation'", (2.0f64 / 3.0).sqrt()),
        ("normalize='discounted', gamma=0.5", (56.0f64 / 3.0).sqrt() / 7.0),
        ("normalize='mean'", 2.0),
    ];
    for (keys, divisor) in cases {
        assert!((reward(keys) * divisor - 2.0).abs() < 0.02, "{keys}: {}", reward(keys));
    }
}

#[test]
fn a_bonus_learns_on_its_period_and_pays_after_its_warm_up() {
    let after = |steps| {
        let settings =
            format!("{PPO}; steps={steps}; bonus.own.known={{every_steps=100, warm_up=200}}");
        let metrics = trained(Known::new(|_, updates| updates as f32), &settings).metrics();
        ["fresh", "reward"].map(|key| metrics.get(&format!("bonus/own/known/{key}")))
    };
    // A rollout is 90 steps, so updates follow every second one.
    assert_eq!(after(90), [None, Some(0.0)]);
    assert_eq!(after(360), [Some(180.0), Some(0.0)]);
    assert_eq!(after(450), [Some(180.0), Some(2.0)]);
}

#[test]
fn a_score_that_is_not_finite_names_its_bonus() {
    let error = try_training(Known::new(|_, _| f32::NAN), PPO).err().unwrap().to_string();
    assert!(error.contains("bonus.own.known diverged"), "{error}");
}

#[test]
fn a_run_with_a_programs_own_bonus_continues_once_that_is_supplied_again() {
    let (bonus, file) =
        (Known::new(|_, updates| updates as f32), tempfile::NamedTempFile::new().unwrap());
    trained(bonus, &format!("{PPO}; steps=180; bonus.own.known.every_steps=1"))
        .save(&file)
        .unwrap();

    let saved = Saved::checkpoint_at(file.path()).unwrap();
    let restore = |config| Agent::restore(&saved, config, &mut counter().environments());
    let mut config = saved.config().unwrap();
    assert!(restore(config.clone()).err().unwrap().to_string().contains("BonusConfig::add"));

    config.bonus.add("known", move |_| bonus);
    let mut agent = restore(config).unwrap();
    agent.update().unwrap();
    assert_eq!(metric(&agent, "bonus/own/known/reward"), 2.0);
}
