//! The rules of Rollick's own environments, as scripted players find them.

use rand::RngExt;
use rollick_env::games::Rooms;
use rollick_env::{DelayedReward, Native, Outcome, Step, Values, VectorEnv};

/// What a player saw before each action, the total reward, and how the episode ended.
struct Episode {
    seen: Vec<Vec<f32>>,
    score: f64,
    outcome: Outcome,
    reports: Vec<(String, f64)>,
}

/// Plays one episode. The player gets every observation so far.
fn play(
    id: &str,
    seed: u64,
    time_limit: Option<u64>,
    mut player: impl FnMut(&[Vec<f32>]) -> f32,
) -> Episode {
    let mut env = Native::find(id).unwrap().make(1, time_limit);
    let mut step = Step::new(&*env);
    env.reset(&[seed], &mut step.observations).unwrap();

    let (mut seen, mut score) = (Vec::new(), 0.0);
    while !step.outcomes[0].is_ending() {
        seen.push(match &step.observations.leaves()[0] {
            Values::Bytes(bytes) => bytes.iter().map(|&byte| byte.into()).collect(),
            Values::Floats(floats) => floats.clone(),
        });
        env.step(&[player(&seen)], &mut step).unwrap();
        score += step.rewards[0];
    }
    let reports = step.reports.into_iter().map(|report| (report.key, report.value)).collect();
    Episode { seen, score, outcome: step.outcomes[0], reports }
}

fn mean_random_score(id: &str) -> f64 {
    let mut random = rollick_state::stream(0, "player");
    let score = |seed| play(id, seed, None, |_| random.random_range(0..3u8).into()).score;
    (0..2_000).map(score).sum::<f64>() / 2_000.0
}

/// The row and column of each lit cell in one channel.
fn lit(image: &[f32], columns: usize, channels: usize, channel: usize) -> Vec<(i32, i32)> {
    let cells = image.chunks(channels).enumerate().filter(|(_, cell)| cell[channel] == 1.0);
    cells.map(|(index, _)| ((index / columns) as i32, (index % columns) as i32)).collect()
}

fn towards(target: i32, paddle: i32) -> f32 {
    (1 + (target - paddle).signum()) as f32
}

#[test]
fn hiding_velocities_changes_nothing_else() {
    for (task, velocities) in [("CartPole", &[1, 3][..]), ("Pendulum", &[2])] {
        let mut whole = play(&format!("{task}-v1"), 3, None, |_| 1.0);
        let hidden = play(&format!("{task}NoVel-v1"), 3, None, |_| 1.0);
        assert_ne!(hidden.seen, whole.seen);

        for observation in &mut whole.seen {
            velocities.iter().for_each(|&index| observation[index] = 0.0);
        }
        assert_eq!((hidden.seen, hidden.score), (whole.seen, whole.score));
    }
}

#[test]
fn the_cue_shows_once_and_only_the_flagged_answer_counts() {
    for (id, delay) in [("Cue-v0", 8), ("CueContinuous-v0", 5)] {
        let episode = play(id, 0, Some(100), |_| 1.0);
        let cue = episode.seen[0][0];
        let mut expected = vec![vec![0.0, 0.0]; delay + 1];
        (expected[0][0], expected[delay][1]) = (cue, 1.0);

        assert_eq!((cue.abs(), episode.score), (1.0, cue.into()));
        assert_eq!((episode.seen, episode.outcome), (expected, Outcome::Terminated));
    }
}

#[test]
fn recalling_the_cue_pays_and_a_fixed_answer_does_not() {
    for seed in 0..20 {
        assert_eq!(play("Cue-v0", seed, None, |seen| seen[0][0].max(0.0)).score, 1.0);
        assert_eq!(play("CueContinuous-v0", seed, None, |seen| seen[0][0] / 2.0).score, 0.5);
        assert_eq!(play("CueContinuous-v0", seed, None, |seen| seen[0][0] * -3.0).score, -1.0);
    }
    let total: f64 = (0..1_000).map(|seed| play("Cue-v0", seed, None, |_| 1.0).score).sum();
    assert!(total.abs() < 100.0);
}

