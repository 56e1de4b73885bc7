//! Each built-in bonus alone, on made-up transitions.

use rand::RngExt;
use rollick_env::{Batch, Outcome, Space, Spaces, Values};
use rollick_graph::{Blueprint, Cpu, Executor, Variable};
use rollick_state::stream;

use super::setup::Setup;
use super::{Bonus, Past, Tools, Transition};
use crate::log::Metrics;
use crate::network::{Builder, ObservationKind};
use crate::settings::Settings;

const COPIES: usize = 3;
const WIDTH: usize = 4;
const ACTION_WIDTH: usize = 8;

/// Random observations and actions, as `[step][copy]`.
struct Experience {
    observations: Batch,
    actions: Vec<f32>,
}

impl Experience {
    fn of(steps: usize) -> Self {
        let (mut random, rows) = (stream(0, "experience"), (steps + 1) * COPIES);
        let mut draw = |count| (0..count).map(|_| random.random_range(-1.0..1.0)).collect();
        let observations = Batch::from_leaves(rows, vec![Values::Floats(draw(rows * WIDTH))]);
        Self { observations, actions: draw(steps * COPIES * ACTION_WIDTH) }
    }

    /// Copy `i` lives through what is stored for copy `order[i]`.
    fn transitions(&self, order: [usize; COPIES]) -> Vec<Transition<'_>> {
        let transition = |index: usize| {
            let copy = index % COPIES;
            let row = index - copy + order[copy];
            Transition {
                reward: 0.0,
                copy,
                observation: self.observations.view(row),
                action: &self.actions[row * ACTION_WIDTH..][..ACTION_WIDTH],
                next: self.observations.view(row + COPIES),
                outcome: Outcome::Continued,
            }
        };
        (0..self.actions.len() / ACTION_WIDTH).map(transition).collect()
    }
}

struct Bench {
    bonus: Box<dyn Bonus>,
    variables: Vec<(String, Variable)>,
    executor: Cpu,
}

impl Bench {
    fn of(table: &str) -> Self {
        let text = format!("env = {{ id = 'bench', n_envs = {COPIES} }}\nbonus.{table}");
        let mut config = Settings::from_toml(&text, "test").unwrap().resolve().unwrap();
        config.bonus.settle(ObservationKind::Vector, true);
        let [observation, action] =
            [WIDTH, ACTION_WIDTH].map(|len| Space::floats(&vec![-1.0; len], &vec![1.0; len]));
        let (config, spaces) = (&config, &Spaces { observation, action });

        let (mut blueprint, (table, method)) = (Blueprint::default(), &config.bonus.methods()[0]);
        let mut builder = Builder::new(&mut blueprint);
        let bonus = builder.scoped("own", |builder| {
            method
                .declare(&mut Setup {
                    builder,
                    table,
                    context: config.context().unwrap(),
                    spaces,
                    joint_rows: None,
                })
                .unwrap()
        });

        let initializers = builder.initializers;
        let mut executor = Cpu::new(&blueprint, 1);
        initializers.iter().for_each(|each| each.apply(&mut executor, 0));
        Self { bonus, variables: blueprint.named_variables().collect(), executor }
    }