#[test]
fn following_the_ball_always_catches_it_and_chance_does_one_time_in_seven() {
    for seed in 0..50 {
        let episode = play("Catch-v0", seed, Some(100), |seen| {
            let [ball, paddle] = lit(seen.last().unwrap(), 7, 1, 0)[..] else { panic!() };
            towards(ball.1, paddle.1)
        });
        assert_eq!(lit(&episode.seen[0], 7, 1, 0)[1], (9, 3));
        assert_eq!((episode.score, episode.seen.len()), (1.0, 9));
    }
    assert!((mean_random_score("Catch-v0") + 5.0 / 7.0).abs() < 0.05);
}

#[test]
fn the_pixels_are_the_cells_of_catch_enlarged() {
    let [cells, pixels] = ["Catch-v0", "CatchPixels-v0"].map(|id| play(id, 3, None, |_| 0.0));
    assert_eq!((pixels.score, pixels.seen.len()), (cells.score, 9));
    for (cells, pixels) in cells.seen.iter().zip(&pixels.seen) {
        let cell = |pixel: usize| cells.get(pixel / 84 / 8 * 7 + pixel % 84 / 12).unwrap_or(&0.0);
        assert!(pixels.iter().copied().eq((0..84 * 84).map(|pixel| 255.0 * cell(pixel))));
    }
}

/// Heads for the ball's next column, judging by the latest image alone.
fn return_the_ball(seen: &[Vec<f32>]) -> f32 {
    let [paddle, ball, trail] =
        [0, 1, 2].map(|channel| lit(&seen[seen.len() - 1], 10, 4, channel)[0].1);
    let next = match ball - trail {
        0 if ball == 0 => 1,
        0 => 8,
        shift => ball + shift,
    };
    towards(next.clamp(0, 9), paddle)
}

#[test]
fn a_good_player_of_bricks_scores_without_end_and_chance_hardly_at_all() {
    for seed in 0..5 {
        let episode = play("Bricks-v0", seed, Some(10_000), return_the_ball);
        let bricks: Vec<_> = episode.seen.iter().map(|image| lit(image, 10, 4, 3).len()).collect();
        assert_eq!((bricks[0], episode.outcome), (30, Outcome::Truncated));

        let broken = bricks.windows(2).filter(|pair| pair[1] + 1 == pair[0]).count();
        assert!((0.0..=1.0).contains(&(episode.score - broken as f64)));
        assert!(bricks[8_000..].windows(2).any(|pair| pair == [0, 30]));
    }

    assert_eq!(play("Bricks-v0", 0, None, return_the_ball).seen.len(), 1_000);
    assert!((0.05..0.5).contains(&mean_random_score("Bricks-v0")));
}

#[test]
fn a_linear_controller_of_lqr_pays_a_geometric_series() {
    let mut starts = Vec::new();
    for seed in 0..200 {
        let episode = play("Lqr-v0", seed, None, |seen| -0.25 * seen.last().unwrap()[0]);
        let start = f64::from(episode.seen[0][0]);
        let (first_cost, ratio) = (start.powi(2) * (1.0 + 0.25 * 0.25), 0.75f64.powi(2));

        assert!((episode.score + first_cost * (1.0 - ratio.powi(20)) / (1.0 - ratio)).abs() < 1e-6);
        assert_eq!((episode.seen.len(), episode.outcome), (20, Outcome::Truncated));
        starts.push(start);
    }

    starts.sort_by(f64::total_cmp);
    assert!((-1.0..-0.9).contains(&starts[0]) && (0.9..1.0).contains(&starts[199]));
}

#[test]
fn lqr_clips_an_action_before_charging_for_it() {
    let episode = play("Lqr-v0", 0, Some(2), |_| 5.0);
    let start = f64::from(episode.seen[0][0]);
    assert!((episode.score + start.powi(2) + (start + 1.0).powi(2) + 2.0).abs() < 1e-6);
}

#[test]
fn the_chain_pays_for_each_step_that_stays_at_an_end() {
    let thermometer = |state: usize| [vec![1.0; state], vec![0.0; 20 - state]].concat();

    let right = play("Chain-v0", 0, None, |_| 1.0);
    assert_eq!(right.seen, (2..31).map(|state| thermometer(state.min(20))).collect::<Vec<_>>());
    assert_eq!((right.score, right.outcome), (29.0 - 18.0, Outcome::Truncated));

    let left = play("Chain-v0", 0, None, |_| 0.0);
    assert_eq!(left.seen[1..], vec![thermometer(1); 28]);
    assert!((left.score - 0.028).abs() < 1e-12);

    assert_eq!(play("Chain-v0", 0, None, |seen| f32::from(seen.len() % 2 == 0)).score, 0.0);
}

/// The row and the column that an observation of Rooms shows.
fn cell(observation: &[f32]) -> [usize; 2] {
    [0, 15].map(|start| observation[start..].iter().position(|&lit| lit == 1.0).unwrap())
}

#[test]
fn the_shortest_way_through_rooms_takes_38_steps_and_crosses_walls_only_at_doors() {
    for id in ["Rooms-v0", "RoomsTV-v0"] {
        let episode =
            play(id, 0, None, |seen| Rooms::best_move(cell(&seen[seen.len() - 1])) as f32);
        assert_eq!(
            (episode.seen.len(), episode.score, episode.outcome),
            (38, 1.0, Outcome::Terminated)
        );
        for pair in episode.seen.windows(2) {
            let ([row, column], [next_row, next_column]) = (cell(&pair[0]), cell(&pair[1]));
            assert_eq!(row.abs_diff(next_row) + column.abs_diff(next_column), 1);
            assert!(row / 5 == next_row / 5 || column % 5 == 2);
            assert!(column / 5 == next_column / 5 || row % 5 == 2);
        }
        let reports = [("is_success", 1.0), ("coverage", 39.0 / 225.0)];
        assert_eq!(episode.reports[..2], reports.map(|(key, value)| (key.to_owned(), value)));
    }
}

#[test]
fn a_wall_stops_a_walker_and_the_tv_changes_only_its_picture() {
    let walker = play("Rooms-v0", 0, None, |_| 1.0);
    assert_eq!((walker.seen.len(), walker.score, walker.outcome), (200, 0.0, Outcome::Truncated));
    assert_eq!((cell(&walker.seen[199]), walker.reports[1].1), ([0, 4], 5.0 / 225.0));

    let viewer = play("RoomsTV-v0", 0, None, |seen| if seen.len() % 2 == 1 { 4.0 } else { 0.0 });
    assert_eq!(viewer.reports[2], ("tv_share".to_owned(), 0.5));
    for (step, pair) in viewer.seen.windows(2).enumerate() {
        assert_eq!((cell(&pair[1]), pair[0] != pair[1]), ([0, 0], step % 2 == 0));
    }
}

#[test]
fn delayed_rewards_come_in_sums_and_at_an_episodes_end() {
    let mut env = DelayedReward::new(Native::find("CartPole-v1").unwrap().make(1, Some(7)), 3);
    let mut step = Step::new(&env);
    env.reset(&[0], &mut step.observations).unwrap();
    let rewards = [0, 1, 0, 1, 0, 1, 0, 1, 0, 1u8].map(|action| {
        env.step(&[action.into()], &mut step).unwrap();
        step.rewards[0]
    });
    assert_eq!(rewards, [0.0, 0.0, 3.0, 0.0, 0.0, 3.0, 1.0, 0.0, 0.0, 3.0]);
}