    /// Gives the loss. Every update draws the same random numbers.
    fn learn(&mut self, fresh: &[Transition<'_>]) -> f64 {
        let mut tools = Tools { executor: &mut self.executor, random: &mut stream(0, "lesson") };
        let mut notes = Metrics::default();
        self.bonus.learn(&mut tools, Past { fresh, kept: fresh }, &mut notes).unwrap();
        notes.get("loss").unwrap()
    }

    fn score(&mut self, transitions: &[Transition<'_>]) -> Vec<f32> {
        let mut tools = Tools { executor: &mut self.executor, random: &mut stream(0, "scores") };
        let mut scores = vec![0.0; transitions.len()];
        self.bonus.score(&mut tools, transitions, &mut scores);
        scores
    }

    /// The values of the variables whose names hold `part`, by what follows that.
    fn read(&self, part: &str) -> Vec<(String, Vec<f32>)> {
        let read = |(name, variable): &(String, Variable)| {
            Some((name.split_once(part)?.1.to_owned(), self.executor.to_vec(*variable)))
        };
        self.variables.iter().filter_map(read).collect()
    }

    fn change(&mut self, name: &str, change: impl Fn(usize, f32) -> f32) {
        let (_, variable) = self.variables.iter().find(|(own, _)| own == name).expect(name);
        let old = self.executor.to_vec(*variable).into_iter().enumerate();
        self.executor.write(*variable, &old.map(|(i, x)| change(i, x)).collect::<Vec<_>>());
    }
}

#[test]
fn every_loss_has_the_gradient_of_its_finite_differences() {
    const STEP: f32 = 2e-4;
    // An update is one step. Nothing is detached here, and the ensemble's loss is a mean of two.
    let cases = [
        ("icm = { loss_weight = 1", 15, 1.0),
        ("noveld = { features = 4", 15, 1.0),
        ("rnd = { noisy = true", 15, 1.0),
        ("episodic = { reach = 1, gap_factor = 2", 15, 1.0),
        ("episodic = { reach = 1, gap_factor = 2, hidden_size = 8", 15, 1.0),
        ("drop_bottleneck = { beta = 0, discriminator_steps = 0", 15, 1.0),
        ("ensemble = { hidden_size = 8, min_deviation = 1", 15, 0.5),
        ("ensemble = { form = 'min', weight_decay = 0, hidden_size = 8, min_deviation = 5", 1, 1.0),
    ];
    let experience = Experience::of(5);

    for (table, rows, share) in cases {
        let table = format!("{table}, learning_rate = 0 }}");
        let transitions = &experience.transitions([0, 1, 2])[..rows];
        let mut bench = Bench::of(&table);
        bench.learn(transitions);

        // After one step, Adam's first moment is a tenth of the gradient.
        let mut moments = bench.read(".m.");
        moments.retain(|(_, moment)| moment.iter().any(|&m| m != 0.0));
        assert!(moments.len() >= 4 || table.contains("episodic"), "{table}");
        assert!(!moments.is_empty(), "{table}");

        for (name, moment) in moments {
            let [below, above] = [-STEP, STEP].map(|step| {
                let mut bench = Bench::of(&table);
                bench.change(&name, |i, weight| weight + step * moment[i].signum());
                bench.learn(transitions)
            });
            let measured = (above - below) as f32 / (2.0 * STEP);
            let expected = 10.0 * share * moment.iter().map(|m| m.abs()).sum::<f32>();
            let tolerance = 0.02 * expected + 1e-3 * above.abs().max(1.0) as f32;
            assert!(
                (measured - expected).abs() < tolerance,
                "{table} {name}: {measured} {expected}"
            );
        }
    }
}

#[test]
fn permuting_the_copies_permutes_the_scores() {
    let (experience, order) = (Experience::of(5), [2, 0, 1]);
    for name in ["noveld", "icm", "rnd", "episodic", "drop_bottleneck", "ensemble"] {
        let scores = |order| {
            let mut bench = Bench::of(&format!("{name} = {{}}"));
            bench.learn(&experience.transitions([0, 1, 2]));
            bench.score(&experience.transitions(order))
        };
        let plain = scores([0, 1, 2]);
        let permuted = plain.chunks(COPIES).flat_map(|step| order.map(|copy| step[copy]));
        assert_eq!(scores(order), permuted.collect::<Vec<_>>(), "{name}");
        assert_ne!(scores(order), plain, "{name}");
    }
}

#[test]
fn rnds_target_never_changes_and_a_copy_of_it_finds_nothing_new() {
    let (experience, mut bench) = (Experience::of(5), Bench::of("rnd = {}"));
    let (transitions, target) = (experience.transitions([0, 1, 2]), bench.read("own.target."));
    let losses = [(); 3].map(|()| bench.learn(&transitions));
    assert!(losses[2] < losses[0] && bench.read("own.target.") == target);
    assert!(bench.score(&transitions).iter().all(|&score| score > 1e-3));

    for (name, weights) in target {
        bench.change(&format!("own.predictor.{name}"), |i, _| weights[i]);
    }
    assert_eq!(bench.score(&transitions), [0.0; 15]);
}

#[test]
fn icms_forward_error_trains_the_features_unless_it_is_told_not_to() {
    let cases = [
        ("forward_ratio = 1", true),
        ("forward_ratio = 1, forward_trains_features = false", false),
        ("forward_trains_features = false", true),
        ("random_features = true", false),
    ];
    for (keys, moves) in cases {
        let mut bench = Bench::of(&format!("icm = {{ {keys} }}"));
        let encoder = |bench: &Bench| bench.read("own.encoder.")[0].clone();
        let start = encoder(&bench);
        bench.learn(&Experience::of(5).transitions([0, 1, 2]));
        assert_eq!(encoder(&bench) != start, moves, "{keys}");
    }
}

#[test]
fn an_episodes_memory_ends_with_it_and_is_embedded_anew_after_an_update() {
    let experience = Experience::of(6);
    let all = experience.transitions([0, 1, 2]);
    let (early, late) = all.split_at(3 * COPIES);

    // Both remember every observation, so what they hold does not depend on the model.
    for table in ["episodic = { threshold = 1 }", "drop_bottleneck = {}"] {
        let mut ended = early.to_vec();
        ended[2 * COPIES..].iter_mut().for_each(|each| each.outcome = Outcome::Truncated);
        let after = |before: &[Transition<'_>]| {
            let mut bench = Bench::of(table);
            bench.score(before);
            bench.score(late)
        };
        assert_eq!(after(&ended), Bench::of(table).score(late), "{table}");
        assert_ne!(after(&ended), after(early), "{table}");

        let [mut updated_first, mut updated_between] = [(); 2].map(|()| Bench::of(table));
        updated_first.learn(&all);
        updated_first.score(early);
        updated_between.score(early);
        updated_between.learn(&all);
        assert_eq!(updated_first.score(late), updated_between.score(late), "{table}");
    }
}
